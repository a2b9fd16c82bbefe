"""Runs workloads on each engine, in a process of its own."""

import itertools
import statistics
import threading
import time
from contextlib import closing, contextmanager
from datetime import datetime, timezone

import psutil

from bench.trial import Trial
from bench.workloads import WORKLOADS
from support.peer import Peer

REHEARSAL_SHARE = 0.05
REHEARSAL_SECONDS = 10

SETTINGS = {
    "spark.master": "local[2]",
    "spark.driver.memory": "8g",
    "spark.sql.shuffle.partitions": "2",
    # Without the tests' flags. The collection before a run must not shrink the heap for it.
    "spark.driver.extraJavaOptions": "-XX:MaxHeapFreeRatio=100",
}


def run_trial(spark, engine, name, scale, runs, budget):
    """Runs in the engine's process."""
    with closing(Trial(spark, engine, scale, runs, budget)) as trial:
        workload = WORKLOADS[name]
        result = workload.run(trial, *(str(find(trial)) for find in workload.inputs))
        return {"runs": trial.seconds, "result": result, **trial.notes}


def jvm_id(spark):
    return spark._jvm.ProcessHandle.current().pid()


@contextmanager
def memory_samples(process):
    """Collects a process's resident memory, ten times a second, for the length of a block."""
    samples, done = [process.memory_info().rss], threading.Event()

    def sample():
        while not done.wait(0.1):
            samples.append(process.memory_info().rss)

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()


def rehearse(process, engine, name, scale):
    """Warms the JVM with the workload on less data. Each engine gets the same time."""
    deadline = time.monotonic() + REHEARSAL_SECONDS
    while time.monotonic() < deadline:
        process.run(run_trial, engine, name, scale * REHEARSAL_SHARE, 1, 0)


def measure(engines, names, scale, runs, budget, settings):
    """Yields each measurement, after the name of its workload and its engine.

    The engines take turns by workload, because a shared machine's speed drifts within minutes.
    """
    own_jvm = [name for name in names if WORKLOADS[name].environment or WORKLOADS[name].is_cold]
    if plain := [name for name in names if name not in own_jvm]:
        sides = [measure_in_one_jvm(it, plain, scale, runs, budget, settings) for it in engines]
        for turn in zip(*sides, strict=True):
            yield from turn
    for name, engine in itertools.product(own_jvm, engines):
        if environment := WORKLOADS[name].environment:
            with environment(engine) as own:
                yield from measure_in_one_jvm(engine, [name], scale, runs, budget, own | settings)
        else:
            parts = [
                part
                for _ in range(runs)
                for *_, part in measure_in_one_jvm(engine, [name], scale, 1, budget, settings)
            ]
            seconds = [part["seconds"] for part in parts]
            yield name, engine, parts[-1] | {"runs": seconds, "seconds": statistics.median(seconds)}


def measure_in_one_jvm(engine, names, scale, runs, budget, settings):
    with closing(Peer(engine, {**SETTINGS, **settings})) as process:
        jvm = psutil.Process(process.run(jvm_id))
        for name in names:
            workload = WORKLOADS[name]
            if not workload.is_cold:
                rehearse(process, engine, name, scale)
            with memory_samples(jvm) as memory:
                measurement = process.run(run_trial, engine, name, scale, runs, budget)
            measurement.update(
                seconds=getattr(statistics, workload.statistic)(measurement["runs"]),
                statistic=workload.statistic,
                peak_memory=max(memory),
                finished=datetime.now(timezone.utc).isoformat(timespec="seconds"),
            )
            yield name, engine, measurement


def prepare(engine, names, scale):
    """Fills the cache with what `measure` will need, timing nothing."""
    with closing(Peer(engine, SETTINGS)) as process:
        for name in names:
            process.run(make_inputs, engine, name, scale * REHEARSAL_SHARE)
            process.run(make_inputs, engine, name, scale)


def make_inputs(spark, engine, name, scale):
    with closing(Trial(spark, engine, scale, 0, 0)) as trial:
        for find in WORKLOADS[name].inputs:
            find(trial)
