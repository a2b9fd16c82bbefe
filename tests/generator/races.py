"""A MERGE that another statement overtakes. The outcome is that of the two in a row."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pyspark.sql import functions

from .draws import Step
from .writes import insert_values


def merge_overtaken(draw):
    key = draw.old_id()
    rivals = [f"DELETE FROM t WHERE id = {id}" for id in (key, draw.old_id(), draw.old_id())]
    yield overtaken(draw, key, draw.choice([*rivals, "OPTIMIZE t"]))


def merge_overtaken_by_append(draw):
    """Whatever the table's features, only the rows can show that the two do not conflict."""
    (append,) = insert_values(draw)
    yield overtaken(draw, 1, append.text)


def overtaken(draw, key, rival):
    action = draw.choice(["DELETE", "UPDATE SET id = t.id + 400"])
    merge = f"MERGE INTO t USING late s ON t.id - s.id IN (0, 1) WHEN MATCHED THEN {action}"
    return Step(f"overtake(spark, {merge!r}, {key}, {rival!r})", python=True)


def overtake(spark, merge, key, rival):
    """Runs `rival` while `merge`, which has chosen its version, waits for its source's one key."""
    with tempfile.TemporaryDirectory() as directory, ThreadPoolExecutor(1) as pool:
        waits, goes = Path(directory, "waits"), Path(directory, "goes")

        def held_up(number):
            waits.touch()
            while not goes.exists():
                time.sleep(0.01)
            return number

        late = functions.udf(held_up, "long")("id").alias("id")
        spark.range(key, key + 1, 1, 1).select(late).createOrReplaceTempView("late")
        merging = pool.submit(spark.sql, merge)
        try:
            while not (waits.exists() or merging.done()):
                time.sleep(0.01)
            spark.sql(rival)
        finally:
            goes.touch()
        # docs/moving.md lists that delta-spark leaves it to its user to run the statement again.
        is_peer = "delta-spark" in spark.conf.get("spark.jars.packages", "")
        has_lost = "[DELTA_CONCURRENT" in str(merging.exception())
        return spark.sql(merge) if is_peer and has_lost else merging.result()
