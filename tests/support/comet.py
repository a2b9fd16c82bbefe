"""Apache DataFusion Comet, an accelerator that is tested on one line of Spark."""

from support.servers import class_path

LINE = "4.1"
ARTIFACT = f"org.apache.datafusion:comet-spark-spark{LINE}_2.13:1.2.0"


def settings(off_heap="1g"):
    """Those that docs/queries.md lists."""
    return {
        "spark.driver.extraClassPath": class_path([ARTIFACT]),
        "spark.plugins": "org.apache.spark.CometPlugin",
        "spark.shuffle.manager": "org.apache.spark.sql.comet.execution.shuffle.CometShuffleManager",
        "spark.memory.offHeap.enabled": "true",
        "spark.memory.offHeap.size": off_heap,
        "spark.comet.sparkToColumnar.enabled": "true",
        "spark.comet.sparkToColumnar.supportedOperatorList": "OchreScan",
    }
