"""One workload's runs on one engine: its scratch tables, its clock and how often it repeats."""

import os
import shutil
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from support.sessions import DELTA_SPARK, ROOT
from support.upkeep import await_background

CACHE = ROOT / ".build" / "bench"


class Trial:
    def __init__(self, spark, engine, scale, runs, budget):
        self.spark, self.engine, self.scale = spark, engine, scale
        self.seconds = []
        self.notes = {}
        self.runs, self._budget = runs, budget
        CACHE.mkdir(parents=True, exist_ok=True)
        # Beside the cache, so that tables can be linked from it.
        self._scratch = Path(tempfile.mkdtemp(prefix="scratch-", dir=CACHE))
        self._paths = 0

    def new_path(self):
        self._paths += 1
        return str(self._scratch / str(self._paths))

    def copy_of(self, table):
        """Parquet files never change, so they are linked. The rest is copied."""

        def link_or_copy(file, copy):
            (os.link if file.endswith(".parquet") else shutil.copy2)(file, copy)

        path = self.new_path()
        shutil.copytree(table, path, copy_function=link_or_copy)
        return path

    def read(self, path):
        return self.spark.read.format("delta").load(path)

    def repeats(self):
        """Yields before each run of a long workload, on a machine cleared of the one before."""
        for _ in range(self.runs):
            if self.seconds and sum(self.seconds) >= self._budget:
                return
            self._clear()
            yield

    @contextmanager
    def timed(self, counts=True):
        start = time.perf_counter()
        yield
        if counts:
            self.seconds.append(time.perf_counter() - start)

    def settle(self):
        """Keeps the cost of setting up, dirty pages and garbage, out of the run that follows."""
        os.sync()
        self.spark._jvm.System.gc()

    def close(self):
        self._clear()
        self._scratch.rmdir()

    def _clear(self):
        if self.engine == DELTA_SPARK:
            # It would keep the file lists of deleted tables in the heap that the next run needs.
            self.spark._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()
        else:
            # A checkpoint may still be on its way into a table that is about to be deleted.
            await_background(self.spark)
        for table in self._scratch.iterdir():
            shutil.rmtree(table)
