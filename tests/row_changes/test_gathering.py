"""A MERGE that shuffles its table brings each file's rows together only if many tasks hold them."""

import pytest

from support.sessions import conf
from support.upkeep import Table

PARTITIONS = "spark.sql.shuffle.partitions"
COALESCES = "spark.sql.adaptive.coalescePartitions.enabled"
TASK_SIZE = "spark.sql.adaptive.advisoryPartitionSizeInBytes"
UPSERT = """MERGE INTO $t t USING (SELECT id, -id n FROM range(0, 1200, 3, 2)) s ON t.id = s.id
    WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"""

pytestmark = pytest.mark.settings(
    {"spark.sql.autoBroadcastJoinThreshold": "-1", "spark.sql.adaptive.enabled": "true"}
)


def plans_of(spark, action):
    """Runs `action`, and returns the physical plans that the SQL tab has of it."""
    store = spark._jsparkSession.sharedState().statusStore()

    def newest(count):
        spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()
        found = store.executionsList(max(store.executionsCount() - count, 0), count)
        return [found.apply(at) for at in range(found.size())]

    (last,) = newest(1)
    action()
    ran = [it for it in newest(10) if it.executionId() > last.executionId()]
    return [it.physicalPlanDescription() for it in ran]


@pytest.mark.parametrize(
    ("settings", "gathers"),
    [
        ({PARTITIONS: "16", COALESCES: "false"}, False),
        ({PARTITIONS: "17", COALESCES: "false"}, True),
        ({PARTITIONS: "17", COALESCES: "true", TASK_SIZE: "64m"}, False),
        ({PARTITIONS: "17", COALESCES: "true", TASK_SIZE: "100b"}, True),
    ],
    ids=["few partitions", "many partitions", "coalesced", "too large to coalesce"],
)
def test_a_second_shuffle_follows_the_tasks_of_the_first(spark, path, settings, gathers):
    table = Table(spark, path).create("SELECT id, id n FROM range(0, 900, 1, 3)")
    with conf(spark, settings):
        plans = plans_of(spark, lambda: table.sql(UPSERT))
    assert any("ENSURE_REQUIREMENTS" in plan for plan in plans)
    assert any("REBALANCE_PARTITIONS_BY_COL" in plan for plan in plans) == gathers
    kept = [(key, key) for key in range(900) if key % 3]
    assert table.rows() == sorted(kept + [(key, -key) for key in range(0, 1200, 3)])
