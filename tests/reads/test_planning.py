"""What a query's plan lets a scan leave out, and what the log lets the plan leave out."""

import pytest

from support.checks import rows
from support.sessions import conf
from support.tables import files_read, plan_nodes, scan_metrics
from support.upkeep import VECTORS, Table

NO_BROADCAST = {"spark.sql.autoBroadcastJoinThreshold": "-1"}


def without(*paths):
    return {f"spark.ochre.fastPath.{name}": "false" for name in paths}


@pytest.fixture(scope="module")
def tables(spark, tmp_path_factory):
    """`facts` has ten files of 1,000 rows, each a partition. `kinds` has ten of ten."""
    columns = (
        "id, int(id) AS n, nullif(id % 997, 5) AS v, int(id DIV {}) AS p FROM range(0, {}, 1, 1)"
    )
    for name, size in (("facts", 1000), ("kinds", 10)):
        table = Table(spark, tmp_path_factory.mktemp(name))
        table.create(f"SELECT {columns.format(size, 10 * size)}", VECTORS, "PARTITIONED BY (p)")
        if name == "facts":
            table.sql("DELETE FROM $t WHERE id >= 9010 AND id < 9995")
        spark.sql(f"CREATE TEMPORARY VIEW {name} AS SELECT * FROM {table.name}")
    yield
    for name in ("facts", "kinds"):
        spark.catalog.dropTempView(name)


pytestmark = pytest.mark.usefixtures("tables")


@pytest.mark.parametrize(
    ("rest", "most_files"),
    [
        ("ORDER BY id DESC LIMIT 15", 1),
        # Deleted rows do not count.
        ("ORDER BY id DESC LIMIT 16", 2),
        ("ORDER BY n LIMIT 5 OFFSET 998", 2),
        ("WHERE p < 5 ORDER BY id DESC LIMIT 3", 1),
        ("ORDER BY p DESC, id LIMIT 20", 2),
        ("WHERE v = 7 ORDER BY id DESC LIMIT 3", 10),
        ("WHERE id % 2 = 0 ORDER BY id DESC LIMIT 30", 10),
        ("ORDER BY v NULLS FIRST, id LIMIT 12", 10),
        ("ORDER BY v DESC NULLS LAST, id DESC LIMIT 12", 10),
    ],
)
def test_the_first_rows_come_from_the_files_that_can_hold_them(spark, rest, most_files):
    query = f"SELECT * FROM facts {rest}"
    with conf(spark, without("topRows")):
        expected = spark.sql(query).collect()
    assert spark.sql(query).collect() == expected
    assert files_read(spark.sql(query)) <= most_files


def test_a_filtered_search_for_the_first_rows_stops_early(spark):
    query = "SELECT * FROM facts WHERE v < 500 ORDER BY id LIMIT 3"
    with conf(spark, {"spark.sql.files.minPartitionNum": "1"}):
        found = scan_metrics(spark.sql(query), "numOutputRows", "fetchedBytes", "filesSize")
    assert found["numOutputRows"] < 10 and found["fetchedBytes"] < found["filesSize"] / 4


@pytest.mark.parametrize(
    ("where", "files"),
    [
        ("p > (SELECT max(p) FROM kinds WHERE v < 75)", 2),
        ("id < (SELECT max(id) FROM kinds WHERE v < 75)", 1),
        ("n > (SELECT max(id) * 100 FROM kinds WHERE v < 75)", 3),
        ("p = (SELECT max(id) FROM kinds WHERE v < 4)", 1),
        ("id > (SELECT max(id) FROM kinds WHERE v < 0)", 0),
    ],
)
def test_a_subquery_rules_out_files(spark, where, files):
    query = f"SELECT id FROM facts WHERE {where}"
    with conf(spark, without("runtimeFilters")):
        expected = rows(spark.sql(query))
    assert rows(spark.sql(query)) == expected
    assert files_read(spark.sql(query)) == files


@pytest.mark.parametrize(
    "settings", [{}, {**NO_BROADCAST, "spark.ochre.scan.joinKeys.minRows": "0"}]
)
@pytest.mark.parametrize("on", ["f.id = k.id", "f.n = k.id", "f.p = k.id"])
def test_the_keys_of_a_join_rule_out_files_and_rows(spark, on, settings):
    query = f"SELECT f.id, k.p FROM facts f JOIN kinds k ON {on} WHERE k.v IN (2, 77)"
    with conf(spark, without("runtimeFilters")):
        expected = rows(spark.sql(query))
    with conf(spark, {"spark.sql.autoBroadcastJoinThreshold": "5k", **settings}):
        assert rows(spark.sql(query)) == expected
        found = scan_metrics(spark.sql(query), "numFilesRead", "numOutputRows")
    assert found == {"numFilesRead": 1, "numOutputRows": len(expected)}


