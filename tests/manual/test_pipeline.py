"""The bronze, silver and gold example delivers each event once, however its driver dies."""

import random
import runpy
import signal
import time

import pytest

from support.checks import rows
from support.launch import EXAMPLES
from support.processes import kill, start_script

PIPELINE = str(EXAMPLES / "pipeline.py")
pipeline = runpy.run_path(PIPELINE)

# Files whose appearance marks a step of a stage's batch.
STEPS = {
    "planned": "checkpoints/{}/offsets/[0-9]*",
    "written": "{}/_delta_log/[0-9]*.json",
    "acknowledged": "checkpoints/{}/commits/[0-9]*",
}


def check_against_a_batch_recomputation(spark, root):
    def table(name):
        return spark.read.format("delta").load(str(root / name))

    events = spark.read.schema(pipeline["EVENT"]).json(str(root / "landing"))
    latest = events.groupBy("order_id").agg({"sequence": "max"}).toDF("order_id", "sequence")
    orders = events.join(latest, ["order_id", "sequence"])
    totals = spark.sql(
        "SELECT customer, count(*), sum(cents) FROM {o} WHERE status != 'cancelled' GROUP BY 1",
        o=orders,
    )
    assert rows(table("bronze")) == rows(events)
    assert rows(table("silver")) == rows(orders)
    assert rows(table("gold")) == rows(totals) != []


def test_pipeline_catches_up_on_each_run(spark, tmp_path):
    for seed in range(2):
        pipeline["land_sample_events"](tmp_path, files=2, seed=seed)
        pipeline["catch_up"](spark, tmp_path)
        check_against_a_batch_recomputation(spark, tmp_path)


def run_until_killed(root, stage, step, times):
    """Kills the driver the moment a stage has taken a step so many more times."""

    def count():
        return len(list(root.glob(STEPS[step].format(stage))))

    target, log = count() + times, root / "driver.log"
    code = f"import runpy; runpy.run_path({PIPELINE!r}, run_name='__main__')"
    with log.open("w") as output:
        driver = start_script(code, root, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 600
        while count() < target and driver.poll() is None and time.monotonic() < deadline:
            time.sleep(0.002)
    finally:
        kill(driver)
    assert count() >= target and driver.returncode == -signal.SIGKILL, log.read_text()


@pytest.mark.parametrize(
    "seed, kills", [(0, 2), *(pytest.param(seed, 5, marks=pytest.mark.slow) for seed in (1, 2))]
)
def test_pipeline_survives_its_driver_being_killed(spark, tmp_path, seed, kills):
    chance = random.Random(seed)
    # The point at which a batch would be counted twice comes first; the seed picks the others.
    points = [("gold", "written")] + [
        (chance.choice(["bronze", "silver", "gold"]), chance.choice(list(STEPS)))
        for _ in range(kills - 1)
    ]
    for stage, step in points:
        pipeline["land_sample_events"](tmp_path, files=4, seed=chance.random())
        run_until_killed(tmp_path, stage, step, times=chance.randint(2, 3))
    pipeline["catch_up"](spark, tmp_path)
    check_against_a_batch_recomputation(spark, tmp_path)
