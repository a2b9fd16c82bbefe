"""The queries of the workloads that only read, and how they are timed."""

import hashlib
import time
from pathlib import Path
from zipfile import ZipFile

from support.servers import class_path

UNTIMED_RUNS, TIMED_RUNS = 3, 5
TPCH_TEXTS = "org.apache.spark:spark-sql_2.13:4.2.0:jar:tests"
PARTS_AT_SCALE_ONE = 200_000

FILTERED_AGGREGATE = """
    SELECT l_returnflag, l_linestatus, count(*), sum(l_extendedprice * l_discount)
    FROM $t WHERE l_shipdate >= '1994-01-01' AND l_quantity < 24
    GROUP BY ALL ORDER BY ALL"""
SMALL_FILES_AGGREGATE = "SELECT count(*), sum(id), max(payload) FROM $t"


def part_keys(trial, count):
    """Neighbours from the middle of their range."""
    first = round(0.4 * PARTS_AT_SCALE_ONE * trial.scale)
    return range(first, first + count)


def digest(rows):
    return [len(rows), hashlib.sha256(repr(sorted(map(str, rows))).encode()).hexdigest()]


def time_query(trial, path, query):
    """`$t` stands for the table. Each run parses and plans the query anew."""
    for number in range(UNTIMED_RUNS + TIMED_RUNS):
        with trial.timed(counts=number >= UNTIMED_RUNS):
            rows = trial.spark.sql(query.replace("$t", f"delta.`{path}`")).collect()
    return digest(rows)


def time_tpch(trial, tables):
    """A run is all 22 queries. Notes the least time of each."""
    with ZipFile(class_path([TPCH_TEXTS])) as jar:
        texts = {f"q{n}": jar.read(f"tpch/q{n}.sql").decode() for n in range(1, 23)}
    for table in Path(trial.copy_of(tables)).iterdir():
        trial.read(str(table)).createOrReplaceTempView(table.name)
    results, seconds = {}, {name: [] for name in texts}
    for _ in range(trial.runs):
        with trial.timed():
            for name, text in texts.items():
                start = time.perf_counter()
                results[name] = trial.spark.sql(text).collect()
                seconds[name].append(time.perf_counter() - start)
    trial.notes["queries"] = {name: min(runs) for name, runs in seconds.items()}
    return {name: digest(rows) for name, rows in results.items()}
