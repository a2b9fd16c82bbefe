"""Spark sessions on Ochre's jar or on delta-spark's."""

import atexit
import json
import logging
import os
import shutil
import sys
import tempfile
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path

import pyspark
from filelock import FileLock
from pyspark.sql import SparkSession

ROOT = Path(__file__).resolve().parents[2]
TESTS = ROOT / "tests"
FIXTURES = TESTS / "support" / "fixtures"
SHARED = ROOT.parent / "shared"
# Python source that lets a fresh process import this package, whatever its PYTHONPATH.
FIND_SUPPORT = f"import sys; sys.path.insert(0, {str(TESTS)!r})"
SPARK_LINE = ".".join(pyspark.__version__.split(".")[:2])
IS_SPARK_3 = SPARK_LINE == "3.5"
SCALA_LINE = "2.12" if IS_SPARK_3 else "2.13"
ARTIFACT = f"ochre-spark_{SPARK_LINE}_{SCALA_LINE}"
JAR = Path(os.environ.get("OCHRE_JAR") or ROOT / "dist" / f"{ARTIFACT}-0.1.0.jar")
SPARK_HOME = Path(pyspark.__file__).parent
# Where Cargo put the command and the C library.
NATIVE = Path(os.environ.get("CARGO_TARGET_DIR") or ROOT / "target") / "release"

OCHRE = "ochre"
DELTA_SPARK = "delta-spark"
PLAIN_SPARK = "spark"
DELTA_SPARK_PACKAGES = {
    "3.5": "io.delta:delta-spark_2.12:3.3.3",
    **{line: f"io.delta:delta-spark_{line}_2.13:4.4.1" for line in ["4.0", "4.1", "4.2"]},
}
DEFAULT_LINE = "4.2"
# The line that delta-spark runs on: the one under test, if it has a build for that.
PEER_LINE = SPARK_LINE if SPARK_LINE in DELTA_SPARK_PACKAGES else DEFAULT_LINE
DELTA_SPARK_PACKAGE = DELTA_SPARK_PACKAGES[PEER_LINE]

DELTA_SETTINGS = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
}

# A test runs little code twice, so the optimizing compiler would only take a core from it.
# The JVM's own warnings, such as of an archive that does not fit, would go to standard output.
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -Xlog:disable"
CLASS_ARCHIVE = ROOT / ".build" / f"spark-{pyspark.__version__}.jsa"

# What real clusters set. The JVM stays in UTC, so the session's zone differs from it.
CLUSTER_SETTINGS = {
    "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
    "spark.sql.ansi.enabled": "false",
    "spark.sql.session.timeZone": "America/Los_Angeles",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.columnVector.offheap.enabled": "true",
    "spark.sql.parquet.datetimeRebaseModeInRead": "LEGACY",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "LEGACY",
    "spark.sql.parquet.int96RebaseModeInRead": "LEGACY",
    "spark.sql.parquet.int96RebaseModeInWrite": "LEGACY",
}
# Each profile's settings and JVM options. In Turkish, "I" is not the capital of "i".
PROFILES = {
    "default": ({}, []),
    "cluster": (CLUSTER_SETTINGS, ["-Duser.language=tr", "-Duser.country=TR"]),
}
# In the environment, so that it reaches every process that a test starts.
PROFILE = os.environ.get("OCHRE_TEST_PROFILE") or "default"
PROFILE_SETTINGS, PROFILE_JVM_OPTIONS = PROFILES[PROFILE]
# Spark 3.5 refuses old dates until it is told which calendar they are in.
CALENDARS = [
    f"spark.sql.parquet.{kind}RebaseModeIn{way}"
    for kind in ("datetime", "int96")
    for way in ("Read", "Write")
]
OLD_DATES = {key: "CORRECTED" for key in CALENDARS if IS_SPARK_3 and key not in PROFILE_SETTINGS}
# The variable through which a test's `settings` marks reach the processes that it starts.
STATED_SETTINGS = "OCHRE_TEST_SETTINGS"
ARCHIVE_OPTIONS = [f"-XX:SharedArchiveFile={CLASS_ARCHIVE}"] if CLASS_ARCHIVE.exists() else []

