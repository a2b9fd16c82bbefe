"""Answers from the log, skipping, pushed filters and limits equal those of a full scan."""

import json
from decimal import Decimal

import pytest

from support.checks import needs_spark, rows
from support.logs import edit_commit
from support.sessions import SPARK_LINE, conf
from support.tables import append_ids, data_files, fast_path, read, reopened
from support.upkeep import VECTORS, Table

SHORTCUTS = ["logAggregates", "fileSkipping", "limit", "parquetFilters"]
PLAIN = {f"spark.ochre.fastPath.{name}": "false" for name in SHORTCUTS}


def taken(spark, name):
    return fast_path(spark, name)["taken"]


@pytest.fixture(scope="module")
def table(spark, tmp_path_factory):
    query = "SELECT id, nullif(id % 5, 0) n, id % 2 p FROM range(0, 40, 1, 2)"
    table = Table(spark, tmp_path_factory.mktemp("shortcuts"))
    table.create(query, VECTORS, "PARTITIONED BY (p)").sql("DELETE FROM $t WHERE id IN (0, 39)")
    return table


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(DISTINCT 'x') FROM $t",
        "SELECT count(DISTINCT p), count(*) FROM $t",
        "SELECT count(NULL), count(n) FROM $t",
        "SELECT count(*) FILTER (WHERE n > 2) FROM $t",
        "SELECT min(id), max(id) FROM $t",
        "SELECT min(p), max(p), count(*) FROM $t WHERE p = 7",
        "SELECT count(*) FROM (SELECT * FROM $t LIMIT 25)",
        "SELECT count(*) FROM (SELECT * FROM $t WHERE n = 1 LIMIT 7)",
        "SELECT count(*) FROM $t TABLESAMPLE (50 PERCENT) REPEATABLE (1)",
        "SELECT p, count(*) FROM $t GROUP BY ROLLUP (p)",
    ],
)
def test_a_shortcut_gives_the_plain_answer(spark, table, query):
    with conf(spark, PLAIN):
        plain = table.sql(query)
    assert sorted(table.sql(query), key=str) == sorted(plain, key=str)


def test_a_setting_turns_a_shortcut_off(spark, table):
    before = taken(spark, "logAggregates")
    with conf(spark, PLAIN):
        assert table.rows("count(*)") == [(38,)]
    assert taken(spark, "logAggregates") == before
    assert table.rows("count(*)") == [(38,)]
    assert taken(spark, "logAggregates") > before


def test_bounds_that_say_they_are_wide_answer_nothing(spark, path):
    append_ids(spark, path, 3, 6)

    def widen(action):
        if "add" in action:
            bounds = {"minValues": {"id": 0}, "maxValues": {"id": 9}, "tightBounds": False}
            action["add"]["stats"] = json.dumps({"numRecords": 3, **bounds})

    edit_commit(path, 0, widen)
    assert Table(spark, reopened(path)).rows("min(id), max(id)") == [(3, 5)]


def test_a_bound_that_went_through_a_double_hides_no_row(spark, path):
    value = Decimal("12345678901234567890.123456789")
    Table(spark, path).create(f"SELECT {value} d")

    def round_bounds(action):
        if "add" in action:
            bounds = {side: {"d": float(value)} for side in ("minValues", "maxValues")}
            action["add"].update(stats=json.dumps({"numRecords": 1, **bounds}), tags={})

    edit_commit(path, 0, round_bounds)
    assert Table(spark, reopened(path)).rows("d", f"WHERE d = {value}") == [(value,)]


@pytest.mark.parametrize(
    ("narrow", "wide"),
    [("DECIMAL(7, 0)", "DECIMAL(9, 2)"), ("INT", "DECIMAL(12, 2)")],
)
@needs_spark("4.0", "such widening; deployment/test_lines.py reads it")
def test_a_filter_finds_rows_from_before_a_widening(spark, path, narrow, wide):
    # Files of over a megabyte get the filter too.
    query = f"SELECT CAST(id AS {narrow}) id, rand(1) noise FROM range(0, 200000, 1, 1)"
    table = Table(spark, path).create(query, "delta.enableTypeWidening = true")
    table.sql(f"ALTER TABLE $t ALTER COLUMN id TYPE {wide}")
    assert table.ids("WHERE id = 150000") == [150000]


def test_the_log_does_not_count_files_that_a_query_may_miss(spark, path):
    append_ids(spark, path, 0, 10, files=2)
    data_files(path)[0].unlink()
    with conf(spark, {"spark.sql.files.ignoreMissingFiles": "true"}):
        assert read(spark, path).count() == 5
        assert len(read(spark, path).limit(4).collect()) == 4


def test_input_files_are_those_that_a_query_reads(spark, path):
    spark.sql(
        f"CREATE TABLE listed (id INT, p CHAR(1)) USING delta PARTITIONED BY (p) LOCATION '{path}'"
    )
    spark.sql("INSERT INTO listed VALUES (1, 'a'), (2, 'b')")
    for frame in (read(spark, path), read(spark, path).where("id = 1"), spark.table("listed")):
        # Older Sparks hide that column behind the padding of a named table.
        source = read(spark, path) if SPARK_LINE < "4.2" and frame.count() == 2 else frame
        expected = rows(source.select("_metadata.file_path"))
        assert sorted((name,) for name in frame.inputFiles()) == expected
    spark.sql("DROP TABLE listed")
