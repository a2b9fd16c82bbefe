"""Batch reads: time travel, freshness, planning and limits."""

import os
import shutil
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from delta.tables import DeltaTable
from pyspark.sql import functions

from support.checks import needs_spark, raises, rows
from support.logs import log_file
from support.processes import run_script
from support.sessions import IS_SPARK_3, SPARK_LINE, conf
from support.tables import (
    append_ids,
    create,
    data_files,
    files_read,
    ids,
    read,
    reopened,
    scan_metrics,
    write,
)


def plan(frame):
    return frame._jdf.queryExecution().executedPlan().toString()


def test_time_travel(spark, path):
    start = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=5)
    for version in range(3):
        append_ids(spark, path, version, version + 1)
        moment = (start + timedelta(hours=version)).timestamp()
        os.utime(log_file(path, version), (moment, moment))
    zone = ZoneInfo(spark.conf.get("spark.sql.session.timeZone"))
    path, between = reopened(path), (start + timedelta(minutes=90)).astimezone(zone)
    assert ids(read(spark, path, versionAsOf=0)) == [0]
    assert ids(read(spark, f"{path}@v1")) == [0, 1]
    for option in [("versionAsOf", 1), ("timestampAsOf", f"{between:%F %T}")]:
        assert ids(spark.read.option(*option).table(f"delta.`{path}`")) == [0, 1]
    assert ids(read(spark, path, timestampAsOf=f"{between:%F %T}")) == [0, 1]
    assert ids(read(spark, f"{path}@{between:%Y%m%d%H%M%S}000")) == [0, 1]
    assert ids(spark.sql(f"SELECT * FROM delta.`{path}` TIMESTAMP AS OF '{start:%F %T}Z'")) == [0]
    for options, condition in [
        ({"versionAsOf": 3}, "DELTA_VERSION_NOT_FOUND"),
        ({"timestampAsOf": "2001-01-01"}, "DELTA_TIMESTAMP_EARLIER_THAN_COMMIT_RETENTION"),
        ({"timestampAsOf": "2101-01-01"}, "DELTA_TIMESTAMP_GREATER_THAN_COMMIT"),
        ({"timestampAsOf": "soon"}, "DELTA_TIMESTAMP_INVALID"),
    ]:
        with raises(condition):
            read(spark, path, **options).collect()


@pytest.mark.parametrize("vectorized", ["true", "false"])
def test_void_columns_are_null_or_hidden(spark, path, vectorized):
    write(spark.sql("SELECT id, NULL v, struct(NULL a, id b) s FROM range(0, 2, 1, 1)"), path)
    with conf(spark, {"spark.sql.parquet.enableVectorizedReader": vectorized}):
        spark.sql(f"DELETE FROM delta.`{path}` WHERE id = 0")
        shown, hidden = [(1, None, (None, 1))], [(1, (1,))]
        assert rows(spark.sql(f"SELECT * FROM delta.`{path}`")) == shown
        assert rows(read(spark, path)) == (hidden if IS_SPARK_3 else shown)
        for drops, expected in [("true", hidden), ("false", shown)]:
            with conf(spark, {"spark.databricks.delta.createDataFrame.dropNullColumns": drops}):
                assert rows(read(spark, path)) == expected
                assert DeltaTable.forPath(spark, path).toDF().count() == 1
                DeltaTable.forPath(spark, path).update(set={"s.b": "s.b"})


def test_a_path_without_a_table(spark, path, tmp_path):
    with raises("PATH_NOT_FOUND"):
        read(spark, path)
    with raises("DELTA_TABLE_NOT_FOUND"):
        read(spark, tmp_path)


def test_a_dataframe_sees_the_latest_version_at_each_action(spark, path):
    append_ids(spark, path, 0, 1)
    frame = read(spark, path)
    cached = read(spark, path).where("id >= 0").cache()
    frame.createOrReplaceTempView("fresh")
    assert (frame.count(), cached.count()) == (1, 1)
    append_ids(spark, path, 1, 3)
    assert (frame.count(), cached.count(), spark.table("fresh").count()) == (3, 3, 3)
    spark.sql(f"DELETE FROM delta.`{path}` WHERE id = 1")
    assert ids(frame) == ids(cached) == [0, 2]
    assert cached.is_cached and "InMemoryTableScan" in plan(cached.select("id"))
    cached.unpersist()
    write(spark.sql("SELECT 'x' AS id"), path, "overwrite", overwriteSchema=True)
    with raises("DELTA_SCHEMA_CHANGE_SINCE_ANALYSIS"):
        ids(frame)


