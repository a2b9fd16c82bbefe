"""Iceberg's readers see the rows that Ochre does, from the table's path alone."""

import json
import random
import shutil
from contextlib import closing
from pathlib import Path

import pyarrow.parquet
import pytest

from support import iceberg
from support.checks import as_arrow, needs_spark, raises
from support.sessions import IS_SPARK_3, PEER_LINE, conf
from support.streams import finish
from support.upkeep import DELTA, VECTORS, Table

UNIFORM = "delta.universalFormat.enabledFormats = 'iceberg'"
COMPAT = {version: f"delta.enableIcebergCompatV{version} = true" for version in (1, 2, 3)}
FORMATS = {2: f"{COMPAT[2]}, {UNIFORM}", 3: f"{COMPAT[3]}, {UNIFORM}, {VECTORS}"}
COLUMNS = {
    "id": "id",
    "part": "elt(int(id % 4) + 1, 'a', 'b c/d=%', 'é', NULL)",
    "day": "date_add(DATE '2024-01-01', int(id % 2))",
    "small": "smallint(id % 50)",
    "price": "cast(id / 7 - 20 AS DECIMAL(9, 2))",
    "ratio": "if(id % 11 = 0, NULL, id / 4 - 10)",
    "word": "concat(repeat('w', int(id % 40)), id)",
    "seen": "timestamp_micros(1700000000000000 + id * 1001)",
    "flag": "id % 3 = 0",
    "tags": "array(string(id), NULL)",
    "nest": "named_struct('n', id, 'by', map('k', named_struct('x', array(id))))",
    "deep": "map('k', array(named_struct('x', id)))",
}
# pyiceberg matches the fields of a map's arrays by name and not by id, as the manual says.
MISREAD_BY_PYICEBERG = "deep"
# In the part of SQL that pyiceberg parses too.
CONDITIONS = [
    "true",
    "id >= 40 AND id < 130",
    "part = 'b c/d=%'",
    "part IS NULL OR small = 7",
    "day = '2024-01-02' AND price < -3.50",
    "ratio IS NULL OR ratio > 25.5",
    f"word > '{'w' * 37}'",
    "seen > '2023-11-14T22:13:20.039038+00:00'",
]


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    with closing(iceberg.spark_with_iceberg(tmp_path_factory.mktemp("iceberg"))) as process:
        yield process


@pytest.fixture
def table(spark, path):
    return Table(spark, path)


def by_id(arrow):
    kept = [name for name in arrow.column_names if name != MISREAD_BY_PYICEBERG]
    return sorted(arrow.select(kept).to_pylist(), key=lambda row: row["id"])


def check_readers(table, runtime, conditions=("true",), location=None):
    location, frame = location or table.path, table.spark.table(table.name)
    by_python = iceberg.opened(location)
    in_spark = runtime.run(iceberg.read_in_spark, location, conditions)
    for condition, found in zip(conditions, in_spark, strict=True):
        expected = frame.where(condition)
        assert found == iceberg.as_text(expected), condition
        scanned = by_python.scan(row_filter=condition).to_arrow()
        assert by_id(scanned) == (by_id(as_arrow(expected)) if found else []), condition


