"""Updates that leave rows in their file, and copies that take unchanged columns as bytes."""

import json
import shutil

import duckdb
import pytest
from pyarrow import parquet

from support.checks import raises, rows
from support.sessions import PROFILE, conf
from support.tables import changes, fast_path
from support.upkeep import VECTORS, Table

PLAIN = {f"spark.ochre.fastPath.{name}": "false" for name in ("patchRows", "copyChunks")}
ROWS = """SELECT id, int(id % 2) p, id * 2 n, string(id * 7) text, id / 4D ratio,
    timestamp_seconds(id * 86400) at, if(id % 5 = 0, NULL, array(id, NULL)) list,
    if(id % 6 = 0, NULL, named_struct('a', id, 'tags', map('k', string(id)))) nested
    FROM range(0, 300, 1, 1)"""
UPSERT = """MERGE INTO $t t USING (SELECT id, {} p, n + 1 n, text, ratio, at, list, nested
    FROM ({}) WHERE id % 10 < 3) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET *"""
STATEMENTS = {
    "one column": "UPDATE $t SET n = n + 1",
    "a field": "UPDATE $t SET nested.a = NULL WHERE id % 50 = 1",
    "an upsert": UPSERT.format("p", ROWS),
    "some rows move": UPSERT.format("if(id < 100, 7, p)", ROWS),
    "some rows go": """MERGE INTO $t t USING (SELECT * FROM range(0, 300, 9)) s ON t.id = s.id
        WHEN MATCHED AND t.id = 99 THEN DELETE WHEN MATCHED AND t.id < 99 THEN UPDATE SET n = 0
        WHEN MATCHED THEN UPDATE SET text = 'late'""",
}
TRACKED = "delta.enableRowTracking = true, delta.enableChangeDataFeed = true"
COPIES = pytest.mark.skipif(PROFILE != "default", reason="the profile has Spark write the files")


def chunks(file):
    """The bytes of each leaf in the file's first row group."""
    content, group = file.read_bytes(), parquet.read_metadata(file).row_group(0)
    columns = [group.column(at) for at in range(group.num_columns)]
    starts = [it.dictionary_page_offset or it.data_page_offset for it in columns]
    return {
        it.path_in_schema: content[start : start + it.total_compressed_size]
        for it, start in zip(columns, starts, strict=True)
    }


def statistics(table):
    return [json.loads(add["stats"]) for add in table.live().values()]


@COPIES
@pytest.mark.parametrize(
    "properties", ["", f"{TRACKED}, delta.columnMapping.mode = 'id'", f"{TRACKED}, {VECTORS}"]
)
def test_the_outcome_is_that_of_whole_new_rows(spark, tmp_path, properties):
    table = Table(spark, tmp_path / "fast").create(ROWS, properties, "PARTITIONED BY (p)")
    plain = Table(spark, shutil.copytree(table.path, tmp_path / "plain"))
    columns = "*, _metadata.row_id, _metadata.row_commit_version" if properties else "*"
    before = fast_path(spark, "patchRows")["taken"]
    for name, statement in STATEMENTS.items():
        with conf(spark, PLAIN):
            counts = plain.sql(statement)
        assert table.sql(statement) == counts, name
        assert table.rows(columns) == plain.rows(columns), name
    if properties:
        assert changes(spark, table.path, 1) == changes(spark, plain.path, 1)
    assert fast_path(spark, "patchRows")["taken"] - before == (3 if VECTORS in properties else 5)


@COPIES
@pytest.mark.parametrize("statement", ["one column", "an upsert"])
def test_a_file_of_delta_spark_keeps_its_order_and_its_unchanged_columns(
    spark, peer, tmp_path, statement
):
    table = Table(spark, tmp_path / "fast")
    peer.sql(f"CREATE TABLE {table.name} USING delta AS {ROWS}")
    (old,) = table.live()
    table.sql(STATEMENTS[statement])
    (new,) = table.live()
    same = {leaf for leaf, content in chunks(new).items() if content == chunks(old)[leaf]}
    assert {"id", "p", "text"} <= same and not {"n", "at"} & same
    assert parquet.read_table(new, columns=["id"])["id"].to_pylist() == list(range(300))

    fresh = Table(spark, tmp_path / "fresh").create(f"SELECT * FROM {table.name}")
    assert statistics(table) == statistics(fresh)
    wanted = (
        "SELECT id, n, text, unix_micros(at), to_json(nested) FROM {} WHERE text > '9' OR n = 5"
    )
    assert sorted(map(tuple, peer.sql(wanted.format(table.name)))) == rows(
        spark.sql(wanted.format(fresh.name))
    )