def test_a_table_recreated_at_its_path_is_read_afresh(spark, path, tmp_path):
    for table, start in [(path, 0), (tmp_path / "other", 10)]:
        append_ids(spark, table, start, start + 1)
        append_ids(spark, table, start + 1, start + 2)
    assert ids(read(spark, path)) == [0, 1]
    shutil.rmtree(path)
    shutil.copytree(tmp_path / "other", path)
    assert ids(read(spark, path)) == [10, 11]


@pytest.fixture(scope="module")
def grid(spark, tmp_path_factory):
    """Twelve files: four ranges of 30 ids, in each of three partitions."""
    path = str(tmp_path_factory.mktemp("grid"))
    source = spark.range(0, 120, 1, 4).selectExpr(
        "concat('p', id % 3) AS p", "id", "named_struct('name', format_string('n%03d', id)) AS s"
    )
    write(source, path, partition_by=["p"])
    return path


@pytest.mark.parametrize(
    ("condition", "files", "count"),
    [
        ("id = 45", 3, 1),
        ("id IN (4, 115)", 6, 2),
        ("id < 30 OR id >= 90", 6, 60),
        ("NOT (id >= 30) AND p = 'p1'", 1, 10),
        ("s.name LIKE 'n10%'", 3, 10),
        ("s.name IS NULL", 0, 0),
        ("p RLIKE '[01]$'", 8, 80),
        ("id + 1 = 46", 12, 1),
    ],
)
def test_filters_skip_files(spark, grid, condition, files, count):
    found = read(spark, grid).where(condition)
    expected = {"numFilesRead": files, "numFilesSkipped": 12 - files}
    assert scan_metrics(found, *expected) == expected
    assert found.count() == count


def test_the_scan_is_columnar_and_reads_only_what_is_asked(spark, grid):
    text = plan(read(spark, grid).where("id > 3").select("id"))
    assert "ColumnarToRow" in text and "ReadSchema: struct<id:bigint>" in text


def test_file_metadata(spark, grid):
    found = read(spark, grid).where("id = 45")
    name, metadata = found.select(functions.input_file_name(), "_metadata").first()
    (file,) = [file for file in data_files(grid) if name.endswith(str(file))]
    assert (metadata.file_name, metadata.file_size) == (file.name, file.stat().st_size)
    assert metadata.file_path.endswith(str(file))
    assert ids(read(spark, f"{grid}/p=p1")) == list(range(1, 120, 3))


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("count(*) FROM {}", [(120,)]),
        ("count(*) FROM {} WHERE p = 'none'", [(0,)]),
        ("min(id), max(id), max(p) FROM {} WHERE p < 'p2'", [(0, 118, "p1")]),
        ("p, count(*) FROM {} GROUP BY p", [("p0", 40), ("p1", 40), ("p2", 40)]),
    ],
)
def test_aggregates_are_answered_from_the_log(spark, grid, query, expected):
    result = spark.sql("SELECT " + query.format(f"delta.`{grid}`"))
    assert rows(result) == expected
    assert "OchreScan" not in plan(result)


def test_deleted_rows_count_for_no_aggregate(spark, path):
    append_ids(spark, path, 0, 10, **{"delta.enableDeletionVectors": "true"})
    spark.sql(f"DELETE FROM delta.`{path}` WHERE id IN (0, 9)")
    assert rows(read(spark, path).selectExpr("count(*)", "min(id)", "max(id)")) == [(8, 1, 8)]
    assert "ColumnarToRow" in plan(read(spark, path))


def test_a_limit_reads_few_files(spark, grid):
    limited = read(spark, grid).limit(15)
    assert (files_read(limited), limited.count()) == (2, 15)


