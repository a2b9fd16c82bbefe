"""Runs steps on a session, and notes their outcomes as text."""

import hashlib
import re
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pyarrow
from delta.tables import DeltaTable
from pyspark.sql import DataFrame, functions

from support.differential import failure, thrown_by_task
from support.sessions import OLD_DATES, conf

from . import foreign, races
from .cases import steps
from .draws import Draws

SHOWN_ROWS = 80
PRESENT = re.compile(r"20[2-9]\d-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d+)?")
# With java.time, a value comes back from the JVM's rows in the calendar in which it went in.
BASE_SETTINGS = {"spark.sql.datetime.java8API.enabled": "true", **OLD_DATES}


def explore(spark, seed, settings):
    """Draws a case while it runs it. Returns pairs of a step and its outcome."""
    draw, transcript, contents = Draws(seed), [], None
    with runner(spark, settings) as run:
        for step in steps(draw, seed):
            outcome = run(step)
            transcript.append((step, outcome))
            if not step.writes:
                continue
            if "rows" not in outcome["table"]:
                break
            draw.schema = spark.table("t").schema
            if outcome["table"] != contents:
                contents = outcome["table"]
                draw.versions.append(len(transcript) - 1)
    return transcript


@contextmanager
def runner(spark, settings):
    """Gives a function that runs steps, none of which can change `settings`. Cleans up after."""
    with tempfile.TemporaryDirectory() as directory, ExitStack() as undo:
        undo.enter_context(conf(spark, {**BASE_SETTINGS, **settings}))
        spark.sql(f"CREATE DATABASE generated LOCATION '{directory}/database'")
        undo.callback(spark.sql, "DROP DATABASE generated CASCADE")
        spark.sql("USE generated")
        undo.callback(spark.sql, "USE default")
        yield Runner(spark, directory, settings, undo)


class Runner:
    def __init__(self, spark, directory, pinned, undo):
        self.spark, self.directory, self.pinned, self.undo = spark, directory, pinned, undo
        # Engines may differ on whether a step that changes no row is worth a commit.
        self.version_at_step = []
        self.names = {"spark": spark, "DeltaTable": DeltaTable, "F": functions, "pa": pyarrow}
        for helper in (foreign.write_arrow, foreign.write_spark, foreign.adopt, races.overtake):
            self.names[helper.__name__] = helper

    def __call__(self, step):
        outcome = {"result": self.attempt(self.result, step)}
        if step.writes:
            outcome["table"] = self.attempt(self.contents)
        commits = Path(self.directory, "t", "_delta_log").glob("[0-9]" * 20 + ".json")
        self.version_at_step.append(max((int(file.stem) for file in commits), default=None))
        return outcome

    def attempt(self, function, *args):
        try:
            return function(*args)
        except Exception as error:
            found = failure(error, self.directory)
            # Which row fails first is chance, so the parameters are left to tests/sql.
            thrown = thrown_by_task(found)
            return {"error": thrown["error"], "type": thrown["type"], "remark": found["remark"]}

    def result(self, step):
        if step.sets:
            changed = {key: it for key, it in step.sets.items() if key not in self.pinned}
            self.undo.enter_context(conf(self.spark, changed))
            return {}
        text = step.text.replace("$dir", self.directory)
        text = re.sub(r"\$v(\d+)", lambda it: str(self.version_at_step[int(it[1])]), text)
        result = eval(text, self.names) if step.python else self.spark.sql(text)
        if not (step.answers and isinstance(result, DataFrame) and result.columns):
            return {}
        # Collected first, so that the engine plans the query just as it was written.
        frame = result._jdf
        local = self.spark._jsparkSession.createDataFrame(frame.collectAsList(), frame.schema())
        return as_text(DataFrame(local, self.spark))

    def contents(self):
        table = self.spark.table("t")
        if "filler" in table.columns:
            table = table.withColumn("filler", functions.crc32("filler"))
        return as_text(table)


def as_text(frame):
    """The JVM words the values, since Python's dates and floats would blur some."""
    rows = [row[0] for row in frame.selectExpr("string(struct(*))").collect()]
    times = sorted({time for row in rows for time in PRESENT.findall(row)})
    rows = sorted(PRESENT.sub(lambda it: f"<now {times.index(it[0])}>", row) for row in rows)
    if len(rows) > SHOWN_ROWS:
        digest = hashlib.sha256("\n".join(rows).encode()).hexdigest()[:12]
        rows = [*rows[:SHOWN_ROWS], f"{len(rows)} rows in all, with the digest {digest}"]
    return {"schema": frame.schema.simpleString(), "rows": rows}
