"""The workloads. Each times its runs and returns a result on which the engines must agree."""

import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pyspark.sql import functions as F

from bench import environments, inputs, queries
from bench.inputs import SCATTERED, append, numbered_rows
from support import comet
from support.sessions import OCHRE, conf
from support.streams import batches_with_rows
from support.upkeep import DELTA, VECTORS

# A short workload is run this often untimed, then as often timed. With a checkpoint every ten
# commits, exactly one falls among the timed runs.
SHORT_RUNS = 10
LINEITEM_KEYS = ("l_orderkey", "l_linenumber")


@dataclass(frozen=True)
class Workload:
    # Called with the trial, then the path of each input.
    run: Callable
    # Each makes an input for a trial, or finds it in the cache, and returns its path.
    inputs: tuple[Callable, ...]
    # The ratio to reach. Workloads without one run only when they are named.
    goal: float | None
    # "mean" where a checkpoint falls among the runs, so that its cost counts.
    statistic: str
    # One of `environments`, if it needs more than a plain session.
    environment: Callable | None
    # The only line of Spark on which it runs, if there is one.
    line: str | None
    # Each run gets a new JVM, and no rehearsal.
    is_cold: bool


WORKLOADS = {}


def workload(*needs, goal, statistic="median", environment=None, line=None, is_cold=False):
    def register(function):
        WORKLOADS[function.__name__] = Workload(
            function, needs, goal, statistic, environment, line, is_cold
        )
        return function

    return register


def short_workload(*needs, goal, environment=None):
    return workload(*needs, goal=goal, statistic="mean", environment=environment)


def short_runs():
    """Yields each run's number and whether it is timed."""
    return ((number, number >= SHORT_RUNS) for number in range(2 * SHORT_RUNS))


def fingerprint(trial, path):
    """The count and a hash of all the rows. Notes the table's size too."""
    detail = trial.spark.sql(f"DESCRIBE DETAIL delta.`{path}`").first()
    trial.notes.update(files=detail.numFiles, bytes=detail.sizeInBytes)
    table = trial.read(path)
    values = [F.map_entries(name) if "map<" in kind else name for name, kind in table.dtypes]
    digest = F.sum(F.shiftright(F.xxhash64(*values), 32))
    return list(table.agg(F.count("*"), digest).first())


def upsert(spark, path, source, keys):
    source.createOrReplaceTempView("source")
    on = " AND ".join(f"t.{key} = s.{key}" for key in keys)
    spark.sql(f"""
        MERGE INTO delta.`{path}` t USING source s ON {on}
        WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *""").collect()


def await_checkpoint(trial, path, version):
    """Ochre checkpoints in the background. Notes how long that outlasts the last run."""
    start = time.perf_counter()
    log = Path(path, "_delta_log")
    while not any(log.glob(f"{version:020}.checkpoint*parquet")):
        if time.perf_counter() - start > 600:
            raise TimeoutError(f"Version {version} of {path} got no checkpoint.")
        time.sleep(0.02)
    trial.notes["checkpoint_lag_seconds"] = time.perf_counter() - start


@workload(goal=7, is_cold=True)
def first_job(trial):
    path = trial.new_path()
    with trial.timed():
        trial.spark.sql(f"CREATE TABLE delta.`{path}` (id LONG, payload STRING) USING delta")
        append(numbered_rows(trial.spark, 0, 1000), path)
        upsert(trial.spark, path, numbered_rows(trial.spark, 900, 200), ["id"])
        found = trial.read(path).where("id % 100 = 0").collect()
    return sorted(list(row) for row in found)


def time_small_appends(trial, path):
    for number, counts in short_runs():
        row = numbered_rows(trial.spark, number, 1)
        with trial.timed(counts):
            append(row, path)
    await_checkpoint(trial, path, SHORT_RUNS)
    return fingerprint(trial, path)


@short_workload(goal=12)
def small_append(trial):
    return time_small_appends(trial, trial.new_path())


@short_workload(goal=5)
def uniform_append(trial):
    """delta-spark keeps no Iceberg metadata by path, so its table is a plain one."""
    uniform = {"enableIcebergCompatV2": "true", "universalFormat.enabledFormats": "iceberg"}
    defaults = {f"{DELTA}properties.defaults.{key}": value for key, value in uniform.items()}
    path = trial.new_path()
    with conf(trial.spark, defaults if trial.engine == OCHRE else {}):
        result = time_small_appends(trial, path)
    versions = list(Path(path).glob("metadata/v*.metadata.json"))
    assert len(versions) == (2 * SHORT_RUNS if trial.engine == OCHRE else 0)
    return result


@short_workload(goal=15)
def read_after_commit(trial):
    path, found = trial.new_path(), []
    for number, counts in short_runs():
        append(numbered_rows(trial.spark, number, 1), path)
        with trial.timed(counts):
            found += trial.read(path).where(f"id = {number}").collect()
    await_checkpoint(trial, path, SHORT_RUNS)
    return [list(row) for row in found]


