"""The internal names of delta-spark that Ochre has, and those that it must not have."""

import zipfile
from pathlib import Path

import pytest

from support import servers
from support.checks import raises
from support.launch import build_application
from support.sessions import DELTA_SPARK_PACKAGE, FIXTURES, JAR, PEER_LINE, SPARK_LINE
from support.tables import append_ids, process_metric, read

ANSWERS = [
    "(false,-1)",
    "(true,table,111)",
    "(0,0,0,0)",
    "(1,2,true,id INT,p STRING)",
    "(described,p,36)",
    "(red,(colour,red)(delta.minReaderVersion,1)(delta.minWriterVersion,2))",
    "(p=a/,a,true)(p=b/,b,true)",
    "true",
    "1",
]


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """Compiled against delta-spark, where that has a build for this Spark."""
    api = (
        servers.class_path([DELTA_SPARK_PACKAGE, *servers.LOG_STORE_API])
        if PEER_LINE == SPARK_LINE
        else JAR
    )
    return build_application(FIXTURES / "LogJob.scala", tmp_path_factory.mktemp("job"), api=api)


def run(spark, job, path):
    java, make_array = spark._jvm.java, spark.sparkContext._gateway.new_array
    urls = make_array(java.net.URL, 1)
    urls[0] = java.io.File(str(job)).toURI().toURL()
    loader = java.net.URLClassLoader(urls, java.lang.Thread.currentThread().getContextClassLoader())
    program = loader.loadClass("LogJob$").getField("MODULE$").get(None)
    return program.run(spark._jsparkSession, path).splitlines()


def test_a_job_that_was_compiled_against_delta_spark(spark, job, path):
    assert run(spark, job, path) == ANSWERS
    assert Path(path, "_delta_log", f"{1:020}.checkpoint.parquet").exists()


@pytest.mark.slow
@pytest.mark.skipif(PEER_LINE != SPARK_LINE, reason="delta-spark has no build for this Spark")
def test_delta_spark_gives_that_job_the_same_answers(peer, job, path):
    assert peer.run(run, job, path) == ANSWERS


def test_from_python(spark, path):
    logs = spark._jvm.org.apache.spark.sql.delta.DeltaLog
    append_ids(spark, path, 0, 4, files=2)
    log = logs.forTable(spark._jsparkSession, path)
    assert (log.snapshot().version(), log.snapshot().allFiles().count()) == (0, 2)
    with raises("DELTA_VERSION_NOT_FOUND"):
        log.getSnapshotAt(1, *[spark._jvm.scala.Option.empty()] * 2)
    read(spark, path).collect()
    assert process_metric(spark, "nativeCacheBytes") > 0
    logs.clearCache()
    assert process_metric(spark, "nativeCacheBytes") == 0


def test_no_class_invites_an_accelerator_to_read_or_write_for_ochre():
    """RAPIDS, Gluten and Auron would use their own reader for a format with such a name."""
    names = [Path(name).stem for name in zipfile.ZipFile(JAR).namelist()]
    assert "DeltaLog" in names
    assert [it for it in names if it.endswith(("ParquetFileFormat", "OptimisticTransaction"))] == []
