"""What a statement writes and sends to the driver follows the table, and not its tasks."""

import json
import uuid
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from support.checks import raises, rows
from support.logs import actions, add_action, log_file, write_commit
from support.processes import run_script
from support.sessions import IS_SPARK_3, conf
from support.tables import append_ids, changes, create, data_files, read, table_rows, write

UPSERT = "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
ASIDE = "spark.ochre.fastPath.driverPositions"


def shuffled(tasks):
    return {
        "spark.sql.autoBroadcastJoinThreshold": "-1",
        "spark.sql.adaptive.coalescePartitions.enabled": "false",
        "spark.sql.shuffle.partitions": str(tasks),
    }


def stages_of(spark, statement):
    context, group = spark.sparkContext, str(uuid.uuid4())
    context.setJobGroup(group, "measured")
    try:
        spark.sql(statement)
    finally:
        context.setLocalProperty("spark.jobGroup.id", None)
    context._jsc.sc().listenerBus().waitUntilEmpty()
    tracker, store = context.statusTracker(), context._jsc.sc().statusStore()
    jobs = [tracker.getJobInfo(job) for job in tracker.getJobIdsForGroup(group)]
    stages = {id for job in jobs for id in job.stageIds}
    # Once a session has run a thousand stages, Spark forgets a skipped one at once.
    return [store.lastStageAttempt(stage) for stage in stages if tracker.getStageInfo(stage)]


def sent_to_the_driver(spark, statement):
    return sum(stage.resultSize() for stage in stages_of(spark, statement))


@pytest.mark.parametrize("settings", [{}, shuffled(12)], ids=["broadcast", "shuffled"])
@pytest.mark.parametrize("in_place", [False, True])
def test_a_merge_writes_a_file_for_each_partition(spark, path, settings, in_place):
    """One for its new rows, and one for the updated ones unless those stay in their six files."""
    files = 7 if in_place else 2
    name = create(spark, path, "id long, day int, v long", "PARTITIONED BY (day)")
    write(spark.range(0, 3000, 1, 6).selectExpr("id", "int(id % 10) day", "0L v"), path)
    source = "SELECT id, int(id % 10) day, 1L v FROM range(0, 6000, 1, 12)"
    with conf(spark, {**settings, "spark.ochre.fastPath.patchRows": str(in_place)}):
        spark.sql(f"MERGE INTO {name} t USING ({source}) s ON t.id = s.id {UPSERT}")
    days = Counter(add["partitionValues"]["day"] for add in actions(path, "add"))
    assert set(days.values()) == {files}
    assert table_rows(spark, path) == [(id, id % 10, 1) for id in range(6000)]


def test_a_merge_gathers_unless_it_is_told_not_to(spark, path):
    name = create(spark, path, "id long, day int", "PARTITIONED BY (day)")
    source = "SELECT id, int(id % 2) day FROM range(0, 6000, 1, 5)"
    merge = f"MERGE INTO {name} t USING ({source}) s ON false {UPSERT}"
    with conf(spark, {"spark.databricks.delta.merge.repartitionBeforeWrite.enabled": "false"}):
        spark.sql(merge)
    assert len(actions(path, "add")) == 10


def test_rows_are_gathered_by_a_generated_partition_before_they_get_their_identity(spark, path):
    columns = """n long GENERATED ALWAYS AS IDENTITY, s struct<id: long>,
                 p long GENERATED ALWAYS AS (s.id % 3)"""
    name = create(spark, path, columns, "PARTITIONED BY (p)", autoOptimize_optimizeWrite="true")
    spark.sql(f"INSERT INTO {name} (s) SELECT named_struct('id', id) FROM range(0, 600, 1, 6)")
    assert len(actions(path, "add")) == 3
    assert rows(spark.sql(f"SELECT count(DISTINCT n), count_if(p = s.id % 3) FROM {name}")) == [
        (600, 600)
    ]


