"""The command line of `./build.sh bench`."""

import argparse
import math
import sys

from bench import chart, inputs, runner
from bench.report import ENGINES, Results, format_time
from bench.scaling import scaling
from bench.soak import SOAKS
from bench.workloads import WORKLOADS
from support.sessions import SPARK_LINE

LONG_RUNS = {**SOAKS, "scaling": scaling}


def positive(kind):
    def number(text):
        if not 0 < kind(text) < math.inf:
            raise ValueError(text)
        return kind(text)

    number.__name__ = f"positive {kind.__name__}"
    return number


def setting(text):
    key, value = text.split("=", 1)
    return key, value


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="./build.sh bench",
        description="Times Ochre beside delta-spark and checks that their results are equal.",
        epilog=f"Workloads: {', '.join(WORKLOADS)}. On Ochre alone: {', '.join(LONG_RUNS)}.",
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="WORKLOAD", help="default: all that have a goal")
    add("--engine", choices=ENGINES, help="run one side, and show the other's last figures")
    add("--runs", type=positive(int), default=3, help="runs of each long workload (default: 3)")
    add(
        "--budget",
        type=positive(float),
        default=12,
        metavar="SECONDS",
        help="repeat a long workload only until its runs have taken this long (default: 12)",
    )
    add("--scale", type=positive(float), default=1, help="TPC-H scale factor (default: 1)")
    add("--conf", type=setting, action="append", default=[], metavar="KEY=VALUE", help="for Spark")
    add("--prepare", action="store_true", help="make the inputs and stop")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - {*WORKLOADS, *LONG_RUNS}:
        parser.error(f"unknown workload: {', '.join(sorted(unknown))}\n{parser.epilog}")
    return arguments


def choose(names):
    chosen = [name for name, it in WORKLOADS.items() if (name in names if names else it.goal)]
    for name in list(chosen):
        if (line := WORKLOADS[name].line) not in (None, SPARK_LINE):
            print(f"Skipping {name}: it needs --spark {line}.", file=sys.stderr)
            chosen.remove(name)
        elif inputs.big_log in WORKLOADS[name].inputs and not inputs.BIG_LOG_GENERATOR.exists():
            print(f"Skipping {name}: {inputs.BIG_LOG_GENERATOR} is absent.", file=sys.stderr)
            chosen.remove(name)
    return chosen


def compare(names, engines, arguments):
    results = Results(arguments.scale)
    for name, engine, measurement in runner.measure(
        engines, names, arguments.scale, arguments.runs, arguments.budget, dict(arguments.conf)
    ):
        print(f"{engine}: {name} {format_time(measurement['seconds'])}", file=sys.stderr)
        results.record(name, engine, measurement)
    if disagreements := results.disagreements(names):
        sys.exit(f"The engines' results differ (delta-spark's first): {disagreements}")
    table = results.markdown(names)
    print(table)
    results.file.with_suffix(".md").write_text(table + "\n")
    if picture := chart.draw(results.file):
        results.file.with_suffix(".svg").write_text(picture)
    print(f"Saved as {results.file.with_suffix('.*')}", file=sys.stderr)


def main():
    arguments = parse_arguments()
    names = choose(arguments.names)
    engines = [arguments.engine] if arguments.engine else ENGINES
    if arguments.prepare:
        for engine in engines:
            runner.prepare(engine, names, arguments.scale)
        return
    if names:
        compare(names, engines, arguments)
    for name, run in LONG_RUNS.items():
        if name in arguments.names:
            print(run(arguments.scale, dict(arguments.conf)))


main()
