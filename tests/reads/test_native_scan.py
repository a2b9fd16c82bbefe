"""The core's scan gives the rows of Spark's reader, and decodes few that a filter would drop."""

import pytest

from support.checks import raises, rows
from support.sessions import conf
from support.tables import changes, fast_path, read, scan_metrics
from support.upkeep import VECTORS, Table

ROWS, GROUP_ROWS, PAGE_ROWS = 40_000, 10_000, 1000
BY_SPARK = {"spark.ochre.fastPath.nativeScan": "false", "spark.sql.parquet.filterPushdown": "false"}
SMALL_PARTS = {
    "parquet.block.row.count.limit": GROUP_ROWS,
    "parquet.page.row.count.limit": PAGE_ROWS,
}
QUERY = f"""
    SELECT id, id * 7919 % {ROWS} AS scattered, 'k' || id % 5 * 2 AS even,
      if(id % 11 = 0, NULL, sha1(string(id))) AS text,
      array(double('NaN'), -0.0D, 0.0D, id / 3, NULL)[int(id % 5)] AS ratio,
      CAST(id / 100 AS DECIMAL(9, 2)) AS small, CAST(-id AS DECIMAL(30, 5)) AS large,
      date_add(DATE '2020-01-01', int(id DIV 100)) AS day, timestamp_micros(id * 999) AS time,
      if(id % 7 = 0, NULL, struct(int(id) AS a, array(id, NULL) AS b)) AS nested,
      map(string(id % 3), struct(id % 2 = 0 AS flag)) AS pairs
    FROM range(0, {ROWS}, 1, 1)"""
LAYOUTS = {
    "plain": "",
    "by name": f"{VECTORS}, delta.columnMapping.mode = 'name'",
    "by id": f"{VECTORS}, delta.columnMapping.mode = 'id', delta.enableRowTracking = true",
}
FILTERS = [
    "true",
    "id BETWEEN 9990 AND 12010",
    "scattered IN (5, 77, 39999) OR text IS NULL",
    "ratio > 1e30 OR ratio = 0",
    "NOT (ratio < 100) AND even <> 'k4'",
    "text LIKE 'ab%' AND length(text) > 3",
    "small <= 0.5 OR large < -39990",
    "day = DATE '2020-03-01' AND time IS NOT NULL",
    "nested.a <=> 20001 OR nested IS NULL",
    "pairs['1'].flag AND id > 39000",
]


def filled(spark, path, properties=""):
    with conf(spark, SMALL_PARTS):
        return Table(spark, path).create(QUERY, properties)


@pytest.fixture(scope="module")
def table(spark, tmp_path_factory):
    return filled(spark, tmp_path_factory.mktemp("scan"))


def measured(table, where):
    frame = read(table.spark, table.path).where(where)
    return scan_metrics(frame, "prunedRows", "filteredRows", "numOutputRows", "fetchedBytes")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_both_readers_give_the_same_rows(spark, path, layout):
    table = filled(spark, path, LAYOUTS[layout])
    columns = "count(*), sum(crc32(string(struct(*, _metadata.file_size))))"
    queries = [f"SELECT {columns} FROM $t WHERE {where}" for where in FILTERS]
    if VECTORS in LAYOUTS[layout]:
        table.sql("DELETE FROM $t WHERE id % 13 = 1 OR id BETWEEN 10000 AND 21000")
        queries.append("SELECT sum(nested.a * _metadata.row_index) FROM $t WHERE scattered < 50")
    with conf(spark, BY_SPARK):
        expected = [table.sql(query) for query in queries]
    before = fast_path(spark, "nativeScan")
    for settings in (
        {},
        {"spark.ochre.task.maxBytes": "4m", "spark.sql.files.maxPartitionBytes": "1m"},
    ):
        with conf(spark, settings):
            assert [table.sql(query) for query in queries] == expected
    after = fast_path(spark, "nativeScan")
    assert after["taken"] >= before["taken"] + 2 * len(queries)
    assert after["declined"] == before["declined"]


