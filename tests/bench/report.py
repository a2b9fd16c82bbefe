"""The results file, and the Markdown table made from it."""

import json
import os
import platform
import re
from pathlib import Path

import psutil
import pyspark

from bench.trial import CACHE
from bench.workloads import WORKLOADS
from support.sessions import DELTA_SPARK, OCHRE, SPARK_LINE

ENGINES = (DELTA_SPARK, OCHRE)


def describe_machine():
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    memory = psutil.virtual_memory().total / 2**30
    return (
        f"{os.cpu_count()} cores of {model[1] if model else platform.machine()}, "
        f"{memory:.0f} GiB, {platform.system()}, Spark {pyspark.__version__}"
    )


class Results:
    """The latest measurement of each workload on each engine, kept between invocations."""

    def __init__(self, scale):
        self.file = CACHE / f"results-spark-{SPARK_LINE}-scale-{scale:g}.json"
        saved = json.loads(self.file.read_text()) if self.file.exists() else {}
        self._header = {"machine": describe_machine(), "scale": scale}
        is_comparable = saved.get("machine") == self._header["machine"]
        self._workloads = saved["workloads"] if is_comparable else {}
        self._fresh = set()

    def record(self, name, engine, measurement):
        self._workloads.setdefault(name, {})[engine] = measurement
        self._fresh.add((name, engine))
        ordered = {name: self._workloads[name] for name in WORKLOADS if name in self._workloads}
        self.file.write_text(json.dumps({**self._header, "workloads": ordered}, indent=1) + "\n")

    def disagreements(self, names):
        """The workloads on which the engines' results differ."""
        results = {name: [side["result"] for side in self._sides(name)] for name in names}
        return {name: pair for name, pair in results.items() if pair and pair[0] != pair[-1]}

    def markdown(self, names):
        """The table has the columns of the one in docs/performance.md."""
        lines = [
            "| Workload | delta-spark | Ochre | Ratio | Runs |",
            "|---|--:|--:|--:|---|",
            *(self._row(name) for name in names),
            "",
        ]
        for engine in ENGINES:
            sides = [side for name in names for side in self._sides(name, [engine])]
            if sides:
                peak = max(side["peak_memory"] for side in sides) / 2**30
                lines.append(f"Peak resident memory of {engine}'s JVM: {peak:.1f} GiB.")
        pairs = {name: self._sides(name) for name in names if len(self._sides(name)) == 2}
        sizes = [
            f"`{name}` {ours['bytes'] / theirs['bytes']:.0%}"
            for name, (theirs, ours) in pairs.items()
            if "bytes" in ours
        ]
        if sizes:
            lines.append(f"Ochre's live bytes over delta-spark's afterwards: {', '.join(sizes)}.")
        for name, (theirs, ours) in pairs.items():
            ratios = {
                it: theirs["queries"][it] / own for it, own in ours.get("queries", {}).items()
            }
            if ratios:
                listed = ", ".join(f"{query} {ratio:.2f}×" for query, ratio in ratios.items())
                lines.append(f"The queries of `{name}`, each by its best run: {listed}.")
        short = [
            f"`{name}` ({WORKLOADS[name].goal}×)"
            for name, pair in pairs.items()
            if speedup(*pair) < (WORKLOADS[name].goal or 0)
        ]
        if short:
            lines.append(f"Short of the goal: {', '.join(short)}.")
        if any("†" in line for line in lines):
            lines.append("† Measured by an earlier invocation.")
        lines.append(f"Scale {self._header['scale']:g} on {self._header['machine']}.")
        return "\n".join(lines)

    def _sides(self, name, engines=ENGINES):
        measured = self._workloads.get(name, {})
        return [measured[engine] for engine in engines if engine in measured]

    def _row(self, name):
        workload, sides = WORKLOADS[name], self._sides(name)
        ratio = f"{speedup(*sides):.1f}×" if len(sides) == 2 else ""
        counts = " and ".join(dict.fromkeys(str(len(side["runs"])) for side in sides))
        cells = [
            f"`{name}`",
            *(self._time(name, engine) for engine in ENGINES),
            ratio,
            f"{workload.statistic} of {counts}" if sides else "",
        ]
        return f"| {' | '.join(cells)} |"

    def _time(self, name, engine):
        mark = "" if (name, engine) in self._fresh else " †"
        return "".join(format_time(side["seconds"]) + mark for side in self._sides(name, [engine]))


def speedup(theirs, ours):
    return theirs["seconds"] / ours["seconds"]


def format_time(seconds):
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.{2 if seconds < 10 else 1}f} s"
