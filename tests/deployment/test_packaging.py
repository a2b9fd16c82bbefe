"""The jar in the ways that people deploy it. Each test starts a JVM of its own."""

import json
import re
import shutil
import subprocess
import sys
import textwrap
import zipfile
from pathlib import Path

import pytest

from support.launch import build_application, launch
from support.processes import run_script
from support.sessions import (
    CLUSTER_ENVIRONMENT,
    DELTA_SETTINGS,
    DELTA_SPARK,
    FIXTURES,
    JAR,
    LOCAL_SETTINGS,
    PEER_LINE,
    SPARK_LINE,
    linked_spark_home,
)

CLUSTER = {"spark.master": "local-cluster[2,1,2048]"}
DIRECTORY_SETTING = "spark.ochre.native.directory"
LIBRARY_SETTING = "spark.ochre.native.library"

WRITE_AND_READ = """
    spark.range(0, 100, 1, 4).write.format("delta").save(sys.argv[1])
    print(spark.read.format("delta").load(sys.argv[1]).groupBy().sum().first()[0])
"""

WRITE_TWICE_AND_PRINT_ERRORS = """
    for attempt in range(2):
        try:
            spark.range(1).write.format("delta").save(sys.argv[1])
        except Exception as error:
            print(repr(str(error)))
"""


def has_checkpoint(path, version):
    return Path(path, "_delta_log", f"{version:020}.checkpoint.parquet").exists()


def extract_library(directory):
    with zipfile.ZipFile(JAR) as jar:
        return Path(jar.extract(next(n for n in jar.namelist() if "libochre_jni" in n), directory))


def run_on_cluster(directory, code, conf):
    script = directory / "job.py"
    prologue = "import sys, pyspark.sql\nspark = pyspark.sql.SparkSession.builder.getOrCreate()\n"
    script.write_text(f"{prologue}{textwrap.dedent(code)}spark.stop()\n")
    options = LOCAL_SETTINGS["spark.driver.extraJavaOptions"]
    return launch(
        "spark-submit",
        *["--jars", JAR, script, directory / "table"],
        cwd=directory,
        conf={**DELTA_SETTINGS, **CLUSTER, "spark.executor.extraJavaOptions": options, **conf},
        home=linked_spark_home(directory),
        env=CLUSTER_ENVIRONMENT,
    )


def test_the_jar_holds_only_our_classes_and_one_native_library():
    with zipfile.ZipFile(JAR) as jar:
        files = [name for name in jar.namelist() if not name.endswith("/")]
    ours = ("META-INF/", "dev/ochre/", "io/delta/", "org/apache/spark/sql/")
    assert [name for name in files if not name.startswith(ours)] == []
    assert len([name for name in files if "libochre_jni" in name]) == 1


def test_executors_in_their_own_jvms_write_change_and_read(tmp_path):
    changes = """
    table = f"delta.`{sys.argv[1]}`"
    spark.sql(f"DELETE FROM {table} WHERE id % 10 = 0")
    spark.sql(f"ALTER TABLE {table} SET TBLPROPERTIES (delta.enableDeletionVectors = true)")
    spark.sql(f"UPDATE {table} SET id = 1001 WHERE id = 1")
    print(spark.sql(f"SELECT sum(id) FROM {table}").first()[0])
    spark.sql(f"OPTIMIZE {table}")
    print(spark.sql(f"SELECT sum(id) FROM {table}").first()[0])
"""
    assert run_on_cluster(tmp_path, WRITE_AND_READ + changes, {}).split() == [
        "4950",
        "5500",
        "5500",
    ]