@pytest.mark.parametrize("vectors", ["true", "false"])
def test_change_files_follow_partitions_and_not_the_files_that_were_touched(spark, path, vectors):
    name = create(
        spark,
        path,
        "id long, p long",
        "PARTITIONED BY (p)",
        enableChangeDataFeed="true",
        enableDeletionVectors=vectors,
    )
    write(spark.range(0, 600, 1, 1).selectExpr("id", "id % 2 p"), path, maxRecordsPerFile=10)
    spark.sql(f"DELETE FROM {name} WHERE id % 20 < 2")
    assert len(actions(path, "remove")) == 60 and len(actions(path, "cdc")) <= 4
    assert changes(spark, path, 2) == [
        (id, id % 2, "delete", 2) for id in range(600) if id % 20 < 2
    ]


def test_a_merge_obeys_the_switch_for_broadcasts(spark, path):
    append_ids(spark, path, 0, 10)
    merge = f"""MERGE INTO delta.`{path}` t USING (SELECT * FROM range(0, 5000, 1, 2)) s
                ON t.id = s.id WHEN MATCHED THEN UPDATE SET *"""
    for threshold, shuffles in [("10m", False), ("-1", True)]:
        with conf(spark, {"spark.sql.autoBroadcastJoinThreshold": threshold}):
            assert any(stage.shuffleWriteBytes() for stage in stages_of(spark, merge)) == shuffles


@pytest.mark.parametrize(
    ("key", "count", "tasks"),
    [("sha2(string(id), 256)", 4096 * 12, 12), ("repeat(md5(string(id)), 1600)", 600, 2)],
    ids=["many tasks", "long keys"],
)
def test_the_driver_gets_no_copy_of_the_keys_and_files_are_still_skipped(
    spark, path, key, count, tasks
):
    write(spark.range(0, 10, 1, 1).selectExpr(f"{key} k", "0 v"), path)
    write(spark.sql("SELECT 'no hexadecimal digits' k, 0 v"), path)
    Path(path, actions(path, "add")[0]["path"]).unlink()
    source = f"SELECT {key} k, 1 v FROM range(0, {count}, 1, {tasks})"
    merge = f"""MERGE INTO delta.`{path}` t USING ({source}) s
                ON t.k = s.k WHEN MATCHED THEN UPDATE SET *"""
    with conf(spark, shuffled(2)):
        assert sent_to_the_driver(spark, merge) < 1_500_000
    assert rows(read(spark, path).where("k < 'g'").select("v")) == [(1,)] * 10


def test_each_files_positions_come_from_one_task(spark, path):
    write(
        spark.range(0, 40_000, 1, 1),
        path,
        maxRecordsPerFile=100,
        **{"delta.enableDeletionVectors": "true"},
    )
    merge = f"""MERGE INTO delta.`{path}` t USING (SELECT * FROM range(0, 40000, 2, 2)) s
                ON t.id = s.id WHEN MATCHED THEN DELETE"""
    with conf(spark, shuffled(50)):
        stages = stages_of(spark, merge)
    sent = sum(
        it.resultSize() for it in stages if it.numTasks() == 50 and not it.shuffleWriteBytes()
    )
    # 50 tasks that each reported on all 400 files would send 2 MB.
    assert 0 < sent < 600_000 and read(spark, path).count() == 20_000


@pytest.mark.parametrize("vectors", ["true", "false"])
def test_positions_that_stay_off_the_driver_give_the_same_table(spark, tmp_path, vectors):
    def outcome(on_driver):
        path = tmp_path / on_driver
        name = create(
            spark,
            path,
            "id long, v long",
            enableChangeDataFeed="true",
            enableDeletionVectors=vectors,
        )
        write(spark.range(0, 900, 1, 3).selectExpr("id", "0L v"), path)
        using = f"MERGE INTO {name} t USING (SELECT id, id v FROM range(500, 1200, 1, 3)) s ON"
        with conf(spark, {ASIDE: on_driver}):
            counts = [
                rows(
                    spark.sql(
                        f"{using} t.id = s.id WHEN MATCHED AND s.v % 2 = 0 THEN DELETE {UPSERT}"
                    )
                ),
                rows(spark.sql(f"{using} t.id = s.id WHEN NOT MATCHED THEN INSERT *")),
            ]
            with raises("DELTA_MULTIPLE_SOURCE_ROW_MATCHING_TARGET_ROW_IN_MERGE"):
                spark.sql(f"{using} t.id = s.id div 2 {UPSERT}")
        return counts, table_rows(spark, path), changes(spark, path), len(list(path.glob("*.bin")))

    assert outcome("false") == outcome("true")