class Sequence:
    """Seeded changes to a table."""

    def __init__(self, table, seed):
        self.table, self.random = table, random.Random(seed)
        self.columns, self.next_id, self.restorable = dict(COLUMNS), 0, []

    def select(self, start, end, step=1):
        listed = ", ".join(f"{value} AS {name}" for name, value in self.columns.items())
        self.next_id = max(self.next_id, end)
        return f"SELECT {listed} FROM range({start}, {end}, {step}, 1)"

    def some(self):
        return f"id % {self.random.randint(3, 9)} = {self.random.randint(0, 2)}"

    def extra(self):
        return next((name for name in self.columns if name not in COLUMNS), None)

    def append(self):
        self.table.sql(f"INSERT INTO $t {self.select(self.next_id, self.next_id + 40)}")

    def delete(self):
        self.table.sql(f"DELETE FROM $t WHERE {self.some()}")

    def update(self):
        change = self.random.choice(["small = small + 1", "part = 'a'", "tags = array('new')"])
        self.table.sql(f"UPDATE $t SET {change} WHERE {self.some()}")

    def merge(self):
        source = self.select(self.random.randint(0, 9), self.next_id + 10, 5)
        self.table.sql(f"""MERGE INTO $t t USING ({source}) s ON t.id = s.id
            WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *""")

    def overwrite(self):
        source = f"SELECT * FROM ({self.select(self.next_id, self.next_id + 20)}) WHERE part = 'é'"
        self.table.sql(f"INSERT INTO $t REPLACE WHERE part = 'é' {source}")

    def restore(self):
        version = self.table.sql("DESCRIBE HISTORY $t LIMIT 1")[0].version
        self.delete()
        self.table.sql(f"RESTORE TABLE $t TO VERSION AS OF {version}")

    def add_column(self):
        name = f"extra{self.random.randrange(10**6)}"
        self.table.sql(f"ALTER TABLE $t ADD COLUMN {name} ARRAY<BIGINT>")
        self.columns[name] = "array(id, -id)"
        self.append()

    def rename_column(self):
        if name := self.extra():
            self.table.sql(f"ALTER TABLE $t RENAME COLUMN {name} TO {name}r")
            self.columns = {k + "r" * (k == name): v for k, v in self.columns.items()}

    def drop_column(self):
        if name := self.extra():
            self.table.sql(f"ALTER TABLE $t DROP COLUMN {name}")
            del self.columns[name]

    def widen(self):
        wider = "INT" if IS_SPARK_3 else "BIGINT"
        self.table.sql(f"ALTER TABLE $t ALTER COLUMN small TYPE {wider}")

    def optimize(self):
        self.table.sql(self.random.choice(["OPTIMIZE $t", "OPTIMIZE $t ZORDER BY (small)"]))

    def vacuum(self):
        self.table.vacuum_now()

    def steps(self, rounds):
        of_rows = [self.append, self.delete, self.update, self.merge, self.overwrite, self.restore]
        of_schema = [self.add_column, self.rename_column, self.add_column, self.drop_column]
        for _ in range(rounds):
            steps = [*of_rows, self.delete, self.widen, self.optimize, self.vacuum]
            self.random.shuffle(steps)
            for place, step in enumerate(of_schema):
                steps.insert(3 * place + self.random.randrange(3), step)
            yield from steps


@pytest.mark.parametrize("version", FORMATS)
@pytest.mark.parametrize(
    "seed, rounds, layout",
    [
        (1, 1, "PARTITIONED BY (part, day)"),
        pytest.param(2, 3, "", marks=pytest.mark.slow),
        pytest.param(3, 2, "PARTITIONED BY (flag, part)", marks=pytest.mark.slow),
    ],
)
def test_readers_agree_after_each_step(table, runtime, version, seed, rounds, layout):
    sequence = Sequence(table, seed)
    table.create(
        sequence.select(0, 80), f"{FORMATS[version]}, delta.enableTypeWidening = true", layout
    )
    check_readers(table, runtime, CONDITIONS)
    for step in sequence.steps(rounds):
        step()
        print("after", step.__name__)
        check_readers(table, runtime, ["true", *sequence.random.sample(CONDITIONS[1:], 2)])
    check_readers(table, runtime, CONDITIONS)
    assert iceberg.opened(table.path).format_version == version
    assert any("deletionVector" in add for add in table.actions("add")) == (version == 3)


def test_each_type_of_partition(table, runtime):
    values = [
        "1Y",
        "2S",
        "-3",
        "4L",
        "1.5F",
        "-2.5D",
        "-12.34BD",
        "TIMESTAMP '2024-05-06 07:08:09.123456'",
    ]
    values += ["TIMESTAMP_NTZ '1969-12-31 23:59:59'", "DATE '1969-01-01'", "true"]
    listed = ", ".join(f"if(id = 0, {value}, NULL) p{n}" for n, value in enumerate(values))
    layout = f"PARTITIONED BY ({', '.join(f'p{n}' for n in range(len(values)))})"
    table.create(f"SELECT id, {listed} FROM range(2)", FORMATS[2], layout)
    check_readers(table, runtime, ["true", "p2 < 0", "p6 = -12.34", "p9 IS NULL"])
    table.sql("DELETE FROM $t WHERE id = 0")
    check_readers(table, runtime)


