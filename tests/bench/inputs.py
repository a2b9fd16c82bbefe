"""The workloads' inputs, made on first use and kept under .build/bench.

Sizes are those of scale 1. Counts of files scale along with the rows.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import duckdb

from bench.trial import CACHE
from support.sessions import DELTA_SPARK_PACKAGE, JAR, OCHRE, SHARED, SPARK_LINE, conf

BIG_LOG_GENERATOR = SHARED / "big_log.py"

# TPC-H's order keys are spread evenly over the remainders of 100.
SCATTERED = "l_orderkey % 100 = 7"
RECENT = "l_orderkey > 0.99 * (SELECT max(l_orderkey) FROM lineitem)"
KEYS = "l_orderkey, l_linenumber"
WITH_NEW_QUANTITY = (
    "SELECT * REPLACE ((l_quantity + 1)::DECIMAL(15, 2) AS l_quantity) FROM lineitem"
)
AGING_ROUNDS = 12

# Beside lineitem, in files of about its files' size.
TPCH_FILES = {
    "orders": 8,
    "partsupp": 6,
    "customer": 2,
    "part": 1,
    "supplier": 1,
    "nation": 1,
    "region": 1,
}

# Nested, nullable and long-string columns, and one by which to make 200 partitions.
NESTED_COLUMNS = [
    "l_orderkey",
    "l_linenumber",
    "int(l_suppkey % 200) AS bucket",
    "nullif(l_quantity, 7) AS l_quantity",
    "if(l_partkey % 9 = 0, NULL, struct(l_shipdate, struct(l_shipmode, l_tax) AS terms)) AS ship",
    "array(l_extendedprice, nullif(l_discount, 0)) AS amounts",
    "map(l_returnflag, l_commitdate) AS dates",
    "if(l_partkey % 5 = 0, NULL, repeat(l_comment, 8)) AS notes",
]


def append(rows, path):
    rows.write.format("delta").mode("append").save(path)


def numbered_rows(spark, first, count):
    return spark.range(first, first + count, 1, 1).selectExpr("id", "string(id * 7) AS payload")


def write_nested(spark, lineitem, path):
    rows = spark.read.parquet(lineitem).selectExpr(*NESTED_COLUMNS)
    rows.write.format("delta").partitionBy("bucket").save(path)


def cached(trial, name, make):
    """`make` fills a directory that is then renamed, so that half an input never counts."""
    target = CACHE / f"scale-{trial.scale:g}" / name
    if not target.exists():
        unfinished = target.with_name(f"{target.name}.unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        target.parent.mkdir(parents=True, exist_ok=True)
        make(str(unfinished))
        unfinished.rename(target)
    return target


def cached_table(trial, name, write):
    """Each engine works on tables that it wrote itself, in this very build."""
    build = JAR.stat().st_mtime_ns if trial.engine == OCHRE else DELTA_SPARK_PACKAGE.split(":")[-1]
    table = cached(trial, f"{trial.engine}-{SPARK_LINE}/{build}/{name}", write)
    for outdated in set(table.parent.parent.iterdir()) - {table.parent}:
        shutil.rmtree(outdated)
    return table


def tpch_parquet(trial, table, parts):
    def generate(path):
        tpchgen = [Path(sys.executable).with_name("tpchgen-cli"), "parquet", f"--tables={table}"]
        options = [f"--scale-factor={trial.scale:g}", f"--parts={parts}", f"--output-dir={path}"]
        subprocess.run([*tpchgen, "--quiet", *options], check=True)

    return cached(trial, f"{table}-{parts}", generate) / table


def lineitem_parquet(trial, files=32):
    """TPC-H's lineitem in Parquet files ordered by `l_orderkey`."""
    return tpch_parquet(trial, "lineitem", max(4, round(files * trial.scale)))


def write_file_by_file(spark, source, path):
    # No two files fit in one task and none is split, so each becomes one file of the table.
    sizes = ["spark.sql.files.openCostInBytes", "spark.sql.files.maxPartitionBytes"]
    with conf(spark, dict.fromkeys(sizes, "1g")):
        append(spark.read.parquet(str(source)), path)


def lineitem_table(trial, files=32):
    source = lineitem_parquet(trial, files)
    return cached_table(
        trial, f"lineitem-{files}", lambda path: write_file_by_file(trial.spark, source, path)
    )