@COPIES
def test_bloom_filters_are_copied_or_made(spark, tmp_path):
    table = Table(spark, tmp_path).create(ROWS)
    table.sql("CREATE BLOOMFILTER INDEX ON TABLE $t FOR COLUMNS (text)")
    for _ in range(2):
        table.sql("UPDATE $t SET n = n + 1")
        (file,) = table.live()
        probe = f"SELECT bloom_filter_excludes FROM parquet_bloom_probe('{file}', 'text', '{{}}')"
        assert [duckdb.sql(probe.format(text)).fetchall() for text in ("14", "15")] == [
            [(False,)],
            [(True,)],
        ]


@pytest.mark.parametrize(
    "settings",
    [{"spark.sql.parquet.compression.codec": "zstd"}, {"parquet.page.row.count.limit": "7"}],
)
def test_nothing_is_copied_that_the_session_wants_otherwise(spark, tmp_path, settings):
    table = Table(spark, tmp_path).create(ROWS)
    (old,) = table.live()
    with conf(spark, settings):
        table.sql("UPDATE $t SET n = n + 1")
    (new,) = table.live()
    assert chunks(new)["text"] != chunks(old)["text"]


def test_constraints_see_the_columns_that_are_not_assigned(spark, tmp_path):
    table = Table(spark, tmp_path).create(ROWS)
    table.sql("ALTER TABLE $t ADD CONSTRAINT above CHECK (n >= id)")
    with raises("DELTA_VIOLATE_CONSTRAINT_WITH_VALUES"):
        table.sql("UPDATE $t SET n = 100")


@COPIES
def test_clustering_lasts_until_a_clustering_column_changes(spark, tmp_path):
    table = Table(spark, tmp_path).create(ROWS, layout="CLUSTER BY (id)")
    table.sql("OPTIMIZE $t")
    for statement, rewritten in [
        (STATEMENTS["an upsert"], 0),
        ("DELETE FROM $t WHERE id = 5", 0),
        ("UPDATE $t SET id = -id WHERE id < 9", 1),
    ]:
        table.sql(statement)
        assert table.sql("OPTIMIZE $t")[0].metrics.numFilesRemoved == rewritten


def test_a_small_merge_runs_one_job_for_its_source_and_one_for_its_search(spark, tmp_path):
    table, context = Table(spark, tmp_path).create(ROWS), spark.sparkContext
    context.setJobGroup(str(tmp_path), "")
    try:
        table.sql(STATEMENTS["an upsert"] + " WHEN NOT MATCHED THEN INSERT *")
    finally:
        context.setLocalProperty("spark.jobGroup.id", None)
    context._jsc.sc().listenerBus().waitUntilEmpty()
    assert len(context.statusTracker().getJobIdsForGroup(str(tmp_path))) == 2


@COPIES
def test_many_new_values_wait_in_the_store_and_leave_nothing(spark, tmp_path):
    table = Table(spark, tmp_path).create("SELECT id, '' text, -id n FROM range(0, 200000, 1, 2)")
    # The inserts are worked out while the patches wait.
    spark.udf.register("count_patches", lambda _: len(list(tmp_path.glob("patch_*"))), "long")
    # A shuffle hands the rows over out of order, and little memory cuts them into several runs.
    settings = {"spark.sql.autoBroadcastJoinThreshold": "-1", "spark.ochre.task.maxBytes": "4m"}
    with conf(spark, settings):
        table.sql("""MERGE INTO $t t USING (SELECT * FROM range(-2, 200000, 2)) s
            ON string(t.id) = string(s.id)
            WHEN MATCHED THEN UPDATE SET text = sha1(string(s.id))
            WHEN NOT MATCHED THEN INSERT (id, n) VALUES (s.id, count_patches(s.id))""")
    wrong = "WHERE id >= 0 AND (n != -id OR text != if(id % 2 = 0, sha1(string(id)), ''))"
    assert table.rows("count(*)") == [(200001,)] and table.rows("id", wrong) == []
    assert table.rows("n > 0", "WHERE id < 0") == [(True,)]
    assert {file.suffix for file in table.on_disk()} == {".parquet"}