LOCAL_SETTINGS = {
    "spark.master": "local[2]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.memory": "2g",
    "spark.driver.extraJavaOptions": " ".join([QUICK_JVM, *ARCHIVE_OPTIONS, *PROFILE_JVM_OPTIONS]),
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.shuffle.partitions": "2",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    **PROFILE_SETTINGS,
    **json.loads(os.environ.get(STATED_SETTINGS, "{}")),
}
# What the workers of a `local-cluster` master need to start executors.
CLUSTER_ENVIRONMENT = {"SPARK_SCALA_VERSION": SCALA_LINE, "SPARK_LOCAL_HOSTNAME": "localhost"}


def prepare_environment():
    """Makes every JVM and Python worker started from here use UTC, loopback and this Python."""
    os.environ.update(
        TZ="UTC",
        SPARK_HOME=str(SPARK_HOME),
        SPARK_LOCAL_IP="127.0.0.1",
        PYSPARK_PYTHON=sys.executable,
    )
    time.tzset()


def environment_for(engine):
    """`./build.sh --spark` puts another Spark on PYTHONPATH. delta-spark may stay on its own."""
    return {"PYTHONPATH": ""} if engine == DELTA_SPARK and PEER_LINE != SPARK_LINE else {}


def linked_spark_home(directory):
    """A Spark installation that a test may add jars to, and that workers may write in."""
    home = directory / "spark"
    (home / "jars").mkdir(parents=True)
    for name in ["bin", "python"]:
        (home / name).symlink_to(SPARK_HOME / name)
    for jar in (SPARK_HOME / "jars").iterdir():
        (home / "jars" / jar.name).symlink_to(jar)
    (home / "RELEASE").touch()
    return home


def start_session(engine=OCHRE, conf=None):
    """Starts this process's session. A setting given as None in `conf` is left unset."""
    prepare_environment()
    if engine == OCHRE:
        if not JAR.is_file():
            raise FileNotFoundError(f"{JAR} is missing: run ./build.sh")
        engine_settings = {"spark.jars": str(JAR)}
    elif engine == PLAIN_SPARK:
        engine_settings = dict.fromkeys(DELTA_SETTINGS)
    else:
        engine_settings = {
            "spark.jars.packages": DELTA_SPARK_PACKAGE,
            "spark.jars.ivySettings": str(FIXTURES / "ivysettings.xml"),
            "spark.databricks.delta.snapshotPartitions": "2",
        }
    warehouse = tempfile.mkdtemp(prefix="ochre-warehouse-")
    atexit.register(shutil.rmtree, warehouse, ignore_errors=True)
    settings = {
        **LOCAL_SETTINGS,
        **DELTA_SETTINGS,
        **engine_settings,
        "spark.sql.warehouse.dir": warehouse,
        **(conf or {}),
    }
    chosen = {key: value for key, value in settings.items() if value is not None}
    if chosen.get("spark.master", "").startswith("local-cluster"):
        home = linked_spark_home(Path(warehouse))
        os.environ.update(CLUSTER_ENVIRONMENT, SPARK_HOME=str(home))
    # Two processes that fill Ivy's cache at once spoil each other's downloads.
    lock = FileLock(Path(tempfile.gettempdir(), "ochre-ivy.lock"))
    with lock if engine == DELTA_SPARK else nullcontext():
        return SparkSession.builder.config(map=chosen).getOrCreate()


@contextmanager
def conf(spark, settings):
    """Changes session settings for the length of a block."""
    before = {}
    try:
        for key, value in settings.items():
            before |= replace_settings(spark, {key: value})
        yield
    finally:
        replace_settings(spark, before)


def replace_settings(spark, settings):
    """Returns the values that they had. None stands for a setting that is not set."""
    before = {key: spark.conf.get(key, None) for key in settings}
    for key, value in settings.items():
        if value is None:
            spark.conf.unset(key)
        else:
            spark.conf.set(key, value)
    return before


def silence(spark):
    """For a command that provokes errors, each of which Spark and PySpark would log in full."""
    spark.sparkContext.setLogLevel("OFF")
    logging.disable(logging.ERROR)