def test_bounds_rule_out_row_groups_and_pages(table):
    found = measured(table, "id = 12345")
    assert found["prunedRows"] >= ROWS - 2 * PAGE_ROWS and found["numOutputRows"] == 1
    assert found["fetchedBytes"] < measured(table, "true")["fetchedBytes"] / 2


def test_a_dictionary_rules_out_a_value_between_the_bounds(table):
    assert measured(table, "even = 'k3'")["prunedRows"] == ROWS


def test_rows_are_dropped_by_the_filters_columns(table):
    found = measured(table, "scattered = 20000")
    assert found["numOutputRows"] == 1 and found["filteredRows"] > ROWS / 2
    with conf(table.spark, {"spark.ochre.fastPath.filterFirst": "false"}):
        assert measured(table, "scattered = 20000")["filteredRows"] == 0


@pytest.mark.parametrize(
    "setting", ["spark.sql.parquet.filterPushdown", "parquet.filter.stats.enabled"]
)
def test_a_session_may_distrust_the_figures_in_a_file(table, setting):
    with conf(table.spark, {setting: "false"}):
        found = measured(table, "id = 12345")
    assert (found["prunedRows"], found["numOutputRows"]) == (0, 1)


def test_a_later_filter_hides_no_error_of_an_earlier_one(table):
    with conf(table.spark, {"spark.sql.ansi.enabled": "true"}), raises("DIVIDE_BY_ZERO"):
        table.sql(
            "SELECT id FROM $t WHERE 1 / (id - 12346) <> 0 AND scattered <> 12346 * 7919 % 40000"
        )


def test_each_file_of_a_scan_gets_the_reader_that_suits_it(spark, path):
    table = Table(spark, path).create("SELECT 1 AS id, DATE '2020-01-01' AS day")
    with conf(spark, {"spark.sql.parquet.datetimeRebaseModeInWrite": "LEGACY"}):
        table.sql("INSERT INTO $t VALUES (2, DATE '1001-01-01')")
    before = fast_path(spark, "nativeScan")
    assert table.rows("id, string(day)") == [(1, "2020-01-01"), (2, "1001-01-01")]
    assert fast_path(spark, "nativeScan") == {kind: count + 1 for kind, count in before.items()}


def test_streams_feeds_and_searches_use_it(spark, path, tmp_path):
    table = Table(spark, path).create(
        "SELECT id FROM range(3)", "delta.enableChangeDataFeed = true"
    )

    def stream():
        writer = spark.readStream.format("delta").load(path).writeStream.format("noop")
        writer.option("checkpointLocation", str(tmp_path / "checkpoint"))
        writer.trigger(availableNow=True).start().awaitTermination()

    for work in (
        stream,
        lambda: changes(spark, path),
        lambda: table.sql("DELETE FROM $t WHERE id = 1"),
    ):
        before = fast_path(spark, "nativeScan")["taken"]
        work()
        assert fast_path(spark, "nativeScan")["taken"] > before
    assert rows(read(spark, path)) == [(0,), (2,)]


def test_rows_outlive_the_batches_that_they_came_in(spark, table):
    """A sort, a cache and Python each hold rows while the scan goes on."""
    frame = read(spark, table.path).select("text", "nested")
    expected = frame.selectExpr("sum(crc32(text))").first()[0]
    lines = frame.rdd.map(lambda row: (row.text,)).toDF("text string")
    try:
        for held in (frame.sortWithinPartitions("text"), lines, frame.cache()):
            assert held.selectExpr("sum(crc32(text))").first()[0] == expected
    finally:
        frame.unpersist()


def test_small_files_share_tasks_unless_the_session_says_what_a_file_costs(spark, path):
    table = Table(spark, path).create("SELECT 0L AS id")
    with conf(spark, {"spark.sql.files.maxRecordsPerFile": "1"}):
        table.sql("INSERT OVERWRITE $t SELECT id FROM range(0, 300, 1, 1)")

    def tasks():
        return read(spark, path).rdd.getNumPartitions()

    assert tasks() == 2 and table.ids() == list(range(300))
    with conf(spark, {"spark.sql.files.openCostInBytes": "4m"}):
        assert tasks() == 10
