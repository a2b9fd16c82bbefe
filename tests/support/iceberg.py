"""Two readers of Iceberg tables: pyiceberg, and Iceberg's own runtime for Spark."""

from pyiceberg.table import StaticTable

from support.checks import rows
from support.peer import Peer
from support.servers import class_path, environment_with
from support.sessions import PLAIN_SPARK, SCALA_LINE, SPARK_LINE

# Iceberg has no runtime for a later Spark.
LINE = min(SPARK_LINE, "4.1")
RUNTIME = f"org.apache.iceberg:iceberg-spark-runtime-{LINE}_{SCALA_LINE}:1.12.0"


def spark_with_iceberg(warehouse):
    """A Spark that knows nothing of Delta."""
    environment = environment_with([] if LINE == SPARK_LINE else ["pyspark==4.1.1"])
    # The catalog through which the runtime opens a path. It would keep each table as first seen.
    catalog = "spark.sql.catalog.default_iceberg"
    settings = {
        "spark.jars": class_path([RUNTIME]),
        catalog: "org.apache.iceberg.spark.SparkCatalog",
        f"{catalog}.type": "hadoop",
        f"{catalog}.warehouse": str(warehouse),
        f"{catalog}.cache-enabled": "false",
    }
    return Peer(PLAIN_SPARK, settings, environment)


def read_in_spark(spark, location, conditions):
    table = spark.read.format("iceberg").load(location)
    return [as_text(table.where(condition)) for condition in conditions]


def as_text(frame):
    return rows(frame.selectExpr("to_json(struct(*))"))


def opened(location):
    return StaticTable.from_metadata(str(location))