def time_small_merges(trial, path):
    rows = 100_000
    append(numbered_rows(trial.spark, 0, rows), path)
    for number, counts in short_runs():
        key = f"if(id < 100, id * 1000 + {number}, {rows} + {number} * 10 + id - 100) AS id"
        source = trial.spark.range(0, 110, 1, 1).selectExpr(key, f"'run {number}' AS payload")
        with trial.timed(counts):
            upsert(trial.spark, path, source, ["id"])
    return fingerprint(trial, path)


@short_workload(goal=10)
def small_merge(trial):
    return time_small_merges(trial, trial.new_path())


@short_workload(goal=5, environment=environments.s3)
def s3_upsert(trial):
    return time_small_merges(trial, f"s3a://lake/{uuid.uuid4()}")


@short_workload(goal=3, environment=environments.s3_through_hadoop)
def s3_upsert_through_hadoop(trial):
    return s3_upsert(trial)


def copy_by_stream(trial, source, sink, **trigger):
    """Starts a Delta-to-Delta stream that takes one file a batch, from the first commit on."""
    options = {"maxFilesPerTrigger": 1, "startingVersion": 0}
    stream = trial.spark.readStream.format("delta").options(**options).load(source)
    writer = stream.writeStream.format("delta").option("checkpointLocation", trial.new_path())
    return writer.trigger(**trigger).start(sink)


@short_workload(inputs.stream_source, goal=10)
def micro_batch(trial, table):
    source = trial.copy_of(table)
    sink = trial.new_path()
    query = copy_by_stream(trial, source, sink, availableNow=True)
    query.awaitTermination()
    batches = batches_with_rows(query)
    trial.seconds += [
        batch["durationMs"]["triggerExecution"] / 1000 for batch in batches[SHORT_RUNS:]
    ]
    await_checkpoint(trial, sink, SHORT_RUNS)
    return [len(batches), fingerprint(trial, sink)]


def look_up(trial, path, key):
    return [[row.id, str(row.day)] for row in trial.read(path).where(f"id = {key}").collect()]


@workload(inputs.big_log, goal=40)
def million_files_cold(trial, table):
    for _ in trial.repeats():
        path = trial.copy_of(table)
        trial.settle()
        with trial.timed():
            found = look_up(trial, path, -1)
    return found


@workload(inputs.big_log, goal=6)
def million_files_warm(trial, table):
    path = trial.copy_of(table)
    for _, counts in short_runs():
        with trial.timed(counts):
            found = look_up(trial, path, -1)
    return found


@workload(inputs.big_log, goal=80, statistic="mean")
def million_files_append(trial, table):
    path = trial.copy_of(table)
    found = look_up(trial, path, -1)
    trial.settle()
    for key in range(-2, -2 - SHORT_RUNS, -1):
        row = trial.spark.range(key, key + 1, 1, 1).selectExpr("id", "DATE'2021-12-31' AS day")
        with trial.timed():
            append(row, path)
            found += look_up(trial, path, key)
    await_checkpoint(trial, path, 110)
    return found


def time_change(trial, table, change, properties=None):
    """Times a change, each run on a new copy of a table whose log the engine has already read."""
    for _ in trial.repeats():
        path = trial.copy_of(table)
        if properties:
            trial.spark.sql(f"ALTER TABLE delta.`{path}` SET TBLPROPERTIES ({properties})")
        trial.read(path).where("l_orderkey = -1").collect()
        trial.settle()
        with trial.timed():
            change(path)
    return fingerprint(trial, path)


def time_statement(trial, table, statement):
    return time_change(
        trial, table, lambda path: trial.spark.sql(statement.format(f"delta.`{path}`")).collect()
    )


def time_write(trial, write):
    for _ in trial.repeats():
        path = trial.new_path()
        trial.settle()
        with trial.timed():
            write(path)
    return fingerprint(trial, path)


def time_merge(trial, table, upserts, properties=None, columns=("*",)):
    source = trial.spark.read.parquet(upserts).selectExpr(*columns)
    return time_change(
        trial, table, lambda path: upsert(trial.spark, path, source, LINEITEM_KEYS), properties
    )


@workload(inputs.lineitem_parquet, goal=4)
def bulk_write(trial, lineitem):
    source = trial.spark.read.parquet(lineitem)
    return time_write(trial, lambda path: append(source, path))


@workload(inputs.lineitem_parquet, goal=5)
def partitioned_write(trial, lineitem):
    source = trial.spark.read.parquet(lineitem).selectExpr("*", "trunc(l_shipdate, 'MM') AS month")
    return time_write(trial, source.write.format("delta").partitionBy("month").save)


@workload(inputs.lineitem_parquet, goal=4)
def nested_write(trial, lineitem):
    # A sixth of lineitem is a million rows.
    source = trial.spark.read.parquet(lineitem).where(
        f"l_orderkey <= {1_000_000 * trial.scale:.0f}"
    )
    return time_write(trial, lambda path: append(source.selectExpr(*inputs.NESTED_COLUMNS), path))


