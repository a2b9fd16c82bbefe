"""With Comet loaded, plain files reach its own scan, and every query keeps its answer."""

from contextlib import closing

import pytest

from support import comet
from support.peer import Peer
from support.sessions import OCHRE, SPARK_LINE, conf
from support.tables import plan_nodes
from support.upkeep import VECTORS, Table

pytestmark = pytest.mark.skipif(SPARK_LINE != comet.LINE, reason=f"Comet needs Spark {comet.LINE}")

ROWS = """SELECT id, int(id DIV 100) AS p, array(double('NaN'), id)[int(id % 2)] AS x,
    DATE '2020-01-01' AS day FROM range(0, 400, 1, 1)"""
NATIVE, OWN = "CometNativeScan", "OchreScan"


@pytest.fixture(scope="module")
def accelerated():
    with closing(Peer(OCHRE, comet.settings())) as process:
        yield process


def same_rows(spark, path, query):
    """The rows, which must be those without Comet, and the frame that ran with it."""
    query = query.replace("$t", f"delta.`{path}`")
    with conf(spark, {"spark.comet.enabled": "false"}):
        expected = sorted(map(tuple, spark.sql(query).collect()))
    frame = spark.sql(query)
    assert sorted(map(tuple, frame.collect())) == expected
    return expected, frame


def compared(spark, path, query):
    """Those rows, and how many files each kind of scan read."""
    expected, frame = same_rows(spark, path, query)
    nodes = plan_nodes(frame)
    assert any(node.nodeName().startswith("Comet") for node in nodes)
    scans = [(node.nodeName().split()[0], node) for node in nodes if node.children().isEmpty()]
    metrics = {NATIVE: "numFiles", OWN: "numFilesRead"}
    return expected, {kind: node.longMetric(metrics[kind]).value() for kind, node in scans}


def create(spark, path, properties=VECTORS):
    return Table(spark, path).create(ROWS, properties, "PARTITIONED BY (p)")


def test_plain_files_are_skipped_by_us_and_read_by_comet(accelerated, path):
    def check(spark):
        create(spark, path)
        query = "SELECT sum(id) FROM $t WHERE id >= 250 AND p < 3"
        assert compared(spark, path, query) == ([(sum(range(250, 300)),)], {NATIVE: 1})
        # NaN is above every number, and Parquet's bounds leave it out.
        assert compared(spark, path, "SELECT count(*) FROM $t WHERE x > 1000")[0] == [(200,)]

    accelerated.run(check)


def test_other_files_reach_it_as_batches(accelerated, path):
    def check(spark):
        table = create(spark, path)
        table.sql("DELETE FROM $t WHERE id = 7")
        with conf(spark, {"spark.sql.parquet.datetimeRebaseModeInWrite": "LEGACY"}):
            table.sql("INSERT INTO $t VALUES (400, 9, 0, DATE '1001-01-01')")
        query = "SELECT string(day), count(*) FROM $t GROUP BY day"
        expected = [("1001-01-01", 1), ("2020-01-01", 399)]
        assert compared(spark, path, query) == (expected, {NATIVE: 3, OWN: 2})

    accelerated.run(check)


def test_a_table_that_maps_its_columns_stays_with_our_scan(accelerated, path):
    def check(spark):
        create(spark, path, "delta.columnMapping.mode = 'name'")
        assert compared(spark, path, "SELECT sum(id) FROM $t") == ([(sum(range(400)),)], {OWN: 4})

    accelerated.run(check)


@pytest.mark.parametrize("is_legacy", ["true", "false"])
@pytest.mark.parametrize(
    ("nested", "reader"), [("t", NATIVE), ("named_struct('a', t)", NATIVE), ("array(t, NULL)", OWN)]
)
def test_int96_times_far_from_today_keep_their_value(accelerated, path, nested, reader, is_legacy):
    def check(spark):
        settings = {
            "spark.sql.parquet.outputTimestampType": "INT96",
            "spark.sql.parquet.writeLegacyFormat": is_legacy,
        }
        with conf(spark, settings):
            times = spark.sql("SELECT TIMESTAMP '9999-12-30 00:00:00' AS t")
            times.selectExpr(f"{nested} AS value").write.parquet(path)
        spark.sql(f"CONVERT TO DELTA parquet.`{path}`")
        ((text,),), readers = compared(spark, path, "SELECT DISTINCT string(value) FROM $t")
        assert "9999-12-30 00:00:00" in text and list(readers) == [reader]

    accelerated.run(check)


