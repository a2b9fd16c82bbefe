"""OPTIMIZE, auto-compaction, optimized writes and REORG."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pyarrow.parquet as pq
import pytest
from delta.tables import DeltaTable

from support.checks import raises
from support.logs import edit_commit
from support.peer import Peer
from support.sessions import OCHRE, conf
from support.tables import reopened
from support.upkeep import DELTA, VECTORS, Table, await_background, job_descriptions

SCATTERED = """SELECT id, abs(hash(id, 1)) % 10000 x,
    cast(abs(hash(id, 2)) % 9000 + 1000 AS string) y
               FROM range(0, 40000, 1, 4)"""


@pytest.fixture
def table(spark, path):
    return Table(spark, path)


def sized_for(table, files):
    size = sum(add["size"] for add in table.live().values())
    return conf(table.spark, {DELTA + "optimize.maxFileSize": size // files})


def files_that_may_hold(table, column, value):
    stats = [json.loads(add["stats"]) for add in table.live().values()]
    return sum(file["minValues"][column] <= value <= file["maxValues"][column] for file in stats)


def test_compaction_merges_files_of_other_schemas_and_drops_deleted_rows(table):
    properties = f"{VECTORS}, delta.enableTypeWidening = true, delta.columnMapping.mode = 'name'"
    table.create("SELECT smallint(id), named_struct('a', id) s FROM range(0, 20, 1, 2)", properties)
    table.sql("ALTER TABLE $t ADD COLUMNS (s.b string, tags array<string>)")
    table.sql("ALTER TABLE $t ALTER COLUMN id TYPE int")
    table.sql("INSERT INTO $t VALUES (50000, named_struct('a', 1, 'b', 'x'), array('t'))")
    table.sql("DELETE FROM $t WHERE id IN (3, 4)")
    before = table.rows()

    metrics = table.sql("OPTIMIZE $t")[0].metrics

    assert (metrics.numFilesRemoved, metrics.numFilesAdded) == (3, 1)
    assert tuple(metrics.deletionVectorStats) == (1, 2)
    assert table.rows() == before
    assert not any(action["dataChange"] for action in table.last("add") + table.last("remove"))
    assert table.sql("OPTIMIZE $t")[0].metrics.numFilesAdded == 0
    assert table.operations().count("OPTIMIZE") == 1


def test_where_chooses_partitions(spark, table):
    table.create("SELECT id, id % 4 p FROM range(0, 40, 1, 2)", layout="PARTITIONED BY (p)")
    assert table.sql("OPTIMIZE $t WHERE p + 1 BETWEEN 1 AND 2")[0].metrics.partitionsOptimized == 2
    assert table.sql("OPTIMIZE $t WHERE false")[0].metrics.partitionsOptimized == 0
    never = "date_add(date('today'), int(p) + 9) < current_date() OR current_user() = string(p)"
    assert table.sql(f"OPTIMIZE $t WHERE {never}")[0].metrics.partitionsOptimized == 0
    DeltaTable.forPath(spark, table.path).optimize().where("P = 3").executeCompaction()
    partitions = sorted(add["partitionValues"]["p"] for add in table.live().values())
    assert partitions == ["0", "1", "2", "2", "3"]
    assert table.ids() == list(range(40))

    for clause, condition in [
        ("WHERE id = 1", "DELTA_NON_PARTITION_COLUMN_REFERENCE"),
        ("WHERE p IN (SELECT 1)", "DELTA_UNSUPPORTED_SUBQUERY"),
        ("ZORDER BY p", "DELTA_ZORDERING_ON_PARTITION_COLUMN"),
        ("ZORDER BY nope", "DELTA_ZORDERING_COLUMN_DOES_NOT_EXIST"),
        ("FULL", "DELTA_OPTIMIZE_FULL_NOT_SUPPORTED"),
    ]:
        with raises(condition):
            table.sql(f"OPTIMIZE $t {clause}")


def test_large_work_runs_as_described_spark_jobs(spark, table):
    table.create("SELECT id, sha2(string(id), 256) text FROM range(0, 100000, 1, 4)")
    before = table.rows("count(*), bit_xor(hash(id, text))")
    jobs = job_descriptions(spark, lambda: table.sql("OPTIMIZE $t"))
    assert jobs == [f"OPTIMIZE: rewriting files (file:{table.path})"]
    with sized_for(table, 5):
        jobs = job_descriptions(spark, lambda: table.sql("OPTIMIZE $t ZORDER BY (id, text)"))
    assert jobs == [f"OPTIMIZE: clustering rows (file:{table.path})"]
    assert len(table.live()) == 5
    assert table.rows("count(*), bit_xor(hash(id, text))") == before

    next(iter(table.live())).unlink()
    table.sql("INSERT INTO $t SELECT id, sha2(string(id), 256) FROM range(1)")
    with raises("DELTA_FILE_NOT_FOUND"):
        table.sql("OPTIMIZE $t")
    assert table.operations()[-1] == "WRITE"


def test_target_file_size(table):
    table.create("SELECT id FROM range(0, 8000, 1, 8)")
    largest = max(add["size"] for add in table.live().values())
    table.sql(f"ALTER TABLE $t SET TBLPROPERTIES (delta.targetFileSize = {2 * largest})")
    assert table.sql("OPTIMIZE $t")[0].metrics.numFilesAdded == 4


def test_z_order_prunes_on_each_of_its_columns(spark, table):
    before = table.create(SCATTERED).rows()
    with sized_for(table, 16):
        DeltaTable.forPath(spark, table.path).optimize().executeZOrderBy("x", "y")
    assert len(table.live()) == 16
    assert table.rows() == before
    for x, y in [(17, "1500"), (4000, "4321"), (9000, "8000")]:
        assert files_that_may_hold(table, "x", x) <= 4
        assert files_that_may_hold(table, "y", y) <= 4


def test_clustering_is_incremental_until_it_is_full(table):
    def cubes():
        return {add["tags"]["ZCUBE_ID"] for add in table.live().values()}

    table.create(SCATTERED, layout="CLUSTER BY (x)")
    with sized_for(table, 8):
        table.sql("OPTIMIZE $t")
        assert files_that_may_hold(table, "x", 3000) == 1
        assert table.sql("OPTIMIZE $t")[0].metrics.numFilesRemoved == 0

        first = cubes()
        table.sql("ALTER TABLE $t CLUSTER BY (y)")
        table.sql("INSERT INTO $t VALUES (-1, 1, '1')")
        assert table.sql("OPTIMIZE $t")[0].metrics.numFilesRemoved == 1
        assert first < cubes()

        table.sql("OPTIMIZE $t FULL")
    assert len(cubes() - first) == len(cubes()) == 1
    assert files_that_may_hold(table, "y", "3000") == 1
    assert {add["clusteringProvider"] for add in table.live().values()} == {"liquid"}
    assert table.ids() == list(range(-1, 40000))
    with raises("DELTA_CLUSTERING_WITH_ZORDER_BY"):
        table.sql("OPTIMIZE $t ZORDER BY x")


def test_the_clustering_feature_alone_does_not_rule_out_z_order(spark, table):
    def without_domain(action):
        action.get("domainMetadata", {}).update(domain="another")

    table.create("SELECT id FROM range(0, 6, 1, 2)", layout="CLUSTER BY (id)")
    edit_commit(table.path, 0, without_domain)
    table = Table(spark, reopened(table.path))
    assert table.sql("OPTIMIZE $t ZORDER BY id")[0].metrics.numFilesRemoved == 2
    assert table.ids() == list(range(6))


def test_rewrites_keep_row_ids_and_add_nothing_to_the_change_feed(spark, table):
    properties = f"{VECTORS}, delta.enableRowTracking = true, delta.enableChangeDataFeed = true"
    table.create("SELECT id FROM range(0, 3000, 1, 3)", properties)
    table.sql("DELETE FROM $t WHERE id % 7 = 0")
    tracked = "id, _metadata.row_id, _metadata.row_commit_version"
    before = table.rows(tracked)
    with sized_for(table, 4):
        for statement in ["REORG TABLE $t APPLY (PURGE)", "OPTIMIZE $t ZORDER BY id"]:
            table.sql(statement)
            assert table.rows(tracked) == before
    assert table.sql("OPTIMIZE $t")[0].metrics.numFilesAdded == 1
    assert table.rows(tracked) == before
    assert table.sql(f"SELECT * FROM table_changes_by_path('{table.path}', 2)") == []


def test_auto_compaction_takes_the_written_partitions_that_have_many_files(spark, table):
    table.create("SELECT id, 0 p FROM range(0, 4, 1, 4)", layout="PARTITIONED BY (p)")
    table.sql("ALTER TABLE $t SET TBLPROPERTIES (delta.autoOptimize.autoCompact = true)")
    with conf(spark, {DELTA + "autoCompact.minNumFiles": 3}):
        for value in range(4, 7):
            table.sql(f"INSERT INTO $t VALUES ({value}, 1)")
    await_background(spark)
    assert table.operations()[2:] == ["WRITE", "WRITE", "WRITE", "OPTIMIZE"]
    assert table.last("commitInfo")[0]["operationParameters"]["auto"] is True
    assert len(table.live()) == 5
    assert table.ids() == list(range(7))


AUTOMATIC = "delta.autoOptimize.autoCompact = true"


def test_auto_compaction_folds_in_a_large_vector(spark, table):
    table.create("SELECT id FROM range(0, 100, 1, 1)", f"{AUTOMATIC}, {VECTORS}")
    with conf(spark, {"spark.ochre.autoCompact.background": "false"}):
        for end, has_vector in [(20, True), (30, False)]:
            table.sql(f"DELETE FROM $t WHERE id < {end}")
            assert ["deletionVector" in add for add in table.live().values()] == [has_vector]
    assert table.ids() == list(range(30, 100))


def test_auto_compaction_makes_no_statement_fail_or_run_again(spark, table):
    table.create("SELECT 0L id", AUTOMATIC)
    settings = {DELTA + "autoCompact.minNumFiles": 2, "spark.ochre.conflicts.maxReruns": 0}
    with conf(spark, settings):
        for number in range(1, 13):
            table.sql(f"INSERT INTO $t VALUES ({number})")
            table.sql("UPDATE $t SET id = id + 100")
    await_background(spark)
    assert table.ids() == sorted(id + 100 * min(12, 13 - id) for id in range(13))
    assert len(table.live()) == 1


def write_large_files_and_stop(spark, path):
    spark.conf.set(DELTA + "autoCompact.minNumFiles", 2)
    query = "SELECT id, sha1(string(id)) text FROM range(0, 400000, 1, 4)"
    Table(spark, path).create("SELECT 0L id, '' text", AUTOMATIC).sql(f"INSERT INTO $t {query}")
    spark.stop()


def test_stopping_spark_waits_for_auto_compaction(table):
    with closing(Peer(OCHRE)) as process:
        process.run(write_large_files_and_stop, table.path)
        assert table.operations()[-1] == "OPTIMIZE"
    assert table.rows("count(*)") == [(400001,)]


def test_clustering_rewrites_only_what_the_new_rows_overlap(table):
    table.create(SCATTERED, layout="CLUSTER BY (id)")
    with sized_for(table, 8):
        table.sql("OPTIMIZE $t")
        for new_id, rewritten in [(20, 2), (90000, 1)]:
            table.sql(f"INSERT INTO $t VALUES ({new_id}, 1, '1')")
            assert table.sql("OPTIMIZE $t")[0].metrics.numFilesRemoved == rewritten
            assert table.sql("OPTIMIZE $t")[0].metrics.numFilesRemoved == 0


def test_an_optimized_write_makes_one_file_a_partition_up_to_the_target_size(table):
    query = "SELECT id, id % 3 p FROM range(0, 300000, 1, 8)"
    table.create(query, "delta.autoOptimize.optimizeWrite = true", "PARTITIONED BY (p)")
    assert len(table.live()) == 3
    size = max(add["size"] for add in table.live().values()) // 2
    table.sql(f"ALTER TABLE $t SET TBLPROPERTIES (delta.targetFileSize = {size})")
    table.sql(f"INSERT OVERWRITE $t {query}")
    assert len(table.live()) >= 6


def test_purge_rewrites_only_files_with_deleted_rows_or_dropped_columns(table):
    query = "SELECT id, array(named_struct('a', id, 'secret', 'x')) s FROM range(0, 4, 1, 1)"
    table.create(query, f"{VECTORS}, delta.columnMapping.mode = 'id'")
    table.sql("ALTER TABLE $t DROP COLUMN s.element.secret")
    table.sql("INSERT INTO $t SELECT id, null FROM range(4, 12, 1, 2)")
    table.sql("DELETE FROM $t WHERE id = 5")
    before = table.rows()
    assert table.sql("REORG TABLE $t APPLY (PURGE)")[0].metrics.numFilesRemoved == 2
    assert table.rows() == before
    footers = [pq.read_metadata(file) for file in table.live()]
    assert sorted((file.num_rows, file.num_columns) for file in footers) == [(4, 2), (7, 2)]
    assert table.sql("REORG TABLE $t APPLY (PURGE)")[0].metrics.numFilesRemoved == 0


def test_optimize_and_deletes_at_once_all_succeed(table):
    table.create("SELECT id FROM range(0, 100, 1, 10)")

    def delete():
        for value in range(8):
            table.sql(f"DELETE FROM $t WHERE id = {value}")

    with ThreadPoolExecutor(1) as pool:
        deleting = pool.submit(delete)
        for _ in range(8):
            table.sql("OPTIMIZE $t ZORDER BY id")
        deleting.result()
    assert table.ids() == list(range(8, 100))