@workload(inputs.tpch_tables, goal=1.6)
def tpch_queries(trial, tables):
    return queries.time_tpch(trial, tables)


@workload(inputs.tpch_tables, goal=3.5, environment=environments.comet_for_ochre, line=comet.LINE)
def tpch_with_comet(trial, tables):
    return queries.time_tpch(trial, tables)


@workload(inputs.tpch_tables, goal=1, environment=environments.comet_for_both, line=comet.LINE)
def tpch_both_with_comet(trial, tables):
    return queries.time_tpch(trial, tables)


@workload(inputs.lineitem_table, goal=3)
def scan(trial, table):
    return queries.time_query(trial, trial.copy_of(table), queries.FILTERED_AGGREGATE)


@workload(inputs.table_with_vectors, goal=5)
def scan_with_vectors(trial, table):
    return scan(trial, table)


@workload(inputs.lineitem_table, goal=6)
def needle(trial, table):
    (key,) = queries.part_keys(trial, 1)
    return queries.time_query(
        trial, trial.copy_of(table), f"SELECT * FROM $t WHERE l_partkey = {key}"
    )


@workload(inputs.lineitem_table, goal=10)
def latest_rows(trial, table):
    query = "SELECT * FROM $t ORDER BY l_orderkey DESC, l_linenumber DESC LIMIT 20"
    return queries.time_query(trial, trial.copy_of(table), query)


@workload(inputs.clustered_table, goal=8)
def lookup_after_clustering(trial, table):
    keys = queries.part_keys(trial, 100)
    query = f"SELECT * FROM $t WHERE l_partkey BETWEEN {keys[0]} AND {keys[-1]}"
    return queries.time_query(trial, trial.copy_of(table), query)


@workload(inputs.small_files_table, goal=5)
def small_files_scan(trial, table):
    return queries.time_query(trial, trial.copy_of(table), queries.SMALL_FILES_AGGREGATE)


@workload(goal=6, environment=environments.s3)
def s3_small_files_scan(trial):
    path = f"s3a://lake/{uuid.uuid4()}"
    inputs.write_small_files(trial, path, partitions=100)
    return queries.time_query(trial, path, queries.SMALL_FILES_AGGREGATE)


@workload(inputs.lineitem_table, inputs.recent_upserts, goal=5)
def merge_recent_keys(trial, table, upserts):
    return time_merge(trial, table, upserts)


@workload(inputs.lineitem_table, inputs.scattered_upserts, goal=7)
def merge_scattered_keys(trial, table, upserts):
    return time_merge(trial, table, upserts)


@workload(inputs.lineitem_table, inputs.scattered_upserts, goal=9)
def merge_scattered_keys_vectors(trial, table, upserts):
    return time_merge(trial, table, upserts, VECTORS)


@workload(inputs.lineitem_table, goal=5)
def delete_scattered(trial, table):
    return time_statement(trial, table, f"DELETE FROM {{}} WHERE {SCATTERED}")


@workload(inputs.lineitem_table, goal=12)
def update_one_column(trial, table):
    return time_statement(trial, table, "UPDATE {} SET l_tax = l_tax + 0.01")


@workload(inputs.lineitem_table, inputs.half_upserts, goal=4)
def merge_half(trial, table, upserts):
    return time_merge(trial, table, upserts)


@workload(inputs.lineitem_table, inputs.aging_upserts, goal=15, statistic="mean")
def aged_upserts(trial, table, rounds):
    path, found = trial.copy_of(table), []
    trial.spark.sql(f"ALTER TABLE delta.`{path}` SET TBLPROPERTIES ({VECTORS})")
    for number in range(inputs.AGING_ROUNDS):
        source = trial.spark.read.parquet(f"{rounds}/{number}.parquet")
        key = source.first().l_orderkey
        with trial.timed(counts=number >= inputs.AGING_ROUNDS - 4):
            upsert(trial.spark, path, source, LINEITEM_KEYS)
            found += trial.read(path).where(f"l_orderkey = {key}").collect()
    return [queries.digest(found), fingerprint(trial, path)]


@workload(inputs.fragmented_table, goal=6)
def compact(trial, table):
    return time_statement(trial, table, "OPTIMIZE {}")


@workload(inputs.lineitem_table, goal=5)
def zorder(trial, table):
    statement = "OPTIMIZE {} ZORDER BY (l_partkey, l_shipdate)"
    with conf(trial.spark, {"spark.databricks.delta.optimize.maxFileSize": str(16 << 20)}):
        return time_statement(trial, table, statement)


@workload(inputs.nested_table, inputs.scattered_upserts, goal=None)
def nested_merge(trial, table, source):
    return time_merge(trial, table, source, columns=inputs.NESTED_COLUMNS)


@workload(inputs.nested_table, goal=None)
def nested_compact(trial, table):
    return time_statement(trial, table, "OPTIMIZE {}")
