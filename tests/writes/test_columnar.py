"""Writes whose query is columnar, so that its batches reach the core without becoming rows."""

import pytest

from support.checks import raises, rows
from support.sessions import conf
from support.tables import create, fast_path, read, write

COLUMNS = {
    "flag": "id % 2 = 0",
    "tiny": "tinyint(id % 256 - 128)",
    "small": "smallint(id % 9)",
    "whole": "int(-id)",
    "single": "float(id / 3)",
    "double": "if(id = 4, double('NaN'), id / 7)",
    "short_decimal": "CAST(id % 50 / -8 AS DECIMAL(9, 3))",
    "decimal": "CAST(id * 1e9 AS DECIMAL(18, 2))",
    "long_decimal": "CAST(id * 1e25 AS DECIMAL(38, 2))",
    "text": "repeat('é', int(id % 4))",
    "bytes": "unhex(hex(id * 255))",
    "day": "date_add(DATE'2024-01-01', int(id % 40))",
    "at": "timestamp_micros(id * 1000003)",
    "local": "CAST(timestamp_micros(id) AS TIMESTAMP_NTZ)",
    "nested": "named_struct('list', array(id, NULL), 'map', map('k', string(id)))",
}


def writes_columns(spark, action):
    before = fast_path(spark, "columnarWrite")["taken"]
    action()
    return fast_path(spark, "columnarWrite")["taken"] > before


def same_rows(first, second):
    shown = [it.selectExpr("to_json(struct(*))") for it in (first, second)]
    return rows(shown[0]) == rows(shown[1])


@pytest.fixture(scope="module")
def sources(spark, tmp_path_factory):
    directory = tmp_path_factory.mktemp("sources")
    nullable = (
        f"if(id % 11 = {at}, NULL, {value}) {name}"
        for at, (name, value) in enumerate(COLUMNS.items())
    )
    frame = spark.range(0, 9000, 1, 1).selectExpr("id", *nullable, "int(id DIV 5000) part")
    frame.write.partitionBy("part").parquet(str(directory / "parquet"))
    write(frame, directory / "delta", partition_by=["part"])
    return directory


@pytest.mark.parametrize("kind", ["parquet", "delta"])
def test_every_type_and_computed_columns_arrive_whole(spark, sources, path, kind):
    source = (
        spark.read.format(kind)
        .load(str(sources / kind))
        .selectExpr("trunc(day, 'MM') month", "*", "id again")
    )
    assert writes_columns(spark, lambda: write(source, path, partition_by=["month"]))
    assert same_rows(read(spark, path), source)


def test_it_steps_aside_for_a_filter_for_chance_and_for_its_setting(spark, sources, tmp_path):
    source = spark.read.parquet(str(sources / "parquet")).select("id", "text")
    assert not writes_columns(spark, lambda: write(source.where("id % 2 = 0"), tmp_path / "a"))
    assert not writes_columns(
        spark, lambda: write(source.selectExpr("*", "rand() r"), tmp_path / "b")
    )
    with conf(spark, {"spark.ochre.fastPath.columnarWrite": "false"}):
        assert not writes_columns(spark, lambda: write(source, tmp_path / "c"))


def test_constraints_hold(spark, sources, path):
    source = spark.read.parquet(str(sources / "parquet")).select("id", "whole")
    table = create(spark, path, "id LONG, whole INT NOT NULL")
    with raises("DELTA_NOT_NULL_CONSTRAINT_VIOLATED"):
        write(source, path)
    spark.sql(f"ALTER TABLE {table} ALTER COLUMN whole DROP NOT NULL")
    spark.sql(f"ALTER TABLE {table} ADD CONSTRAINT low CHECK (id < 8999)")
    with raises("DELTA_VIOLATE_CONSTRAINT_WITH_VALUES"):
        write(source, path)


def test_a_batch_of_long_strings_goes_in_parts(spark, tmp_path):
    long = "repeat(string(id), if(id = 7, 9000000, 50000)) text"
    spark.range(0, 100, 1, 1).selectExpr("id", long).write.parquet(str(tmp_path / "source"))
    source = spark.read.parquet(str(tmp_path / "source"))
    assert writes_columns(spark, lambda: write(source, tmp_path / "table"))
    digests = [it.selectExpr("id", "md5(text)") for it in (source, read(spark, tmp_path / "table"))]
    assert rows(digests[0]) == rows(digests[1])
