"""Each statement outlives an executor that dies between doing a task's work and reporting it."""

import os
from contextlib import closing
from pathlib import Path

import pytest

from support.checks import rows
from support.launch import build_application
from support.peer import Peer
from support.sessions import FIXTURES, OCHRE, QUICK_JVM
from support.streams import source
from support.tables import data_files, process_metric, read, write

pytestmark = pytest.mark.settings({"spark.sql.shuffle.partitions": "4"})
ROWS = 20_000
UPSERT = "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"


@pytest.fixture(scope="module")
def fuse(tmp_path_factory):
    return tmp_path_factory.mktemp("fuse") / "lit"


@pytest.fixture(scope="module")
def cluster(fuse):
    plugin = build_application(FIXTURES / "Fuse.java", fuse.parent)
    settings = {
        "spark.master": "local-cluster[2,1,1024]",
        "spark.driver.memory": "1g",
        "spark.executor.extraJavaOptions": QUICK_JVM,
        "spark.driver.extraClassPath": str(plugin),
        "spark.executor.extraClassPath": str(plugin),
        "spark.plugins": "Fuse",
        "spark.test.fuse": str(fuse),
        "spark.shuffle.io.maxRetries": "0",
        # So that every executor holds some of a source.
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.cores.max": "2",
        "spark.deploy.maxExecutorRetries": "-1",
    }
    with closing(Peer(OCHRE, settings)) as process:
        process.run(lambda spark: spark.sparkContext.setLogLevel("OFF"))
        yield process


@pytest.fixture
def name(cluster, path):
    """A table of `ROWS` rows in eight files, where `v` is 0."""
    cluster.run(lambda spark: write(spark.range(0, ROWS, 1, 8).selectExpr("id", "0L v"), path))
    return f"delta.`{path}`"


def totals(cluster, name):
    return cluster.sql(f"SELECT count(*), count(DISTINCT id), sum(v) FROM {name}")[0]


def losing_an_executor(cluster, fuse, task, statement):
    fuse.write_text(task)
    result = cluster.sql(statement)
    assert not fuse.exists(), "no executor was ended"
    return result


def reruns(cluster):
    return cluster.run(process_metric, "statementReruns")


SHUFFLED = {"spark.sql.autoBroadcastJoinThreshold": "-1"}


@pytest.mark.parametrize(
    "settings", [{}, pytest.param(SHUFFLED, marks=pytest.mark.slow)], ids=["broadcast", "shuffled"]
)
def test_a_merge_computes_a_lost_block_again_if_that_gives_the_same_rows(
    cluster, fuse, name, settings
):
    before, rows = (
        reruns(cluster),
        f"SELECT id, 1L v FROM range({ROWS // 2}, {ROWS * 3 // 2}, 1, 16)",
    )
    with cluster.conf(settings):
        merge = f"MERGE INTO {name} t USING ({rows}) s ON t.id = s.id {UPSERT}"
        assert losing_an_executor(cluster, fuse, "writes", merge) == [
            (ROWS, ROWS // 2, 0, ROWS // 2)
        ]
    assert totals(cluster, name) == (ROWS * 3 // 2, ROWS * 3 // 2, ROWS)
    assert reruns(cluster) == before


def test_a_merge_starts_again_if_that_gives_other_rows(cluster, fuse, name):
    """Each computation makes other keys new, so a mix of two would lose or repeat some."""
    coin = "java_method('java.util.UUID', 'randomUUID') < '8'"
    before, rows = (
        reruns(cluster),
        f"SELECT if({coin}, id, id + {ROWS}) id, 1L v FROM range(0, {ROWS}, 1, 16)",
    )
    losing_an_executor(
        cluster, fuse, "writes", f"MERGE INTO {name} t USING ({rows}) s ON t.id = s.id {UPSERT}"
    )
    assert cluster.sql(f"SELECT count(*), count(DISTINCT id % {ROWS}) FROM {name} WHERE v = 1") == [
        (ROWS, ROWS)
    ]
    assert reruns(cluster) == before + 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("statement", "task", "expected"),
    [
        (
            f"INSERT INTO {{}} SELECT id + {ROWS}, 1 FROM range(0, {ROWS}, 1, 8)",
            "writes",
            (2 * ROWS, ROWS),
        ),
        ("UPDATE {} SET v = 1 WHERE id % 2 = 0", "writes", (ROWS, ROWS // 2)),
        ("UPDATE {} SET v = 1 WHERE id % 2 = 0", "changing rows", (ROWS, ROWS // 2)),
        ("DELETE FROM {} WHERE id % 2 = 0", "changing rows", (ROWS // 2, 0)),
    ],
    ids=["insert", "update's search", "update's copies", "delete"],
)
def test_writes_and_row_changes(cluster, fuse, name, statement, task, expected):
    losing_an_executor(cluster, fuse, task, statement.format(name))
    assert totals(cluster, name) == (expected[0], *expected)


@pytest.mark.slow
@pytest.mark.parametrize("order", ["", "ZORDER BY (id)"])
def test_optimize(cluster, fuse, path, order):
    def noise(spark):
        write(
            spark.range(0, 200_000, 1, 8).selectExpr("id", "1L v", "sha2(string(id), 256) s"), path
        )

    cluster.run(noise)
    losing_an_executor(cluster, fuse, "OPTIMIZE", f"OPTIMIZE delta.`{path}` {order}")
    assert totals(cluster, f"delta.`{path}`") == (200_000,) * 3
    assert cluster.sql(f"DESCRIBE DETAIL delta.`{path}`")[0][9] == 1


@pytest.mark.slow
def test_vacuum(cluster, fuse, name, path):
    for number in range(5000):
        stray = Path(path, f"stray-{number}.parquet")
        stray.touch()
        os.utime(stray, (0, 0))
    losing_an_executor(cluster, fuse, "VACUUM: deleting files", f"VACUUM {name}")
    assert len(data_files(path)) == 8 and totals(cluster, name) == (ROWS, ROWS, 0)


@pytest.mark.slow
def test_a_stream(cluster, fuse, name, path):
    def copy(spark):
        sink = source(spark, path, maxFilesPerTrigger=4).writeStream.format("delta")
        sink = sink.option("checkpointLocation", f"{path}-state").trigger(availableNow=True)
        sink.start(f"{path}-copy").awaitTermination()
        return rows(read(spark, f"{path}-copy"))

    fuse.write_text("writes")
    assert cluster.run(copy) == [(id, 0) for id in range(ROWS)] and not fuse.exists()
