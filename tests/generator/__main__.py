"""The command behind `./build.sh generate`."""

import argparse
import sys
from contextlib import closing

from support import comet
from support.peer import Peer
from support.sessions import SPARK_LINE, silence, start_session

from . import references
from .comparing import REFUSED_BY_DELTA_SPARK, compare


def main():
    parser = argparse.ArgumentParser(
        prog="./build.sh generate", description="Compares Ochre with a reference on drawn cases."
    )
    parser.add_argument("--against", choices=["delta-spark", "slow-paths"], default="delta-spark")
    parser.add_argument("--statements", type=int, default=1500, help="1 runs just one case")
    parser.add_argument("--seed", type=int, default=0, help="the first case; the next has one more")
    parser.add_argument("--comet", action="store_true", help="load Comet beside Ochre")
    options = parser.parse_args()
    if options.comet and SPARK_LINE != comet.LINE:
        parser.error(f"--comet needs --spark {comet.LINE}")
    spark = start_session(conf=comet.settings() if options.comet else None)
    silence(spark)
    with closing(Peer()) as peer:
        if options.against == "delta-spark":
            reference, refused = references.delta_spark(peer), REFUSED_BY_DELTA_SPARK
        else:
            reference, refused = references.without_fast_paths(spark), None
        report = compare(spark, reference, options.statements, options.seed, refused, show)
    show(report)
    counts = references.fast_path_counts(spark)
    show(references.as_table(counts))
    # One case is for repeating a difference, and cannot meet every fast path.
    unseen = references.never_seen(counts, options.comet) if options.statements > 1 else []
    show("\n".join(unseen))
    return 1 if report.differences or unseen else 0


def show(text):
    print(text, end="\n\n", flush=True)


if __name__ == "__main__":
    sys.exit(main())
