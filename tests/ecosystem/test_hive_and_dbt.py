"""A real Hive metastore on embedded Derby, and a dbt project on top of it."""

import json
import shutil
from contextlib import closing

import pytest

from support import servers
from support.checks import rows
from support.peer import Peer
from support.sessions import FIXTURES, OCHRE, conf

DBT = ["dbt-core==1.11.17", "dbt-spark==1.11.0"]
COPIES_ALL = {"spark.databricks.delta.catalog.update.enabled": "true"}


@pytest.fixture(scope="module")
def hive(tmp_path_factory):
    directory = tmp_path_factory.mktemp("hive")
    settings = {
        "spark.sql.catalogImplementation": "hive",
        "spark.hadoop.javax.jdo.option.ConnectionURL": f"jdbc:derby:{directory}/db;create=true",
        "spark.driver.defaultJavaOptions": f"-Dderby.system.home={directory}",
    }
    with pytest.MonkeyPatch.context() as patch, closing(Peer(OCHRE, settings)) as process:
        # dbt runs in the session's process, and needs its own versions of some packages.
        patch.setenv("PYTHONPATH", servers.environment_with(DBT)["PYTHONPATH"], prepend=":")
        patch.setenv("DO_NOT_TRACK", "1")
        process.sql("SELECT 1")
        patch.undo()
        yield process


def entry(spark, name):
    """What a catalog browser sees."""
    table = spark._jsparkSession.sharedState().externalCatalog().getTable("default", name)
    comment = table.comment().get() if table.comment().isDefined() else None
    colour = table.properties().get("colour")
    return comment, table.schema().toDDL(), colour.get() if colour.isDefined() else None


def test_the_entry_follows_the_comment(hive):
    def check(spark):
        spark.sql(
            "CREATE TABLE noted (n INT) USING delta COMMENT 'a' TBLPROPERTIES (colour = 'red')"
        )
        assert entry(spark, "noted") == ("a", "", None)
        spark.sql("COMMENT ON TABLE noted IS 'b'")
        assert entry(spark, "noted")[0] == "b"
        spark.sql("REPLACE TABLE noted USING delta AS SELECT 1 AS n")
        assert entry(spark, "noted")[0] is None
        spark.sql("ALTER TABLE noted RENAME TO moved")
        assert rows(spark.table("moved")) == [(1,)]

    hive.run(check)


def test_the_entry_follows_the_schema_and_properties_on_request(hive):
    def check(spark):
        spark.sql("CREATE TABLE earlier (n INT) USING delta")
        with conf(spark, COPIES_ALL):
            spark.sql("""
                CREATE TABLE copied (p STRING, n INT COMMENT 'c') USING delta PARTITIONED BY (p)
                TBLPROPERTIES (colour = 'red', delta.columnMapping.mode = 'name')""")
            assert entry(spark, "copied") == (None, "p STRING,n INT COMMENT 'c'", "red")
            spark.sql("ALTER TABLE copied UNSET TBLPROPERTIES (colour)")
            wider = spark.sql("SELECT 'x' AS p, 1 AS n, array(1) AS more")
            wider.write.format("delta").mode("append").saveAsTable("copied", mergeSchema=True)
            spark.sql("ALTER TABLE copied DROP COLUMN n")
            assert entry(spark, "copied") == (None, "p STRING,more ARRAY<INT>", None)
            spark.sql("INSERT INTO earlier VALUES (1)")
            assert entry(spark, "earlier")[1] == "n INT"
        # The log stays the truth where the entry has fallen behind.
        spark.sql("ALTER TABLE copied ADD COLUMN last INT")
        assert rows(spark.table("copied")) == [("x", [1], None)]

    hive.run(check)


def test_a_dbt_project(hive, tmp_path):
    project = shutil.copytree(FIXTURES / "dbt-project", tmp_path / "shop")

    def dbt(spark, *words):
        from dbt.cli.main import dbtRunner

        places = ["--project-dir", str(project), "--profiles-dir", str(project)]
        with conf(spark, COPIES_ALL):
            outcome = dbtRunner().invoke([*words, *places, "--quiet"])
        assert outcome.success, outcome

    hive.run(dbt, "build")
    (project / "seeds/prices.csv").write_text("item,price\npen,3\ncap,1\n")
    hive.run(dbt, "build")
    hive.run(dbt, "docs", "generate")

    assert sorted(hive.sql("TABLE shop.stock")) == [("cap", 1), ("ink", 5), ("pen", 3)]
    assert hive.sql("TABLE shop.total") == [(9,)]
    assert ("MERGE",) in hive.sql("SELECT operation FROM table_history('shop.stock')")
    pens = "SELECT price, dbt_valid_to IS NULL FROM shop.price_history WHERE item = 'pen'"
    assert sorted(hive.sql(pens)) == [(2, False), (3, True)]
    assert ("item", "string", "Its name") in hive.sql("DESCRIBE shop.stock")
    shown = hive.sql("SHOW TABLE EXTENDED IN shop LIKE 'stock'")
    assert "Comment: What the shop sells" in shown[0][-1]
    documented = json.loads((project / "target/catalog.json").read_text())["nodes"]
    assert list(documented["model.shop.stock"]["columns"]) == ["item", "price"]
