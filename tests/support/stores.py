"""What the tests of every kind of store do with a table. It works on any session."""

import pytest

from support.checks import rows
from support.sessions import conf
from support.streams import source
from support.tables import ids, read, write

ROUTE = "spark.ochre.storage.route"
BOTH_ROUTES = pytest.mark.parametrize("route", ["native", "hadoop"])


def live_through(spark, path, state):
    """Write, read, stream, MERGE, OPTIMIZE and VACUUM."""
    name = f"delta.`{path}`"
    first = spark.range(0, 20, 1, 2).selectExpr("id", "if(id < 10, '5% a:b', 'c') AS p")
    write(first, path, partition_by=["p"], **{"delta.checkpointInterval": 2})
    spark.sql(f"ALTER TABLE {name} SET TBLPROPERTIES (delta.enableDeletionVectors = true)")
    spark.sql(f"""
        MERGE INTO {name} t USING (SELECT id, 'c' AS p FROM range(15, 25)) s ON t.id = s.id
        WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT *""")
    spark.sql(f"OPTIMIZE {name}")
    with conf(spark, {"spark.databricks.delta.retentionDurationCheck.enabled": "false"}):
        vacuum = f"VACUUM {name} RETAIN 0 HOURS"
        assert spark.sql(f"{vacuum} DRY RUN").count() >= 3
        spark.sql(vacuum)
        assert spark.sql(f"{vacuum} DRY RUN").count() == 0
    sink = source(spark, path).writeStream.format("delta").option("checkpointLocation", str(state))
    sink.trigger(availableNow=True).start(f"{path}-copy").awaitTermination()
    expected = [(id, "5% a:b" if id < 10 else "c") for id in [*range(15), *range(20, 25)]]
    assert rows(read(spark, path)) == rows(read(spark, f"{path}-copy")) == expected


def table_ids(spark, path, options=None):
    return ids(read(spark, path, **(options or {})))


def versions(spark, path):
    return spark.sql(f"DESCRIBE HISTORY delta.`{path}`").count()


def sql(spark, *statements):
    """The rows of the last one."""
    return [rows(spark.sql(statement)) for statement in statements][-1]