def test_paths_work_with_no_setting_and_python_exits_without_stopping_spark(path):
    code = """
        import json
        path = sys.argv[1]
        def ids(reader, path):
            return sorted(row.id for row in reader.format("delta").load(path).collect())
        rows = spark.range(4).selectExpr("id", "id % 2 AS part").write.format("delta")
        rows.partitionBy("part").option("delta.checkpointInterval", 2).save(path)
        stream = spark.readStream.format("delta").load(path).writeStream.format("delta")
        stream.option("checkpointLocation", path + "-checkpoint").trigger(availableNow=True)
        stream.start(path + "-copy").awaitTermination()
        odd = spark.sql("SELECT 7L AS id, 1L AS part").write.format("delta")
        odd.mode("overwrite").option("replaceWhere", "part = 1").save(path)
        print(json.dumps([
            ids(spark.read, path),
            ids(spark.read.option("versionAsOf", 0), path),
            ids(spark.read, path + "-copy"),
        ]))
        spark.sql("SELECT 8L AS id, 0L AS part").write.format("delta").mode("append").save(path)
    """
    # The JVM shares the script's output, so this returns only when both have ended.
    found = json.loads(run_script(code, path, conf=dict.fromkeys(DELTA_SETTINGS)))
    assert found == [[0, 2, 7], [0, 1, 2, 3], [0, 1, 2, 3]]
    assert has_checkpoint(path, 2)