def test_a_task_with_little_memory_writes_whole_files_for_many_partitions(spark, path):
    columns = [
        "id",
        "id % 300 p",
        "array(string(id), null) a",
        "map(id, named_struct('d', decimal(id))) m",
        "string(id) v" if IS_SPARK_3 else "parse_json(string(id)) v",
    ]
    frame = spark.range(0, 150_000, 1, 1).selectExpr(*columns)
    with conf(spark, {"spark.ochre.task.maxBytes": "4m"}):
        write(frame, path, partition_by=["p"])
    assert [pq.read_metadata(file).num_row_groups for file in data_files(path)] == [1] * 300
    digest = "sum(shiftright(xxhash64(id, p, a, map_entries(m), string(v)), 32))"
    assert rows(read(spark, path).selectExpr(digest)) == rows(frame.selectExpr(digest))


OFF_HEAP = """
    import threading, time
    from pyspark.sql.functions import udf
    from support.tables import part_of_environment

    memory, used = part_of_environment(spark, "memoryManager", "memory.MemoryManager"), []
    slowly = udf(lambda id: time.sleep(2 * (id == 150_000)) or id, "long")
    writer = spark.range(0, 200_000, 1, 1).select(slowly("id").alias("id")).write.format("delta")
    writing = threading.Thread(target=writer.save, args=[sys.argv[1]])
    writing.start()
    while writing.is_alive():
        used.append(memory.offHeapExecutionMemoryUsed())
        time.sleep(0.05)
    print(max(used), memory.offHeapExecutionMemoryUsed())
"""


def test_a_task_takes_its_memory_from_sparks_pool_and_gives_it_back(path):
    pool = {
        "spark.memory.offHeap.enabled": "true",
        "spark.memory.offHeap.size": "1g",
        "spark.executor.cores": 2,
    }
    most, left = map(int, run_script(OFF_HEAP, path, conf=pool).split())
    assert most >= 128 << 20 and left == 0


def test_a_data_file_that_nests_without_end_is_an_error(spark, path):
    append_ids(spark, path, 0, 2, 2)
    top, group, leaf = (
        bytes.fromhex(part) for part in ["480172150200", "3502180161150200", "1502250218016100"]
    )
    footer = (
        bytes.fromhex("150219fcd28603") + top + group * 50_000 + leaf + bytes.fromhex("1600190c00")
    )
    Path(path, "deep.parquet").write_bytes(
        b"PAR1" + footer + len(footer).to_bytes(4, "little") + b"PAR1"
    )
    write_commit(path, 1, add_action(path, "deep.parquet"))
    for statement in ["OPTIMIZE delta.`{}`", "SELECT sum(id) FROM delta.`{}`"]:
        with raises("OCHRE_LIMIT_EXCEEDED"):
            spark.sql(statement.format(path)).collect()
    assert spark.range(3).count() == 3


STOP_AND_DIE = """
    import os
    jvm = spark._jvm.ProcessHandle.current().pid()
    spark.range(1).write.format("delta").mode("append").save(sys.argv[1])
    spark.stop()
    os.kill(jvm, 9)
"""


def test_stopping_spark_waits_for_a_checkpoint(spark, path):
    append_ids(spark, path, 0, 1, **{"delta.checkpointInterval": 2})
    add = add_action(path, data_files(path)[0].name, stats=json.dumps({"numRecords": 1}))["add"]
    write_commit(path, 1, *({"add": {**add, "path": f"{n}.parquet"}} for n in range(200_000)))
    run_script(STOP_AND_DIE, path)
    assert log_file(path, 2, "checkpoint.parquet").exists()
