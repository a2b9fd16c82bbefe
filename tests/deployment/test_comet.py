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


def compared(spark, path, query):
    """The rows, which must be those without Comet, and how many files each kind of scan read."""
    query = query.replace("$t", f"delta.`{path}`")
    with conf(spark, {"spark.comet.enabled": "false"}):
        expected = sorted(map(tuple, spark.sql(query).collect()))
    frame = spark.sql(query)
    assert sorted(map(tuple, frame.collect())) == expected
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


def test_a_statement_reads_its_source_through_comet(accelerated, tmp_path):
    def check(spark):
        target, source = (create(spark, tmp_path / name) for name in ("target", "source"))
        target.sql(f"""MERGE INTO $t t USING (SELECT id * 2 AS id FROM {source.name}) s
            ON t.id = s.id WHEN MATCHED THEN DELETE""")
        assert target.ids() == list(range(1, 400, 2))

    accelerated.run(check)
