"""What Ochre tells Spark's logger and metrics."""

import shutil
from contextlib import closing, contextmanager

from support.checks import raises
from support.logs import actions, plant_property, write_commit
from support.peer import Peer
from support.sessions import OCHRE
from support.tables import append_ids, create, process_metric, read, reopened, scan_metrics


@contextmanager
def logged_under(spark, name):
    """Yields a Java writer that gets the warnings of a logger."""
    log4j = spark._jvm.org.apache.logging.log4j
    text = spark._jvm.java.io.StringWriter()
    appender = log4j.core.appender.WriterAppender.createAppender(
        None, None, text, name, False, True
    )
    appender.start()
    log4j.core.config.Configurator.setLevel(name, log4j.Level.WARN)
    logger = log4j.LogManager.getContext(False).getConfiguration().getLoggerConfig(name)
    logger.addAppender(appender, None, None)
    try:
        yield text
    finally:
        logger.removeAppender(name)
        log4j.core.config.Configurator.setLevel(name, log4j.Level.ERROR)


def test_the_cores_warnings_reach_sparks_logger(spark, path):
    with logged_under(spark, "org.apache.spark.sql.ochre") as text:
        for _ in range(2):
            append_ids(spark, path, 0, 1, txnAppId="nightly", txnVersion=7)
    assert text.toString().count("Skipping version 7 of the application nightly") == 1


def test_a_failed_checkpoint_is_counted_and_logged_with_its_cause(spark, path):
    create(spark, path, "id BIGINT")
    plant_property(path, "delta.checkpointInterval", "1")
    plant_property(path, "delta.deletedFileRetentionDuration", "a while")
    path, before = reopened(path), process_metric(spark, "toleratedFailures")
    with logged_under(spark, "org.apache.spark.sql.ochre") as text:
        append_ids(spark, path, 0, 1)
    assert process_metric(spark, "toleratedFailures") == before + 1
    assert "has no checkpoint" in text.toString()
    assert read(spark, path).count() == 1


def test_planning_time_and_native_memory_are_metrics(spark, path):
    append_ids(spark, path, 0, 1)
    before = {name: process_metric(spark, name) for name in ("nativeBytes", "nativeCacheBytes")}
    # So many files that planning takes whole milliseconds. All are skipped, so they need not exist.
    (add,) = actions(path, "add")
    write_commit(path, 1, *({"add": {**add, "path": f"{n}.parquet"}} for n in range(50_000)))
    metrics = scan_metrics(read(spark, path).where("id = 5"), "planningTime", "nativeBytes")
    least = 50_000 * len(add["stats"])
    assert metrics["planningTime"] > 0 and metrics["nativeBytes"] > least
    for name, earlier in before.items():
        assert process_metric(spark, name) > earlier + least
    # Finding the table gone frees its cache entry.
    shutil.rmtree(path)
    with raises("PATH_NOT_FOUND"):
        read(spark, path).collect()
    assert process_metric(spark, "nativeCacheBytes") < before["nativeCacheBytes"] + least


def test_the_cache_is_a_part_of_native_memory(path):
    def sizes(spark):
        append_ids(spark, path, 0, 4)
        read(spark, path).collect()
        return process_metric(spark, "nativeCacheBytes"), process_metric(spark, "nativeBytes")

    # In a new process, since the cache's estimates err on the high side for each table it has seen.
    with closing(Peer(OCHRE)) as process:
        cached, held = process.run(sizes)
    assert 0 < cached < held


def test_commits_are_counted(spark, path):
    append_ids(spark, path, 0, 1)
    before = process_metric(spark, "commits")
    append_ids(spark, path, 1, 2)
    assert process_metric(spark, "commits") == before + 1