def test_the_optimizer_is_told_the_size(spark, grid):
    # Without this setting, Spark 4.3 asks a scan only for its bytes.
    with conf(spark, {"spark.sql.cbo.planStats.enabled": "true"} if SPARK_LINE == "4.3" else {}):
        (plan,) = spark.sql(f"EXPLAIN COST SELECT * FROM delta.`{grid}` WHERE p = 'p0'").first()
    (scan,) = [line for line in plan.splitlines() if "RelationV2" in line]
    assert "rowCount=40)" in scan


@pytest.mark.parametrize(("key", "value", "files"), [("p", "'p1'", 4), ("id", "45L", 3)])
def test_a_join_prunes_at_run_time(spark, grid, path, key, value, files):
    write(spark.sql(f"SELECT {value} AS {key}, 'x' AS tag"), path)
    joined = read(spark, grid).join(read(spark, path).where("tag = 'x'").hint("broadcast"), key)
    assert files_read(joined) == files


@needs_spark("4.0", "collations")
def test_a_collation_rules_nothing_out(spark, path):
    create(spark, path, "id INT, name STRING, p STRING", "PARTITIONED BY (p)")
    spark.sql(f"INSERT INTO delta.`{path}` VALUES (1, 'ABC', 'X')")
    condition = "name = 'abc' COLLATE UTF8_LCASE AND p = 'x' COLLATE UTF8_LCASE"
    assert ids(read(spark, path).where(condition)) == [1]


def test_positions_of_deleted_rows_survive_splits_and_filters(spark, path):
    source = spark.range(0, 2_200_000, 1, 1)
    write(source, path, **{"delta.enableDeletionVectors": "true"})
    with conf(spark, {"spark.sql.files.maxPartitionBytes": "2m"}):
        spark.sql(f"DELETE FROM delta.`{path}` WHERE id > 2199990 AND id % 2 = 1")
        expected = [2199989, *range(2199990, 2200000, 2)]
        assert ids(read(spark, path).where("id >= 2199989")) == expected
        assert read(spark, path).where("id != _metadata.row_index").count() == 0


def test_a_list_of_100000_values(spark, grid):
    values = ", ".join(str(value) for value in range(117, 100_117))
    assert ids(read(spark, grid).where(f"id IN ({values})")) == [117, 118, 119]


def test_a_very_deep_predicate(spark, grid):
    condition = functions.col("id") == 7
    for level in range(150):
        bound = functions.col("id") + 0 if level % 7 == 0 else functions.col("id")
        condition = condition & (bound < 200 + level) if level % 2 else condition | (bound < -level)
    assert ids(read(spark, grid).where(condition)) == [7]


def test_schema_depth_has_a_limit(spark, path):
    nested = functions.lit(1)
    for _ in range(120):
        nested = functions.struct(nested.alias("a"))
    with raises("OCHRE_LIMIT_EXCEEDED"):
        write(spark.range(1).select(nested.alias("a")), path)


@pytest.mark.slow
def test_a_table_of_5000_columns(spark, path):
    write(spark.range(3).selectExpr(*(f"id + {at} AS c{at}" for at in range(5000))), path)
    spark.sql(f"DELETE FROM delta.`{path}` WHERE c4999 = 5000")
    assert rows(read(spark, path)) == [tuple(range(start, start + 5000)) for start in (0, 2)]


def test_paths_need_no_settings_and_the_process_ends_by_itself(path):
    script = """
        path = sys.argv[1]
        for start in range(11):
            spark.range(start, start + 1).write.format("delta").mode("append").save(path)
        source = spark.readStream.format("delta").load(path)
        sink = source.writeStream.format("delta").option("checkpointLocation", path + "-state")
        sink.trigger(availableNow=True).start(path + "-copy").awaitTermination()
        print(spark.read.format("delta").option("versionAsOf", 0).load(path + "-copy").count())
    """
    unset = {"spark.sql.extensions": None, "spark.sql.catalog.spark_catalog": None}
    assert run_script(script, path, conf=unset).split() == ["11"]
    assert log_file(path, 10, "checkpoint.parquet").exists()