@pytest.mark.skipif(PEER_LINE != SPARK_LINE, reason="delta-spark has no build for this Spark")
@pytest.mark.parametrize("ours_first", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_delta_spark_on_the_class_path_too_is_named(path, ours_first):
    code = """
        try:
            spark.range(1).write.format("delta").save(sys.argv[1])
        except Exception as error:
            print(error)
    """
    jar_setting = "spark.driver.extraClassPath" if ours_first else "spark.jars"
    output = run_script(code, path, engine=DELTA_SPARK, conf={jar_setting: JAR})
    assert "Both Ochre and delta-spark are on the class path" in output
    assert not Path(path).exists()


def test_a_directory_that_cannot_be_written_is_named_on_every_call(tmp_path, path):
    # Permissions do not stop root, but a file in a directory's place does.
    (tmp_path / "file").touch()
    directory = tmp_path / "file" / "native"
    output = run_script(WRITE_TWICE_AND_PRINT_ERRORS, path, conf={DIRECTORY_SETTING: directory})
    first, second = output.splitlines()
    for part in ["[OCHRE_NATIVE_LIBRARY]", str(directory), DIRECTORY_SETTING, LIBRARY_SETTING]:
        assert part in first and part in second


def test_the_librarys_settings_hold_if_the_extension_is_applied_before_spark_starts(tmp_path):
    application = build_application(FIXTURES / "EarlyExtension.java", tmp_path)
    arguments = ["--jars", JAR, "--class", application.stem, application, tmp_path]
    assert str(tmp_path / "absent.so") in launch("spark-submit", *arguments, cwd=tmp_path)


def test_a_library_for_a_newer_glibc_is_named_on_every_call(tmp_path, path):
    if sys.platform != "linux":
        pytest.skip("needs glibc")
    library = extract_library(tmp_path)
    library.write_bytes(library.read_bytes().replace(b"GLIBC_2.17\0", b"GLIBC_9.17\0"))
    output = run_script(WRITE_TWICE_AND_PRINT_ERRORS, path, conf={LIBRARY_SETTING: library})
    first, second = output.splitlines()
    for part in ["[OCHRE_NATIVE_LIBRARY]", "GLIBC_9.17"]:
        assert part in first and part in second


def test_a_library_of_another_schema_is_refused_on_every_call(tmp_path, path):
    library = extract_library(tmp_path)
    other = b"ochre-schema-00000000"
    library.write_bytes(re.sub(rb"ochre-schema-[0-9a-f]{8}", other, library.read_bytes()))
    output = run_script(WRITE_TWICE_AND_PRINT_ERRORS, path, conf={LIBRARY_SETTING: library})
    first, second = output.splitlines()
    for part in ["[OCHRE_NATIVE_LIBRARY]", other.decode(), LIBRARY_SETTING]:
        assert part in first and part in second
    assert not Path(path).exists()


@pytest.mark.slow
def test_an_unsupported_processor_is_named_on_every_call(path):
    # From the JVM's start, since the library loads while Spark starts.
    env = {"SPARK_SUBMIT_OPTS": "-Dos.arch=sparc"}
    first, second = run_script(WRITE_TWICE_AND_PRINT_ERRORS, path, env=env).splitlines()
    for part in ["[OCHRE_NATIVE_LIBRARY]", "no native library for", "-sparc"]:
        assert part in first and part in second


@pytest.fixture
def noexec_temporary_directory(tmp_path):
    """Options for `run_script` under which the JVM's temporary directory is mounted noexec."""
    directory = tmp_path / "noexec"
    directory.mkdir()
    mount = ["sh", "-c", 'mount -t tmpfs -o noexec tmpfs "$0" && exec "$@"', directory]
    launcher = ["unshare", "--map-root-user", "--mount", *mount]
    if not shutil.which("unshare") or subprocess.run([*launcher, "true"]).returncode:
        pytest.skip("this system gives tests no mount namespace of their own")
    # Spark's own Snappy library has the same trouble, and a setting of its own.
    options = f"-Djava.io.tmpdir={directory} -Dorg.xerial.snappy.tempdir={tmp_path}"
    return {"launcher": launcher, "env": {"SPARK_SUBMIT_OPTS": options}}


@pytest.mark.slow
def test_a_noexec_directory_is_named_and_can_be_avoided(noexec_temporary_directory, tmp_path, path):
    refusal = run_script(WRITE_TWICE_AND_PRINT_ERRORS, path, **noexec_temporary_directory)
    assert str(tmp_path / "noexec") in refusal and DIRECTORY_SETTING in refusal
    conf = {DIRECTORY_SETTING: tmp_path / "native"}
    assert run_script(WRITE_AND_READ, path, conf=conf, **noexec_temporary_directory) == "4950\n"


@pytest.mark.slow
def test_an_installed_library_serves_the_driver_and_the_executors(tmp_path):
    library = extract_library(tmp_path)
    # Whoever tried to unpack the jar's own copy would fail.
    conf = {LIBRARY_SETTING: library, DIRECTORY_SETTING: f"{library}/unusable"}
    assert run_on_cluster(tmp_path, WRITE_AND_READ, conf) == "4950\n"


def test_from_sparks_jars_directory_with_a_file_system_of_the_applications(tmp_path, path):
    """Also shows that the JVM ends, with its checkpoint written, when `main` merely returns."""
    home = linked_spark_home(tmp_path)
    shutil.copy(JAR, home / "jars")
    application = build_application(FIXTURES / "OwnFileSystem.java", tmp_path)
    arguments = ["--class", application.stem, application, path]
    assert launch("spark-submit", *arguments, cwd=tmp_path, home=home) == "[[0]]\n"
    assert has_checkpoint(path, 1)


@pytest.mark.slow
def test_two_class_loaders_in_one_jvm(tmp_path, path):
    application = build_application(FIXTURES / "TwoLoaders.java", tmp_path)
    arguments = ["--class", application.stem, application, JAR, path]
    assert launch("spark-submit", *arguments, cwd=tmp_path).split() == ["2", "4"]
    assert has_checkpoint(path, 1) and has_checkpoint(path, 3)


def test_passing_the_limit_of_native_memory_is_an_error(path):
    code = """
        noise = spark.range(0, 900000, 1, 1).selectExpr("sha2(string(id), 256) AS noise")
        try:
            noise.write.format("delta").save(sys.argv[1])
        except Exception as error:
            print(str(error).splitlines()[0])
        noise.limit(10).write.format("delta").save(sys.argv[1])
        print(spark.read.format("delta").load(sys.argv[1]).count())
    """
    error, count = run_script(code, path, conf={"spark.ochre.native.maxBytes": "16m"}).splitlines()
    assert "[OCHRE_LIMIT_EXCEEDED]" in error and "spark.ochre.native.maxBytes" in error
    assert count == "10"


def test_the_first_thread_to_use_the_library_may_end(path):
    code = """
        from threading import Thread

        def append():
            spark.sql("SELECT 1 AS id").write.format("delta").mode("append").save(sys.argv[1])
            # Ends the JVM's thread that served this one.
            spark._jvm._gateway_client.get_thread_connection().close()

        for _ in range(5):
            thread = Thread(target=append)
            thread.start()
            thread.join()
        print(spark.read.format("delta").load(sys.argv[1]).count())
    """
    assert run_script(code, path) == "5\n"
