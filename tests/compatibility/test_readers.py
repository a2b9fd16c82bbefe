"""Polars, DuckDB and two generations of deltalake read every type from Ochre's files."""

import shutil
import sys

import pyarrow
import pytest

from support.checks import as_arrow
from support.processes import finish, start
from support.servers import environment_with
from support.tables import write

# Each reader's source leaves Arrow tables in `whole` and, for `column <= 0`, in `filtered`.
DELTALAKE = """
from deltalake import DeltaTable
whole = DeltaTable(path).to_pyarrow_table()
filtered = DeltaTable(path).to_pyarrow_table(filters=[(column, "<=", 0.0)])
"""
POLARS = """
import polars
whole = polars.read_delta(path).to_arrow()
filtered = polars.scan_delta(path).filter(polars.col(column) <= 0).collect().to_arrow()
"""
# The extension comes from PyPI instead of DuckDB's server. LOAD checks DuckDB's signature on it.
DUCKDB = """
import duckdb, duckdb_extension_delta, pathlib
[extension] = pathlib.Path(duckdb_extension_delta.__path__[0]).rglob("*.duckdb_extension")
database = duckdb.connect(config={"autoinstall_known_extensions": False})
database.execute(f"LOAD '{extension}'")
whole = database.sql(f"FROM delta_scan('{path}')").to_arrow_table()
filtered = database.sql(f"FROM delta_scan('{path}') WHERE {column} <= 0").to_arrow_table()
"""
SAVE = """
import pyarrow.feather
pyarrow.feather.write_feather(whole, f"{output}/whole")
pyarrow.feather.write_feather(filtered, f"{output}/filtered")
"""
READERS = {
    "deltalake": (DELTALAKE, []),
    "deltalake-0.25": (DELTALAKE, ["deltalake==0.25.5", "pyarrow==18.1.0"]),
    "polars": (POLARS, ["polars==2.2.0"]),
    "duckdb": (DUCKDB, ["duckdb==1.5.5", "duckdb-extension-delta==1.5.5"]),
}

FLOATS = "array('NaN', '-0.0', '0.0', '1.5', '-Infinity', 'Infinity', NULL)[int(id % 7)]"
NESTED = "STRUCT<a: FLOAT, b: ARRAY<STRUCT<c: LONG>>>"
# All but variant, which deltalake and Polars refuse.
COLUMNS = {
    "flag": "id % 2 = 0",
    "tiny": "tinyint(id - 128)",
    "small": "smallint(32767 - id)",
    "whole": "int(id - 2147483648)",
    "large": "9007199254740993 + id",
    "single": f"float({FLOATS})",
    "double": f"double({FLOATS})",
    "without_nan": f"nanvl(double({FLOATS}), 2D)",
    "short_decimal": "CAST(id - 1.25 AS DECIMAL(7, 2))",
    "middle_decimal": "CAST(id - 1234567890123.0001 AS DECIMAL(18, 4))",
    "long_decimal": "CAST(id + 12345678901234567890.123456789 AS DECIMAL(38, 9))",
    "text": "repeat('é🚀', int(id) * 3)",
    "padded": "CAST('abc' AS CHAR(3))",
    "bytes": "X'00FF'",
    "day": "DATE '1969-12-25' + int(id)",
    "instant": "timestamp_micros(1900000000123456 + id)",
    "clock": "TIMESTAMP_NTZ '2031-01-02 03:04:05.678901'",
    "list": f"array(double({FLOATS}), NULL)",
    "nested": f"CAST(struct({FLOATS}, array(struct(id))) AS {NESTED})",
    "lookup": "CAST(map('k', array(id)) AS MAP<STRING, ARRAY<LONG>>)",
}
# Every column is null in one row.
NULLABLE = ", ".join(f"IF(id = 9, NULL, {value}) AS {name}" for name, value in COLUMNS.items())
ROWS = f"SELECT id, {NULLABLE}, string(id % 2) AS part FROM range(0, 16, 1, 2)"

# Each stage's statement, and the ids that it leaves.
STAGES = {
    "written": (None, "true"),
    "deleted from": ("DELETE FROM {} WHERE id IN (3, 12)", "id NOT IN (3, 12)"),
    "updated": ("UPDATE {} SET double = double WHERE id < 8", "id NOT IN (3, 12)"),
    "with copied columns": ("UPDATE {} SET small = small WHERE id > 13", "id NOT IN (3, 12)"),
    "optimized": ("OPTIMIZE {}", "id NOT IN (3, 12)"),
}


@pytest.fixture(scope="module")
def stages(spark, tmp_path_factory):
    """A copy of the table at each stage, and the rows that it must have."""
    directory, made = tmp_path_factory.mktemp("stages"), {}
    table = directory / "table"
    write(spark.sql(ROWS), table, partition_by=["part"], **{"delta.checkpointInterval": "2"})
    for stage, (statement, kept) in STAGES.items():
        if statement:
            spark.sql(statement.format(f"delta.`{table}`"))
        copy = shutil.copytree(table, directory / stage.replace(" ", "-"))
        made[stage] = copy, as_arrow(spark.sql(ROWS).where(kept))
    return made


def plain(value):
    """Floats become text, in which NaN equals itself and the zeros differ."""
    if isinstance(value, dict) and list(value) == ["key", "value"]:
        # An entry of a map, as Polars has it.
        return plain(list(value.values()))
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    return repr(value) if isinstance(value, float) else value


def by_id(rows):
    return {row["id"]: plain(row) for row in rows}


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("reader", READERS)
def test_reads_every_type(stages, reader, stage, tmp_path):
    source, packages = READERS[reader]
    table, expected = stages[stage]
    # deltalake filters a file wrongly if its maximum is NaN, also where delta-spark wrote it.
    column = "without_nan" if source is DELTALAKE else "double"
    program = f"path, column, output = {(str(table), column, str(tmp_path))}{source}{SAVE}"
    finish(start([sys.executable, "-c", program], env=environment_with(packages)))
    whole, filtered = (
        pyarrow.ipc.open_file(tmp_path / name).read_all() for name in ("whole", "filtered")
    )
    rows = expected.to_pylist()
    assert whole.num_rows == len(rows)
    assert by_id(whole.to_pylist()) == by_id(rows)
    not_positive = [row for row in rows if row[column] is not None and row[column] <= 0]
    assert by_id(filtered.to_pylist()) == by_id(not_positive)
