"""What the tests of table upkeep have in common."""

import os
import time
from pathlib import Path
from urllib.parse import unquote

from support.checks import rows
from support.logs import commits
from support.sessions import conf

DELTA = "spark.databricks.delta."
VECTORS = "delta.enableDeletionVectors = true"


class Table:
    """A table at a path. In its statements, `$t` stands for it."""

    def __init__(self, spark, path):
        self.spark = spark
        self.path = str(path)
        self.name = f"delta.`{self.path}`"

    def sql(self, statement):
        return self.spark.sql(statement.replace("$t", self.name)).collect()

    def create(self, query, properties="", layout=""):
        stated = f"TBLPROPERTIES ({properties})" if properties else ""
        self.sql(f"CREATE TABLE $t USING delta {layout} {stated} AS {query}")
        return self

    def rows(self, columns="*", rest=""):
        return rows(self.spark.sql(f"SELECT {columns} FROM {self.name} {rest}"))

    def ids(self, rest=""):
        return [row[0] for row in self.rows("id", rest)]

    def detail(self):
        return self.sql("DESCRIBE DETAIL $t")[0]

    def operations(self):
        return [action["operation"] for action in self.actions("commitInfo")]

    def actions(self, kind, versions=slice(None)):
        log = commits(self.path)[versions]
        return [action[kind] for commit in log for action in commit if kind in action]

    def last(self, kind):
        return self.actions(kind, slice(-1, None))

    def live(self):
        """The `add` of each live file, by its name on disk."""
        files = {}
        for commit in commits(self.path):
            for action in commit:
                if "remove" in action:
                    files.pop(Path(self.path, unquote(action["remove"]["path"])), None)
            for action in commit:
                if "add" in action:
                    files[Path(self.path, unquote(action["add"]["path"]))] = action["add"]
        return files

    def on_disk(self):
        """Every file outside the log, but for the checksum that Hadoop puts beside a file."""
        found = Path(self.path).rglob("*")
        files = {file for file in found if file.is_file() and "_delta_log" not in file.parts}
        return files - {file.with_name(f".{file.name}.crc") for file in files}

    def vacuum_now(self, options=""):
        time.sleep(0.01)
        with conf(self.spark, {DELTA + "retentionDurationCheck.enabled": "false"}):
            return self.sql(f"VACUUM $t {options} RETAIN 0 HOURS")


def age(files, hours):
    then = time.time() - 3600 * hours
    for file in files:
        os.utime(file, (then, then))


def job_descriptions(spark, action):
    """Runs `action`, and returns the descriptions of its Spark jobs."""
    context = spark.sparkContext
    group = f"upkeep-{time.monotonic_ns()}"
    context.setJobGroup(group, "")
    try:
        action()
    finally:
        context._jsc.clearJobGroup()
    core = context._jsc.sc()
    core.listenerBus().waitUntilEmpty()
    jobs = sorted(context.statusTracker().getJobIdsForGroup(group))
    described = [core.statusStore().job(job).description() for job in jobs]
    return [text.get() for text in described if text.isDefined() and text.get()]


def await_background(spark):
    getattr(spark._jvm.org.apache.spark.sql.ochre.table.Background, "await")()
