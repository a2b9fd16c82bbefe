"""Statistics, Bloom filters and the order of rows: what lets a query skip more."""

import json

import duckdb
import pyarrow.parquet
import pytest

from support.checks import raises
from support.sessions import conf
from support.tables import data_files, files_read, read, scan_metrics
from support.upkeep import DELTA, VECTORS, Table

PREFIX = "https://example.com/a/long/path/that/all/keys/share/"
URLS = f"SELECT id, '{PREFIX}' || (1000 + id) AS url FROM range(0, 400, 1, 4)"
# Too many values for a dictionary, and every page spans nearly all of them.
KEYS = """SELECT id, sha1(string(id)) AS key, struct(id * 7919 % 100003 AS n) AS s
    FROM range(0, 60000, 1, 1)"""
ABSENT = "key = '8000000000000000000000000000000000000000'"


def pruned(table, where):
    return scan_metrics(read(table.spark, table.path).where(where), "prunedRows")["prunedRows"]


def filtered_columns(table):
    """Those that have a Bloom filter in the live files, as another reader sees it."""
    files = [str(file) for file in table.live()]
    query = "SELECT DISTINCT path_in_schema FROM parquet_metadata(?) WHERE bloom_filter_offset > 0"
    return sorted(name for (name,) in duckdb.execute(query, [files]).fetchall())


def test_bounds_keep_what_tells_strings_apart(spark, path):
    table = Table(spark, path).create(URLS)
    frame = read(spark, path).where(f"url = '{PREFIX}1250'")
    assert files_read(frame) == 1 and table.ids(f"WHERE url = '{PREFIX}1250'") == [250]


def test_bounds_have_a_cap_and_a_table_may_fix_their_length(spark, tmp_path):
    def lengths(name, query, properties=""):
        adds = Table(spark, tmp_path / name).create(query, properties).live().values()
        return {len(json.loads(add["stats"])["minValues"]["url"]) for add in adds}

    assert lengths("long", "SELECT repeat('k', 5000) || id AS url FROM range(0, 9, 1, 1)") == {256}
    assert lengths("fixed", URLS, "delta.dataSkippingStringPrefixLength = 20") == {20}


def test_analyze_renews_statistics_and_rewrites_nothing(spark, path, peer):
    table = Table(spark, path).create(URLS, f"{VECTORS}, delta.dataSkippingNumIndexedCols = 0")
    table.sql("DELETE FROM $t WHERE id IN (0, 399)")
    table.sql("ALTER TABLE $t UNSET TBLPROPERTIES (delta.dataSkippingNumIndexedCols)")
    files, filters = data_files(path), ["id = 250", f"url = '{PREFIX}1250'"]
    assert [files_read(read(spark, path).where(it)) for it in filters] == [4, 4]
    table.sql("ANALYZE TABLE $t COMPUTE DELTA STATISTICS")
    assert [files_read(read(spark, path).where(it)) for it in filters] == [1, 1]
    assert data_files(path) == files
    assert {add["dataChange"] for add in table.last("add")} == {False}
    summary = f"SELECT count(*), min(id), max(id), count_if({filters[1]}) FROM {table.name}"
    assert [tuple(table.sql(summary)[0])] == peer.sql(summary) == [(398, 1, 398, 1)]
    assert table.rows("min(id), max(id)") == [(1, 398)]


def test_analyze_reads_the_rows_where_a_footer_is_not_exact(spark, path, tmp_path):
    (tmp_path / "table").mkdir()
    for name, values in enumerate([[1.0, float("nan")], [5.0, 6.0], [7.0, None]]):
        columns = pyarrow.table({"id": [2 * name, 2 * name + 1], "x": values})
        pyarrow.parquet.write_table(columns, f"{path}/{name}.parquet", write_statistics=name < 2)
    spark.sql(f"CONVERT TO DELTA parquet.`{path}` NO STATISTICS")
    table = Table(spark, path)
    table.sql("ANALYZE TABLE $t COMPUTE DELTA STATISTICS")
    assert table.ids("WHERE x > 6.5") == [1, 4]
    assert files_read(read(spark, path).where("id = 5")) == 1
    assert files_read(read(spark, path).where("x > 6.5")) == 2