def test_bounds_let_readers_skip(table):
    table.create("SELECT * FROM range(0, 40, 1, 4)", FORMATS[2])
    assert len(list(iceberg.opened(table.path).scan(row_filter="id = 15").plan_files())) == 1


@pytest.mark.parametrize("version", FORMATS)
def test_a_table_of_delta_sparks_is_upgraded(table, peer, runtime, version):
    query = Sequence(table, 0).select(0, 60)
    layout = f"PARTITIONED BY (part) TBLPROPERTIES ({VECTORS})"
    peer.sql(f"CREATE TABLE {table.name} USING delta {layout} AS {query}")
    peer.sql(f"DELETE FROM {table.name} WHERE id % 5 = 0")
    before = table.rows()
    upgrade = f"REORG TABLE $t APPLY (UPGRADE UNIFORM (ICEBERG_COMPAT_VERSION = {version}))"
    table.sql(upgrade)
    assert table.rows() == before
    check_readers(table, runtime, CONDITIONS)
    operations = table.operations()
    table.sql(upgrade)
    assert table.operations() == operations
    if version == 2 or PEER_LINE != "3.5":
        assert peer.sql(f"SELECT count(*), sum(nest.n) FROM {table.name}") == [(48, 1440)]


def test_ochre_catches_up_with_delta_sparks_commits(table, peer, runtime):
    sequence = Sequence(table, 0)
    query = sequence.select(0, 9)
    peer.sql(f"CREATE TABLE {table.name} USING delta TBLPROPERTIES ({COMPAT[2]}) AS {query}")
    sequence.append()
    peer.sql(f"DELETE FROM {table.name} WHERE id % 2 = 0")
    table.sql(f"ALTER TABLE $t SET TBLPROPERTIES ({UNIFORM})")
    check_readers(table, runtime, CONDITIONS)
    # delta-spark 3 cannot write the table without its jar for Iceberg.
    if PEER_LINE != "3.5":
        peer.sql(f"DELETE FROM {table.name} WHERE id % 3 = 0")
        peer.sql(f"INSERT INTO {table.name} {sequence.select(100, 110)}")
        sequence.append()
        check_readers(table, runtime, CONDITIONS)


def test_clones_and_streams_keep_the_metadata(table, runtime, tmp_path):
    table.create("SELECT id, array(id) tags FROM range(0, 6, 1, 1)", FORMATS[3])
    table.sql("DELETE FROM $t WHERE id = 0")
    for kind in ("SHALLOW", "DEEP"):
        clone = Table(table.spark, str(tmp_path / kind))
        table.sql(f"CREATE TABLE {clone.name} {kind} CLONE $t")
        check_readers(clone, runtime)
    stream = table.spark.readStream.format("delta").load(table.path).selectExpr("id + 9 id", "tags")
    writer = stream.writeStream.format("delta").trigger(availableNow=True)
    finish(writer.start(clone.path, checkpointLocation=str(tmp_path / "state")))
    assert len(clone.rows()) == 10
    check_readers(clone, runtime)


def test_after_a_crash_readers_see_an_older_version_until_the_next_commit(table, runtime, tmp_path):
    table.create("SELECT * FROM range(0, 6, 1, 1)", FORMATS[3])
    metadata = Path(table.path, "metadata")
    shutil.copytree(metadata, tmp_path / "before")
    table.sql("DELETE FROM $t WHERE id = 0")
    table.sql("INSERT INTO $t VALUES 6")
    shutil.rmtree(metadata)
    shutil.copytree(tmp_path / "before", metadata)
    assert iceberg.opened(table.path).scan().to_arrow()["id"].to_pylist() == list(range(6))
    table.sql("DELETE FROM $t WHERE id = 1")
    check_readers(table, runtime)


def test_vacuum_expires_old_metadata(table, runtime):
    table.create("SELECT * FROM range(0, 6, 1, 1)", FORMATS[3])
    for id in range(3):
        table.sql(f"DELETE FROM $t WHERE id = {id}")
    table.sql("VACUUM $t")
    opened = iceberg.opened(table.path)
    sizes = [len(opened.scan(snapshot_id=it.snapshot_id).to_arrow()) for it in opened.snapshots()]
    assert set(sizes) == {6, 5, 4, 3}
    table.vacuum_now()
    assert len(iceberg.opened(table.path).snapshots()) == 1
    assert len(list(Path(table.path).rglob("*.puffin"))) == 1
    assert len(list(Path(table.path).rglob("*.metadata.json"))) <= 3
    check_readers(table, runtime)


