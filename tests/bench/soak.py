"""Long runs on Ochre, to show whether latency, memory or open files creep up."""

import statistics
import time
from contextlib import closing

import psutil

from bench.inputs import append, numbered_rows
from bench.runner import SETTINGS, jvm_id
from bench.trial import Trial
from bench.workloads import copy_by_stream
from support.peer import Peer
from support.sessions import OCHRE
from support.streams import batches_with_rows
from support.tables import create, process_metric

BATCHES = 5000
COMMITS = 20_000
WINDOWS = 10
ROWS = 1000


def run_in_windows(work, count, heap, settings):
    """Returns the rows of `work`, which makes one for each tenth of `count`."""
    # The heap is resident from the start, so any growth of the process is outside it.
    fixed_heap = {
        "spark.driver.memory": heap,
        "spark.driver.extraJavaOptions": f"-Xms{heap} -XX:+AlwaysPreTouch",
    }
    with closing(Peer(OCHRE, {**SETTINGS, **fixed_heap, **settings})) as process:
        return process.run(work, max(1, round(count / WINDOWS)))


def markdown(columns, rows):
    lines = [columns, ["--:"] * len(columns), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def latencies(first, window, millis):
    return [
        f"{first + 1}–{first + window}",
        f"{statistics.median(millis):.0f} ms",
        f"{max(millis):.0f} ms",
    ]


def mebibytes(count):
    return f"{count >> 20} MiB"


def long_stream(scale, settings):
    history = {
        "spark.sql.streaming.numRecentProgressUpdates": str(
            2 * round(BATCHES * scale / WINDOWS) + 100
        )
    }
    rows = run_in_windows(stream_batches, BATCHES * scale, "2g", {**history, **settings})
    return markdown(
        ["Batches", "Median", "Slowest", "Resident memory", "Live heap", "Open files"], rows
    )


def stream_batches(spark, window):
    """Each window commits its files to the source while the stream takes them one by one."""
    with closing(Trial(spark, OCHRE, 1, 0, 0)) as trial:
        source, sink, rows = trial.new_path(), trial.new_path(), []
        query = None
        for first in range(0, window * WINDOWS, window):
            for batch in range(first, first + window):
                append(numbered_rows(spark, batch * ROWS, ROWS), source)
                query = query or copy_by_stream(trial, source, sink, processingTime="0 seconds")
            query.processAllAvailable()
            rows.append(summarize(spark, query, first, window))
        query.stop()
        total = window * WINDOWS * ROWS
        delivered = trial.read(sink).selectExpr("count(*)", "count(DISTINCT id)").first()
        assert tuple(delivered) == (total, total), f"{delivered} of {total} rows arrived"
        return rows


def summarize(spark, query, first, window):
    millis = [
        batch["durationMs"]["triggerExecution"]
        for batch in batches_with_rows(query)
        if batch["batchId"] >= first
    ]
    jvm, runtime = psutil.Process(jvm_id(spark)), spark._jvm.Runtime.getRuntime()
    runtime.gc()
    heap = runtime.totalMemory() - runtime.freeMemory()
    usage = [mebibytes(jvm.memory_info().rss), mebibytes(heap), jvm.num_fds()]
    return latencies(first, window, millis) + usage


def many_commits(scale, settings):
    """The heap is large and never collected on request, so no cleaner frees what a leak leaves."""
    limits = {"spark.ochre.native.maxBytes": "256m", "spark.ochre.cache.maxBytes": "64m"}
    rows = run_in_windows(commit_rows, COMMITS * scale, "8g", {**limits, **settings})
    return markdown(
        ["Commits", "Median", "Slowest", "Resident memory", "Native", "Open files"], rows
    )


def commit_rows(spark, window):
    with closing(Trial(spark, OCHRE, 1, 0, 0)) as trial:
        table = create(spark, trial.new_path(), "id LONG", autoOptimize_autoCompact=True)
        jvm, rows, total = psutil.Process(jvm_id(spark)), [], window * WINDOWS
        for first in range(0, total, window):
            millis = []
            for number in range(first, first + window):
                start = time.perf_counter()
                spark.sql(f"INSERT INTO {table} VALUES ({number})")
                millis.append(1000 * (time.perf_counter() - start))
            native = process_metric(spark, "nativeBytes")
            usage = [mebibytes(jvm.memory_info().rss), mebibytes(native), jvm.num_fds()]
            rows.append(latencies(first, window, millis) + usage)
        found = tuple(spark.sql(f"SELECT count(*), count(DISTINCT id) FROM {table}").first())
        assert found == (total, total), f"{found} of {total} rows are there"
        files = spark.sql(f"DESCRIBE DETAIL {table}").first().numFiles
        assert files <= 50, f"{files} files were left without compaction"
        return rows


SOAKS = {"soak": long_stream, "soak_commits": many_commits}