def tpch_tables(trial):
    """A directory with the eight tables."""

    def write(path):
        shutil.copytree(lineitem_table(trial), f"{path}/lineitem")
        for table, files in TPCH_FILES.items():
            source = tpch_parquet(trial, table, max(1, round(files * trial.scale)))
            write_file_by_file(trial.spark, source, f"{path}/{table}")

    return cached_table(trial, "tpch", write)


def changed_lineitem(trial, name, *statements):
    def write(path):
        shutil.copytree(lineitem_table(trial), path)
        for statement in statements:
            trial.spark.sql(statement.format(f"delta.`{path}`")).collect()

    return cached_table(trial, name, write)


def table_with_vectors(trial):
    enable = "ALTER TABLE {} SET TBLPROPERTIES (delta.enableDeletionVectors = true)"
    return changed_lineitem(trial, "vectors", enable, "DELETE FROM {} WHERE l_orderkey % 20 = 7")


def clustered_table(trial):
    return changed_lineitem(trial, "clustered", "OPTIMIZE {} ZORDER BY (l_partkey, l_shipdate)")


def write_small_files(trial, path, partitions):
    """One file of 200 rows in each partition."""
    rows = numbered_rows(trial.spark, 0, 200 * max(4, round(partitions * trial.scale)))
    rows.selectExpr("*", "id DIV 200 AS part").write.format("delta").partitionBy("part").save(path)


def small_files_table(trial):
    return cached_table(trial, "small-files", lambda path: write_small_files(trial, path, 1000))


def fragmented_table(trial):
    return lineitem_table(trial, files=1000)


def nested_table(trial):
    source = str(lineitem_parquet(trial))
    return cached_table(trial, "nested", lambda path: write_nested(trial.spark, source, path))


def derived(trial, name, write):
    """Files that `write` makes in a directory, with a DuckDB that has lineitem."""

    def generate(path):
        Path(path).mkdir()
        with duckdb.connect() as db:
            db.sql("SET enable_progress_bar = false")
            db.read_parquet(str(lineitem_parquet(trial) / "*.parquet")).create_view("lineitem")
            write(db, path)

    return cached(trial, name, generate)


def upserts(trial, name, condition):
    """The rows that meet a condition, with a new quantity, and a tenth as many new rows."""

    def write(db, path):
        db.sql(f"CREATE TABLE changed AS {WITH_NEW_QUANTITY} WHERE {condition} ORDER BY {KEYS}")
        rows = db.sql("""
            FROM changed UNION ALL
            SELECT * REPLACE (l_orderkey + (SELECT max(l_orderkey) FROM lineitem) AS l_orderkey)
            FROM changed WHERE rowid % 10 = 0""")
        rows.write_parquet(f"{path}/upserts.parquet")

    return derived(trial, f"upserts-{name}", write)


def half_upserts(trial):
    query = f"""SELECT * REPLACE (reverse(l_comment) AS l_comment)
        FROM lineitem WHERE l_orderkey % 2 = 1 ORDER BY {KEYS}"""
    return derived(
        trial,
        "upserts-half",
        lambda db, path: db.sql(query).write_parquet(f"{path}/upserts.parquet"),
    )


def aging_upserts(trial):
    """A file for each round, of other rows from all over the table."""

    def write(db, path):
        count = round(2000 * trial.scale)
        db.sql(
            f"""CREATE TABLE drawn AS {WITH_NEW_QUANTITY}
            ORDER BY hash({KEYS}) LIMIT {count * AGING_ROUNDS}"""
        )
        for number in range(AGING_ROUNDS):
            db.sql(f"FROM drawn WHERE rowid // {count} = {number}").write_parquet(
                f"{path}/{number}.parquet"
            )

    return derived(trial, "upserts-aging", write)


def recent_upserts(trial):
    return upserts(trial, "recent", RECENT)


def scattered_upserts(trial):
    return upserts(trial, "scattered", SCATTERED)


def stream_source(trial):
    """Twenty commits of one 1,000-row file each."""

    def write(path):
        # No checkpoint, which could still be under way when the directory is renamed.
        first = numbered_rows(trial.spark, 0, 1000).write.format("delta")
        first.option("delta.checkpointInterval", 100).save(path)
        for number in range(1, 20):
            append(numbered_rows(trial.spark, number * 1000, 1000), path)

    return cached_table(trial, "stream-source", write)


def big_log(trial):
    """A table whose log lists a million files."""
    files = str(max(2000, round(1_000_000 * trial.scale)))
    generator = [sys.executable, BIG_LOG_GENERATOR]
    return cached(
        trial, "big-log", lambda path: subprocess.run([*generator, path, files], check=True)
    )