def test_a_managed_table_sends_its_metadata_with_each_commit(own, unity, name, runtime):
    table = Table(own, "")
    table.name = name
    table.create("SELECT * FROM range(0, 6, 1, 1)", FORMATS[3])
    for statement in ["SELECT 1", "DELETE FROM $t WHERE id = 1", "INSERT INTO $t VALUES 9"]:
        table.sql(statement)
        pointer = unity.table(name).definition["uniform"]["iceberg"]
        assert pointer["converted-delta-version"] == unity.table(name).latest
        check_readers(table, runtime, location=pointer["metadata-location"])


def test_files_have_what_iceberg_needs_whatever_the_settings(table):
    unfit = {DELTA + "stats.collect": "false", "spark.sql.parquet.outputTimestampType": "INT96"}
    with conf(table.spark, unfit):
        query = "SELECT 1 p, now() seen, map(1, array(2)) nest"
        table.create(query, COMPAT[2], "PARTITIONED BY (p)")
    [(file, add)] = table.live().items()
    assert json.loads(add["stats"])["numRecords"] == 1
    stored = pyarrow.parquet.ParquetFile(file)
    assert sorted(it.physical_type for it in stored.schema) == ["INT32"] * 3 + ["INT64"]
    assert all(f"field_id={id} " in str(stored.schema) for id in range(1, 7))


CREATE = "CREATE OR REPLACE TABLE $t (id INT, p INT) USING delta"


@pytest.mark.parametrize(
    "properties, statement, subclass",
    [
        (COMPAT[2], f"SET TBLPROPERTIES ({VECTORS})", "DELETION_VECTORS_SHOULD_BE_DISABLED"),
        (COMPAT[2], f"SET TBLPROPERTIES ({COMPAT[1]})", "VERSION_MUTUAL_EXCLUSIVE"),
        pytest.param(
            COMPAT[2],
            "ALTER COLUMN id TYPE DOUBLE",
            "UNSUPPORTED_TYPE_WIDENING",
            marks=needs_spark("4.0", "widening to DOUBLE"),
        ),
        (COMPAT[1], "ADD COLUMN tags ARRAY<INT>", "UNSUPPORTED_DATA_TYPE"),
        (
            COMPAT[3],
            "UNSET TBLPROPERTIES (delta.enableIcebergCompatV3)",
            "WRONG_REQUIRED_TABLE_PROPERTY",
        ),
        ("a = 'b'", f"SET TBLPROPERTIES ({COMPAT[2]})", "WRONG_REQUIRED_TABLE_PROPERTY"),
    ],
)
def test_a_change_that_breaks_a_rule_is_refused(table, properties, statement, subclass):
    table.sql(f"{CREATE} TBLPROPERTIES (delta.enableTypeWidening = true, {properties})")
    with raises(f"DELTA_ICEBERG_COMPAT_VIOLATION.{subclass}"):
        table.sql(f"ALTER TABLE $t {statement}")
    assert len(table.operations()) == 1


def test_other_refusals(table):
    with raises("DELTA_UNIVERSAL_FORMAT_VIOLATION"):
        table.sql(f"{CREATE} TBLPROPERTIES ({UNIFORM})")
    table.sql(f"{CREATE} PARTITIONED BY (p) TBLPROPERTIES ({COMPAT[2]})")
    with raises("DELTA_ICEBERG_COMPAT_VIOLATION.REPLACE_TABLE_CHANGE_PARTITION_NAMES"):
        table.sql(f"{CREATE} PARTITIONED BY (id) TBLPROPERTIES ({COMPAT[2]})")
    with raises("DELTA_ICEBERG_COMPAT_VIOLATION.COMPAT_VERSION_NOT_SUPPORTED"):
        table.sql("REORG TABLE $t APPLY (UPGRADE UNIFORM (ICEBERG_COMPAT_VERSION = 9))")
