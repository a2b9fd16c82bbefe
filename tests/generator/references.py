"""The two engines that Ochre is compared with. Each is a function from a seed to a transcript."""

import hashlib
import json
import pickle
from pathlib import Path

from support import differential, sessions
from support.sessions import DELTA_SPARK_PACKAGE, PROFILE, ROOT

from .running import explore

FAST_PATHS = [
    "logAggregates",
    "fileSkipping",
    "limit",
    "parquetFilters",
    "runtimeFilters",
    "mergeKeys",
    "wholeFiles",
    "nativeRead",
    "nativeWrite",
    "driverRows",
    "driverPositions",
    "readAhead",
    "nativeScan",
    "filterFirst",
    "topRows",
    "joinKeys",
    "partitionJoins",
    "decimalSums",
    "likeWords",
    "cometScan",
    "columnarWrite",
    "copyChunks",
    "patchRows",
    "rowConflicts",
    "shortPlanning",
]
# Drawn tables are small and on local disk. tests/storage and tests/clusters compare these.
BEYOND_DRAWN_TABLES = {("readAhead", "taken"), ("driverPositions", "declined")}
# What delta-spark keeps whatever a case sets. No answer may depend on any of it.
PEER_SETTINGS = {
    # The right answer is that of a scan of whole files.
    "spark.sql.parquet.filterPushdown": "false",
    "spark.databricks.delta.optimizeMetadataQuery.enabled": "false",
    # On a few rows, compiling and replanning take most of its time.
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.shuffle.partitions": "1",
    "spark.databricks.delta.snapshotPartitions": "1",
}


def without_fast_paths(spark):
    settings = {f"spark.ochre.fastPath.{name}": "false" for name in FAST_PATHS}
    settings["spark.comet.enabled"] = "false"
    return lambda seed: explore(spark, seed, settings)


def delta_spark(peer):
    """Keeps each transcript until the tests' code changes, since delta-spark is the slow side."""
    here = Path(__file__).parent
    sources = sorted(set(here.glob("*.py")) - {here / "comparing.py", here / "__main__.py"})
    sources += [Path(module.__file__) for module in (differential, sessions)]
    code = b"".join(file.read_bytes() for file in sources)
    key = hashlib.sha256(f"{DELTA_SPARK_PACKAGE} {PROFILE}".encode() + code).hexdigest()[:16]

    def transcript(seed):
        file = ROOT / ".build" / "generator" / key / f"{seed}.pickle"
        if not file.exists():
            content = pickle.dumps(peer.run(explore, seed, PEER_SETTINGS))
            file.parent.mkdir(parents=True, exist_ok=True)
            file.with_suffix(".new").write_bytes(content)
            file.with_suffix(".new").rename(file)
        return pickle.loads(file.read_bytes())

    return transcript


def fast_path_counts(spark, since=None):
    """How often this JVM took and declined each fast path, less the counts in `since`."""
    loader = spark._jvm.java.lang.Thread.currentThread().getContextClassLoader()
    owner = loader.loadClass("org.apache.spark.sql.ochre.bridge.FastPath")
    report = json.loads(owner.getMethod("report", None).invoke(None, None))
    assert set(report) == set(FAST_PATHS), f"the jar's fast paths are {sorted(report)}"
    return {
        name: {kind: count - (since[name][kind] if since else 0) for kind, count in counts.items()}
        for name, counts in report.items()
    }


def never_seen(counts, has_comet=False):
    """Comet has a path of its own, and its joins and sums take no help from Ochre."""
    absent = {"joinKeys", "decimalSums"} if has_comet else {"cometScan"}
    return [
        f"{name} was never {kind}"
        for name, it in counts.items()
        for kind in it
        if not it[kind] and name not in absent and (name, kind) not in BEYOND_DRAWN_TABLES
    ]


def as_table(counts):
    lines = [f"{name:<16}{it['taken']:>7}{it['declined']:>10}" for name, it in counts.items()]
    return "\n".join([f"{'fast path':<16}{'taken':>7}{'declined':>10}", *lines])
