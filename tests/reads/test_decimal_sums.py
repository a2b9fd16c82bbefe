"""Sums of decimals that Spark adds up as longs, where the log shows that they fit."""

import json

import pytest

from support.checks import needs_spark, rows
from support.sessions import conf
from support.upkeep import VECTORS, Table

PLAIN = {"spark.ochre.fastPath.decimalSums": "false"}
# Ten of these are 7 short of the largest long.
TENTH_OF_A_LONG = 922337203685477580


def is_over_longs(frame):
    return "MakeDecimal" in frame._jdf.queryExecution().optimizedPlan().toString()


def check(spark, query, over_longs):
    with conf(spark, PLAIN):
        plain = spark.sql(query)
        expected = rows(plain)
        assert not is_over_longs(plain)
    frame = spark.sql(query)
    assert repr(rows(frame)) == repr(expected) and frame.dtypes == plain.dtypes
    assert is_over_longs(frame) == over_longs


@pytest.fixture(scope="module")
def sales(spark, tmp_path_factory):
    table = Table(spark, tmp_path_factory.mktemp("sales"))
    columns = """id, CAST(nullif(id * 7919 % 100003 - 50000, -50000) / 100 AS DECIMAL(15, 2)) price,
        CAST(if(id % 4 = 0, NULL, id % 11 / 100) AS DECIMAL(12, 3)) rebate,
        CAST(id / 7 AS DECIMAL(38, 6)) wide, CAST(id DIV 300 AS DECIMAL(14, 1)) p,
        CAST(if(id < 900, 1, 1e30) AS DECIMAL(38, 0)) huge, tinyint(id % 256 - 128) tiny"""
    table.create(f"SELECT {columns} FROM range(0, 1000, 1, 2)", VECTORS, "PARTITIONED BY (p)")
    table.sql("DELETE FROM $t WHERE id % 9 = 0")
    return table.name


@pytest.mark.parametrize("ansi", ["true", "false"])
@pytest.mark.parametrize(
    ("term", "over_longs"),
    [
        ("price", True),
        ("wide + P", True),
        ("price * (1 - rebate) * tiny", True),
        ("-price * id - 0.0005", True),
        ("coalesce(rebate, price, 2)", True),
        ("CASE WHEN id < 70 THEN price WHEN tiny = 0 THEN NULL ELSE wide END", True),
        ("if(id > 5000, price, NULL)", True),
        ("huge", False),
        # Spark rounds each of these.
        ("price / 3", False),
        ("wide * wide", False),
        ("CAST(price AS DECIMAL(14, 1))", False),
    ],
)
def test_sums_and_averages_are_sparks(spark, sales, term, over_longs, ansi):
    totals = f"sum({term}), avg({term}) FILTER (WHERE id > 10), try_sum({term}), count(DISTINCT p)"
    with conf(spark, {"spark.sql.ansi.enabled": ansi}):
        check(spark, f"SELECT id % 4, {totals} FROM {sales} GROUP BY 1", over_longs)


@pytest.mark.parametrize(
    ("query", "over_longs"),
    [
        ("SELECT sum(huge) FROM $t WHERE p < 3", True),
        ("SELECT sum(price), avg(price) FROM $t WHERE id % 9 = 0", True),
        ("SELECT p FROM $t GROUP BY p HAVING sum(price) > (SELECT avg(price) FROM $t)", True),
        ("SELECT id FROM $t a WHERE price > (SELECT avg(price) FROM $t b WHERE a.p = b.p)", True),
        ("SELECT sum(DISTINCT rebate) FROM $t", False),
        # A join can repeat a row any number of times.
        ("SELECT sum(a.price) FROM $t a JOIN $t b ON a.p = b.p", False),
    ],
)
def test_the_shape_of_the_query_decides(spark, sales, query, over_longs):
    check(spark, query.replace("$t", sales), over_longs)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"spark.sql.decimalOperations.allowPrecisionLoss": "false"},
        {"spark.sql.codegen.wholeStage": "false", "spark.sql.codegen.factoryMode": "NO_CODEGEN"},
    ],
)
@needs_spark("4.0", "the widening of decimals")
def test_columns_that_were_widened_renamed_or_added(spark, tmp_path, settings):
    table = Table(spark, tmp_path)
    table.create(
        "SELECT CAST(id * 9999.37 - 400000 AS DECIMAL(9, 2)) a, tinyint(id) i FROM range(100)",
        "delta.enableTypeWidening = true, delta.columnMapping.mode = 'name'",
    )
    table.sql("ALTER TABLE $t ALTER COLUMN a TYPE decimal(24, 6)")
    table.sql("ALTER TABLE $t ALTER COLUMN i TYPE int")
    table.sql("ALTER TABLE $t ADD COLUMN n decimal(12, 2)")
    table.sql("ALTER TABLE $t RENAME COLUMN a TO b")
    table.sql("INSERT INTO $t VALUES (0.01, 100000, 3.25)")
    with conf(spark, settings):
        totals = "sum(b), avg(b), sum(n * i), avg(n * 2), hash(sum(b * 1.5))"
        check(spark, f"SELECT {totals} FROM {table.name}", over_longs=True)


@pytest.mark.parametrize("sign", ["", "-"])
@pytest.mark.parametrize("count", [10, 11])
def test_a_sum_that_may_pass_a_long_stays_a_decimal(spark, tmp_path, sign, count):
    table = Table(spark, tmp_path)
    table.create(f"SELECT CAST({sign}{TENTH_OF_A_LONG} AS DECIMAL(20, 0)) n FROM range({count})")
    check(spark, f"SELECT sum(n), avg(n) FROM {table.name}", over_longs=count == 10)


@pytest.mark.parametrize("ansi", ["true", "false"])
def test_false_bounds_give_no_wrong_sum(spark, tmp_path, ansi):
    written = Table(spark, tmp_path / "written")
    written.create(f"SELECT CAST({TENTH_OF_A_LONG} AS DECIMAL(20, 0)) n FROM range(0, 11, 1, 1)")
    (tmp_path / "written").rename(tmp_path / "false")
    log = tmp_path / "false" / "_delta_log"
    for checksum in [*log.glob("*.crc"), *log.glob(".*.crc")]:
        checksum.unlink()
    for commit in log.glob("*.json"):
        actions = [json.loads(line) for line in commit.read_text().splitlines()]
        for add in (it["add"] for it in actions if "add" in it):
            add["stats"] = add["stats"].replace(str(TENTH_OF_A_LONG), "1")
        commit.write_text("\n".join(map(json.dumps, actions)))
    query = f"SELECT sum(n) FROM delta.`{tmp_path / 'false'}`"
    with conf(spark, {"spark.sql.ansi.enabled": ansi}):
        with pytest.raises(Exception, match="ARITHMETIC_OVERFLOW"):
            spark.sql(query).collect()
        with conf(spark, {"spark.databricks.delta.stats.skipping": "false"}):
            assert rows(spark.sql(query)) == [(11 * TENTH_OF_A_LONG,)]