@pytest.mark.parametrize("kind", ["LEFT", "RIGHT", "FULL", "LEFT SEMI", "LEFT ANTI"])
def test_keys_drop_no_row_that_a_join_keeps(spark, kind):
    for sides in ("facts a {} JOIN {} b", "{1} a {0} JOIN facts b"):
        joined = sides.format(kind, "(SELECT * FROM kinds WHERE id IN (2, 5, 77))")
        query = f"SELECT count(*), sum(a.id) FROM {joined} ON a.v = b.v"
        with conf(spark, without("runtimeFilters")):
            expected = rows(spark.sql(query))
        with conf(spark, {**NO_BROADCAST, "spark.ochre.scan.joinKeys.minRows": "0"}):
            assert rows(spark.sql(query)) == expected


def test_a_narrowed_table_narrows_another_mention_of_itself(spark):
    frame = spark.sql("""SELECT a.id FROM facts a JOIN kinds k ON a.id = k.id WHERE k.v IN (2, 77)
        AND EXISTS (SELECT * FROM facts b WHERE b.v = a.v AND b.id > a.id)""")
    with conf(spark, {**NO_BROADCAST, "spark.ochre.scan.joinKeys.minRows": "0"}):
        scanned = rows_of_scans(frame)
        assert rows(frame) == [(2,), (77,)]
    assert len(scanned) == 3 and max(scanned) < 30


def rows_of_scans(frame):
    scans = [node for node in plan_nodes(frame) if node.nodeName().startswith("OchreScan")]
    return sorted(it.longMetric("numOutputRows").value() for it in scans)


@pytest.mark.parametrize(
    ("total", "narrows"),
    [
        ("sum(v)", True),
        ("avg(v * 1.00000000000)", True),
        # Each of these can depend on the order of the rows.
        ("sum(double(v))", False),
        ("try_sum(v)", False),
        ("sum(CAST(string(v) AS DECIMAL(38, 0)))", False),
    ],
)
def test_the_groups_that_having_keeps_narrow_a_join(spark, total, narrows):
    kept = f"SELECT id FROM kinds GROUP BY id HAVING {total} > 97"
    frame = spark.sql(f"SELECT id FROM facts WHERE id IN ({kept})")
    with conf(spark, {**NO_BROADCAST, "spark.ochre.scan.joinKeys.minRows": "0"}):
        assert (2 in rows_of_scans(frame)) == narrows
        assert rows(frame) == [(98,), (99,)]


def test_keys_pass_through_a_join_to_a_table_that_is_smaller_than_its_neighbour(spark):
    frame = spark.sql("""SELECT c.id FROM facts a JOIN kinds k ON a.id = k.id AND k.v IN (2, 77)
        JOIN (SELECT * FROM facts WHERE p < 5) c ON c.id = a.id""")
    with conf(spark, {**NO_BROADCAST, "spark.ochre.scan.joinKeys.minRows": "0"}):
        assert rows_of_scans(frame) == [2, 2, 2]
        assert rows(frame) == [(2,), (77,)]


@pytest.mark.parametrize(
    ("like", "has_word"),
    [
        ("s LIKE '%b%d%'", True),
        ("s NOT LIKE 'a_c%\U0001f600%'", True),
        ("(s ILIKE '%B_D%') IS NULL", True),
        ("s LIKE '_%_'", False),
        ("s LIKE '%b!%%d%' ESCAPE '!'", False),
        ("s LIKE '_%\ufffd%_'", False),
    ],
)
def test_a_search_for_a_word_keeps_the_rows_that_like_keeps(spark, tmp_path, like, has_word):
    texts = "'abcd', 'ABCD', 'db', 'ab%d', 'abc\U0001f600', '', NULL, string(x'62ff64')"
    table = Table(spark, tmp_path)
    table.create(f"SELECT posexplode(array({texts})) AS (id, s)")
    query = f"SELECT id FROM {table.name} WHERE {like}"
    with conf(spark, without("likeWords")):
        expected = rows(spark.sql(query))
    frame = spark.sql(query)
    assert rows(frame) == expected and expected
    assert ("Contains" in frame._jdf.queryExecution().executedPlan().toString()) == has_word


def shuffles(frame):
    return sum(node.nodeName() == "Exchange" for node in plan_nodes(frame))


@pytest.mark.parametrize("kind", ["INNER", "FULL"])
@pytest.mark.parametrize("on", ["f.p = k.p", "f.p = k.p AND f.v = k.v"])
def test_tables_that_are_partitioned_alike_join_without_a_shuffle(spark, kind, on):
    query = f"""SELECT f.id, k.id FROM (SELECT * FROM facts WHERE p <> 3 AND v < 40) f
        {kind} JOIN (SELECT * FROM kinds WHERE p <> 6) k ON {on}"""
    with conf(spark, NO_BROADCAST):
        with conf(spark, without("partitionJoins")):
            expected = rows(spark.sql(query))
            assert shuffles(spark.sql(query)) == 2
        assert rows(spark.sql(query)) == expected
        assert shuffles(spark.sql(query)) == 0


def test_the_planner_knows_the_size_after_skipping(spark):
    def is_broadcast(where):
        frame = spark.sql(f"SELECT * FROM facts a JOIN facts b ON a.v = b.v WHERE {where}")
        return "BroadcastHashJoin" in frame._jdf.queryExecution().sparkPlan().toString()

    with conf(spark, {"spark.sql.autoBroadcastJoinThreshold": "40k"}):
        assert is_broadcast("b.id < 500") and not is_broadcast("b.id % 20 = 0")
