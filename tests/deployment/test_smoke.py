"""A short pass over each part of the shim, which CI runs on every line of Spark."""

import pytest

from support.checks import rows
from support.processes import run_script
from support.sessions import ROOT, SPARK_LINE
from support.streams import drain, source
from support.tables import changes, table_rows


def test_a_table_from_creation_to_a_stream(spark, path, tmp_path):
    for statement in [
        "CREATE TABLE smoke (id INT NOT NULL, v STRING) USING delta "
        f"LOCATION '{path}' TBLPROPERTIES (delta.enableChangeDataFeed = true)",
        "INSERT INTO smoke VALUES (1, 'a'), (2, 'b')",
        "MERGE INTO smoke t USING (VALUES (2, 'c'), (3, 'd') AS s(id, v)) s ON t.id = s.id "
        "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *",
        "DELETE FROM smoke WHERE id = 1",
        "OPTIMIZE smoke",
        "CREATE TABLE smoke_twin LIKE smoke",
        "INSERT INTO smoke_twin SELECT * FROM smoke VERSION AS OF 1",
    ]:
        spark.sql(statement)
    assert rows(spark.table("smoke_twin")) == [(1, "a"), (2, "b")]
    assert changes(spark, path, 3) == [(1, "a", "delete", 3)]
    drain(source(spark, path), tmp_path / "sink")
    assert table_rows(spark, tmp_path / "sink") == [(2, "c"), (3, "d")]
    for name in ("smoke", "smoke_twin"):
        spark.sql(f"DROP TABLE {name}")


def test_the_jar_of_another_spark_names_the_right_one(path):
    jars = (ROOT / "dist").glob("ochre-spark_4.*.jar")
    other = max((jar for jar in jars if f"_{SPARK_LINE}_" not in jar.name), default=None)
    if other is None:
        pytest.skip("dist/ has no jar for another Spark")
    code = 'spark.range(1).write.format("delta").save(sys.argv[1])'
    with pytest.raises(AssertionError, match=f"Use dev.ochre:ochre-spark_{SPARK_LINE}_2.13"):
        run_script(code, path, env={"OCHRE_JAR": str(other)})