def test_a_bloom_filter_rules_out_files_for_us_and_harms_no_other_engine(spark, path, peer):
    table = Table(spark, path).create(KEYS)
    assert pruned(table, ABSENT) == 0
    table.sql("CREATE BLOOMFILTER INDEX ON TABLE $t FOR COLUMNS (key OPTIONS (fpp = 0.001), s.n)")
    table.sql(f"INSERT OVERWRITE $t {KEYS}")
    assert filtered_columns(table) == ["key", "s, n"]
    assert pruned(table, ABSENT) == 60000
    peer.sql(f"INSERT INTO {table.name} VALUES (-1, 'theirs', struct(1L))")
    for where, expected in (("key IN (sha1('7'), 'theirs')", [-1, 7]), ("s.n = 7919", [1])):
        assert table.ids(f"WHERE {where}") == expected
        assert sorted(peer.sql(f"SELECT id FROM {table.name} WHERE {where}")) == [
            (it,) for it in expected
        ]
    table.sql("DROP BLOOMFILTER INDEX ON TABLE $t FOR COLUMNS (s.n)")
    table.sql("OPTIMIZE $t")
    assert filtered_columns(table) == ["key"]
    with conf(spark, {"spark.ochre.fastPath.nativeWrite": "false"}):
        table.sql(f"INSERT OVERWRITE $t {KEYS}")
    assert filtered_columns(table) == ["key"]
    table.sql("DROP BLOOMFILTER INDEX ON TABLE $t")
    table.sql(f"INSERT OVERWRITE $t {KEYS}")
    assert filtered_columns(table) == []


def test_a_copy_of_a_table_does_not_inherit_its_bloom_filters(spark, tmp_path):
    table = Table(spark, tmp_path / "first").create(URLS)
    table.sql("CREATE BLOOMFILTER INDEX ON $t FOR COLUMNS (url)")
    assert (
        filtered_columns(Table(spark, tmp_path / "copy").create(f"FROM {table.name} SELECT *"))
        == []
    )


@pytest.mark.parametrize(
    ("columns", "condition"),
    [
        ("x", "OCHRE_UNSUPPORTED"),
        ("p", "OCHRE_UNSUPPORTED"),
        ("id OPTIONS (colour = 1)", "OCHRE_UNSUPPORTED"),
        ("id OPTIONS (fpp = 2)", "DELTA_ILLEGAL_OPTION"),
        ("absent", "DELTA_"),
    ],
)
def test_an_index_that_cannot_work_is_refused(spark, path, columns, condition):
    table = Table(spark, path).create(
        "SELECT 1 AS id, 1D AS x, 1 AS p", layout="PARTITIONED BY (p)"
    )
    with raises(condition):
        table.sql(f"CREATE BLOOMFILTER INDEX ON TABLE $t FOR COLUMNS ({columns})")
    assert len(table.operations()) == 1


@pytest.mark.parametrize("memory", ["4m", "256m"])
@pytest.mark.parametrize(
    ("layout", "clause"), [("", "ZORDER BY (a, b)"), ("CLUSTER BY (a, b)", "")]
)
def test_clustering_orders_the_rows_inside_a_file(spark, path, layout, clause, memory):
    count = 400_000
    columns = "id, pmod(hash(id), 10000) AS a, pmod(hash(id, 1), 10000) AS b, sha1(string(id)) AS c"
    table = Table(spark, path).create(
        f"SELECT {columns} FROM range(0, {count}, 1, 2)", layout=layout
    )
    before = table.rows("count(*), sum(hash(*))")
    with conf(
        spark, {"spark.ochre.task.maxBytes": memory, DELTA + "optimize.maxFileSize": 1 << 30}
    ):
        table.sql(f"OPTIMIZE $t {clause}")
    assert table.detail().numFiles == 1 and table.rows("count(*), sum(hash(*))") == before
    assert min(pruned(table, "a = 1234"), pruned(table, "b = 8765")) > count / 2