@pytest.mark.parametrize(("verifies", "reader"), [("true", OWN), ("false", NATIVE)])
def test_a_session_that_asks_for_page_checksums_gets_our_scan(accelerated, path, verifies, reader):
    def check(spark):
        create(spark, path)
        with conf(spark, {"parquet.page.verify-checksum.enabled": verifies}):
            assert compared(spark, path, "SELECT sum(id) FROM $t")[1] == {reader: 4}

    accelerated.run(check)


def test_a_statement_reads_its_source_through_comet(accelerated, tmp_path):
    def check(spark):
        target, source = (create(spark, tmp_path / name) for name in ("target", "source"))
        target.sql(f"""MERGE INTO $t t USING (SELECT id * 2 AS id FROM {source.name}) s
            ON t.id = s.id WHEN MATCHED THEN DELETE""")
        assert target.ids() == list(range(1, 400, 2))

    accelerated.run(check)


# In each, what takes the scan's batches may be an operator that Comet runs in the JVM.
UNFILTERED = {
    "all rows": "SELECT * FROM $t",
    "union": "SELECT * FROM $t UNION ALL SELECT * FROM $t",
    "round robin": "SELECT /*+ REPARTITION(3) */ * FROM $t",
    "shuffle": "SELECT /*+ REPARTITION(3, id) */ * FROM $t",
    "coalesce": "SELECT /*+ COALESCE(1) */ * FROM $t",
    "first rows": "SELECT * FROM $t ORDER BY id % 7, id LIMIT 10",
    "broadcast": "SELECT /*+ BROADCAST(b) */ * FROM $t a JOIN $t b ON (a.id * b.id) <=> 398",
    "no column": "SELECT /*+ REPARTITION(3) */ 1 FROM $t",
}


@pytest.mark.parametrize("splits_scan", ["true", "false"])
@pytest.mark.parametrize(
    "value",
    # Comet leaves a plain file with a smallint to Spark's scan.
    ["string(id)", "named_struct('a', id, 'b', string(id))", "named_struct('a', smallint(id))"],
)
def test_any_operator_can_follow_converted_batches(accelerated, path, value, splits_scan):
    def check(spark):
        rows = f"SELECT id, {value} AS value FROM range(0, 400, 1, 2)"
        Table(spark, path).create(rows, VECTORS).sql("DELETE FROM $t WHERE id = 7")
        # A task's second batch of structs is the one at risk.
        settings = {"spark.comet.batchSize": "64", "spark.ochre.fastPath.cometScan": splits_scan}
        with conf(spark, settings):
            for name, query in UNFILTERED.items():
                assert same_rows(spark, path, query)[0], name

    accelerated.run(check)


@pytest.mark.parametrize("target", ["delta", "parquet", "insert"])
def test_a_plain_copy_of_our_scan_keeps_invalid_utf8(accelerated, tmp_path, target):
    def check(spark):
        without_comet, copy = {"spark.comet.enabled": "false"}, str(tmp_path / "copy")
        with conf(spark, without_comet):
            rows = "SELECT id, string(x'ff61') AS text FROM range(0, 6, 1, 1)"
            source = Table(spark, tmp_path / "source").create(rows, VECTORS)
            source.sql("DELETE FROM $t WHERE id = 1")
        if target == "insert":
            Table(spark, copy).create(f"{rows} LIMIT 0", VECTORS).sql(
                f"INSERT INTO $t SELECT * FROM {source.name}"
            )
        else:
            spark.table(source.name).write.format(target).save(copy)
        with conf(spark, without_comet):
            copied = spark.read.format("parquet" if target == "parquet" else "delta").load(copy)
            assert [row[0] for row in copied.selectExpr("hex(text)").collect()] == ["FF61"] * 5

    accelerated.run(check)
