"""Short ways to make, read and measure tables. They work on either engine's session."""

import json
from pathlib import Path

from support.checks import rows
from support.logs import commits, edit_commit
from support.sessions import IS_SPARK_3, conf

IDENTITY = " GENERATED ALWAYS AS IDENTITY"


def read(spark, path, **options):
    return spark.read.format("delta").options(**options).load(str(path))


def write(frame, path, mode="append", partition_by=(), **options):
    writer = frame.write.format("delta").mode(mode).options(**options)
    (writer.partitionBy(*partition_by) if partition_by else writer).save(str(path))


def table_rows(spark, path, **options):
    return rows(read(spark, path, **options))


def ids(frame):
    return [row[0] for row in rows(frame.select("id"))]


def append_ids(spark, path, start, end, files=1, **options):
    write(spark.range(start, end, 1, files), path, **options)


def create(spark, path, columns, clauses="", **properties):
    """Returns the table's name in SQL. Properties are given without `delta.`, with _ for dots."""
    name = f"delta.`{path}`"
    if IS_SPARK_3 and IDENTITY in columns:
        _create_with_planted_identity(spark, path, columns, clauses, properties)
        return name
    pairs = [f"'delta.{key.replace('_', '.')}' = '{value}'" for key, value in properties.items()]
    listed = f"TBLPROPERTIES ({', '.join(pairs)})" if pairs else ""
    spark.sql(f"CREATE TABLE {name} ({columns}) USING delta {clauses} {listed}")
    return name


def _create_with_planted_identity(spark, path, columns, clauses, properties):
    """Spark 3.5 has no SQL for an identity column."""
    draft, column = f"{path}-draft", columns.partition(IDENTITY)[0].split()[-2]
    marks = {"start": 1, "step": 1, "allowExplicitInsert": False}

    def plant(action):
        if metadata := action.get("metaData"):
            schema = json.loads(metadata["schemaString"])
            (field,) = (it for it in schema["fields"] if it["name"] == column)
            field["metadata"] |= {f"delta.identity.{key}": it for key, it in marks.items()}
            metadata["schemaString"] = json.dumps(schema)

    properties = {**properties, "feature_identityColumns": "supported"}
    create(spark, draft, columns.replace(IDENTITY, ""), clauses, **properties)
    edit_commit(draft, 0, plant)
    Path(draft).rename(path)


def evolving_merge(spark, rest, prefix="", **frames):
    """Runs MERGE WITH SCHEMA EVOLUTION, for which Spark 3.5 has only a setting."""
    if not IS_SPARK_3:
        return spark.sql(f"{prefix} MERGE WITH SCHEMA EVOLUTION {rest}", **frames)
    with conf(spark, {"spark.databricks.delta.schema.autoMerge.enabled": "true"}):
        return spark.sql(f"{prefix} MERGE {rest}", **frames)


def changes(spark, path, start=0, **options):
    feed = read(spark, path, readChangeFeed=True, startingVersion=start, **options)
    return rows(feed.drop("_commit_timestamp"))


def plan_nodes(frame):
    """Runs a query, and returns the nodes of its final plan without those of subqueries."""

    def below(node):
        if node.nodeName().startswith("AdaptiveSparkPlan"):
            return below(node.executedPlan())
        if "QueryStage" in node.nodeName():
            return below(node.plan())
        children = node.children()
        return [node, *(it for at in range(children.size()) for it in below(children.apply(at)))]

    frame.collect()
    return below(frame._jdf.queryExecution().executedPlan())


def scan_metrics(frame, *names):
    """Runs a query and returns these metrics of its first scan."""
    scan = next(node for node in plan_nodes(frame) if node.children().isEmpty())
    return {name: scan.longMetric(name).value() for name in names}


def fast_path(spark, name):
    """How often this JVM has taken it, and how often declined."""
    return json.loads(spark._jvm.org.apache.spark.sql.ochre.bridge.FastPath.report())[name]


def files_read(frame):
    return scan_metrics(frame, "numFilesRead")["numFilesRead"]


def data_files(path):
    return sorted(file for file in Path(path).rglob("*.parquet") if "_delta_log" not in file.parts)


def checkpoint(spark, path):
    """Makes one more commit, which is due a checkpoint."""
    spark.sql(f"ALTER TABLE delta.`{path}` SET TBLPROPERTIES ('delta.checkpointInterval' = '1')")
    assert list(Path(path, "_delta_log").glob(f"{len(commits(path)) - 1:020}.checkpoint.*"))


def reopened(path):
    """Moves a table to a path that no cache knows."""
    return str(Path(path).rename(f"{path}+"))


def part_of_environment(spark, name, kind):
    """Calls a getter of SparkEnv, whose result has this class of `org.apache.spark`."""
    # Py4J would load the types of all SparkEnv's methods, and Spark 4.3 does not ship one of them.
    environment, java = spark._jsc.sc().env(), spark._jvm.java.lang
    owner, result = (java.Class.forName(f"org.apache.spark.{it}") for it in ("SparkEnv", kind))
    signature = java.invoke.MethodType.methodType(result)
    getter = java.invoke.MethodHandles.publicLookup().findVirtual(owner, name, signature)
    return getter.invokeWithArguments([environment])


def process_metric(spark, name):
    """A counter or a gauge of the `ochre` source in Spark's metrics system."""
    system = part_of_environment(spark, "metricsSystem", "metrics.MetricsSystem")
    registry = system.getSourcesByName("ochre").head().metricRegistry()
    counter = registry.getCounters().get(name)
    return counter.getCount() if counter else registry.getGauges().get(name).getValue()
