"""Writes whose queries skip Spark's analyzer and optimizer."""

import pytest

from support.checks import raises
from support.sessions import conf
from support.tables import fast_path
from support.upkeep import Table

COLUMNS = "id LONG, text STRING, price DECIMAL(9, 2), at TIMESTAMP, point STRUCT<x: INT>"
# With whether any of its queries is plain enough.
STATEMENTS = {
    "INSERT INTO $t VALUES (1, 'a', 1.5, DATE'2024-03-01', NULL), (2, NULL, 7.0, NULL, NULL)": True,
    "INSERT INTO $t VALUES (0, 'b', 1.005, NULL, struct(4))": False,
    "INSERT INTO $t (text, id) SELECT string(id), int(id) FROM range(3, 6)": True,
    """MERGE INTO $t t USING (
        SELECT * FROM VALUES (2, struct(8 x)), (8, NULL), (9, struct(1 x)) v (id, point)) s
        ON t.id = s.id WHEN MATCHED THEN DELETE
        WHEN NOT MATCHED AND s.id = 8 THEN INSERT (id, text) VALUES (s.id, s.id)
        WHEN NOT MATCHED THEN INSERT (id, text) VALUES (s.id, s.point.x)""": True,
}


def new_table(spark, path, columns=COLUMNS):
    table = Table(spark, path)
    table.sql(f"CREATE TABLE $t ({columns}) USING delta")
    return table


def test_the_rows_are_those_of_full_planning(spark, tmp_path):
    short, full = (new_table(spark, tmp_path / name) for name in ("short", "full"))
    with conf(spark, {"spark.sql.session.timeZone": "Asia/Tokyo"}):
        for statement, is_plain in STATEMENTS.items():
            before = fast_path(spark, "shortPlanning")["taken"]
            with conf(spark, {"spark.ochre.fastPath.shortPlanning": "false"}):
                full.sql(statement)
            assert fast_path(spark, "shortPlanning")["taken"] == before
            short.sql(statement)
            assert (fast_path(spark, "shortPlanning")["taken"] > before) == is_plain, statement
            assert short.rows("*") == full.rows("*")


@pytest.mark.parametrize("is_on", ["true", "false"])
def test_a_value_that_cannot_be_cast_is_refused(spark, tmp_path, is_on):
    table = new_table(spark, tmp_path, "id LONG")
    with conf(spark, {"spark.ochre.fastPath.shortPlanning": is_on}), raises("CAST_INVALID_INPUT"):
        table.sql("INSERT INTO $t VALUES ('one')")
