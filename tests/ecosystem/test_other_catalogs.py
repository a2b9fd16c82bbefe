"""DeltaCatalog under other names, and inside a catalog that vends each table's credentials."""

import uuid
from contextlib import closing

import pytest
from delta.tables import DeltaTable
from deltalake import DeltaTable as OtherReader

from support import servers
from support.checks import raises, rows
from support.launch import build_application
from support.peer import Peer
from support.sessions import DELTA_SETTINGS, FIXTURES, JAR, OCHRE
from support.tables import append_ids, ids

CATALOG = DELTA_SETTINGS["spark.sql.catalog.spark_catalog"]


@pytest.fixture(scope="module")
def wrapped(s3_port, tmp_path_factory):
    """A session that knows where S3 is. Only its catalog `uc` has the keys."""
    source, directory = FIXTURES / "WrappingCatalog.scala", tmp_path_factory.mktemp("uc")
    connector = build_application(source, directory, uses=[FIXTURES / "Connector.scala"])
    settings = {
        "spark.jars": f"{JAR},{connector}",
        "spark.driver.extraClassPath": servers.class_path(servers.S3_CLIENT),
        "spark.sql.catalog.uc": "org.apache.spark.sql.standin.WrappingCatalog",
    }
    for key, value in servers.s3_settings(s3_port).items():
        owner = "spark.sql.catalog.uc" if key.endswith(".key") else "spark.hadoop"
        settings[f"{owner}.{key}"] = value
    with closing(Peer(OCHRE, settings)) as process:
        yield process


@pytest.fixture
def name():
    return f"uc.default.t{uuid.uuid4().hex}"


def location(name):
    return f"s3a://lake/{name}"


def registered(spark, name):
    catalog = spark._jsparkSession.sessionState().catalogManager().catalog("uc")
    return catalog.registered(name.split(".")[-1])


def by_sql(*statements):
    def create(spark, name, place):
        for statement in statements:
            spark.sql(statement.format(t=name, at=f"LOCATION '{place}'"))

    return create


def by_save(spark, name, place):
    for count in (5, 2):
        writer = spark.range(count).write.format("delta").mode("overwrite")
        writer.option("path", place).saveAsTable(name)


def by_write_to(spark, name, place):
    spark.range(2).writeTo(name).using("delta").tableProperty("location", place).createOrReplace()


def by_builder(spark, name, place):
    DeltaTable.create(spark).tableName(name).location(place).addColumn("id", "BIGINT").execute()
    spark.range(2).write.insertInto(name)


TWO_ROWS = "AS SELECT * FROM range(2)"
OTHER = "CREATE TABLE {t} USING delta {at} AS SELECT 'old' AS word"
WAYS = {
    "create": by_sql(
        "CREATE TABLE {t} (id BIGINT) USING delta {at}", "INSERT INTO {t} VALUES 0, 1"
    ),
    "as select": by_sql(f"CREATE TABLE {{t}} USING delta {{at}} {TWO_ROWS}"),
    "create or replace": by_sql(f"CREATE OR REPLACE TABLE {{t}} USING delta {{at}} {TWO_ROWS}"),
    "replace": by_sql(OTHER, f"REPLACE TABLE {{t}} USING delta {TWO_ROWS}"),
    "replace by columns": by_sql(
        OTHER, "REPLACE TABLE {t} (id BIGINT) USING delta {at}", "INSERT INTO {t} VALUES 0, 1"
    ),
    "saveAsTable": by_save,
    "writeTo": by_write_to,
    "builder": by_builder,
}


@pytest.mark.parametrize("way", WAYS)
def test_each_way_to_create_an_external_table(wrapped, s3_port, name, way):
    wrapped.run(WAYS[way], name, location(name))
    assert sorted(wrapped.sql(f"SELECT * FROM {name}")) == [(0,), (1,)]
    table = OtherReader(location(name), storage_options=servers.delta_rs_options(s3_port))
    assert sorted(table.to_pyarrow_table()["id"].to_pylist()) == [0, 1]
    entry = wrapped.run(registered, name)
    assert location(name) in entry
    assert servers.S3_SECRET not in f"{entry} {table.metadata()} {table.history()}"


def test_a_tables_life_with_its_own_credentials(wrapped, name, tmp_path):
    def live(spark):
        short, place = name.split(".")[-1], location(name)
        spark.sql(f"CREATE TABLE {short} USING delta AS SELECT 'of the metastore' AS word")
        spark.sql(f"CREATE TABLE {name} USING delta LOCATION '{place}' AS SELECT * FROM range(4)")
        for statement in [
            f"ALTER TABLE {name} ADD COLUMN note STRING",
            f"DELETE FROM {name} WHERE id = 0",
            f"UPDATE {name} SET note = 'new' WHERE id = 1",
            f"MERGE INTO {name} t USING (VALUES 3) s ON id = col1 WHEN MATCHED THEN DELETE",
            f"OPTIMIZE {name}",
            f"VACUUM {name}",
            f"CREATE TABLE {name}_deep DEEP CLONE {name} LOCATION '{place}-deep'",
            f"CREATE TABLE {name}_flat SHALLOW CLONE {name} LOCATION '{place}-flat'",
            f"CREATE TABLE {name}_sink (id LONG, note STRING) USING delta LOCATION '{place}-sink'",
        ]:
            spark.sql(statement)
        stream = spark.readStream.table(name).writeStream.format("delta").trigger(availableNow=True)
        stream.toTable(f"{name}_sink", checkpointLocation=str(tmp_path)).awaitTermination()
        for suffix in ("", "_deep", "_flat", "_sink"):
            assert rows(spark.table(name + suffix)) == [(1, "new"), (2, None)]
        assert spark.sql(f"SELECT * FROM {name} VERSION AS OF 0").count() == 4
        assert rows(spark.table(short)) == [("of the metastore",)]
        for shown in ("DESCRIBE EXTENDED", "SHOW TBLPROPERTIES", "EXPLAIN EXTENDED TABLE"):
            assert servers.S3_SECRET not in str(spark.sql(f"{shown} {name}").collect())
        with pytest.raises(Exception, match="(?i)credentials"):
            spark.read.format("delta").load(place).collect()
        spark.sql(f"DROP TABLE {name}")
        assert not spark.catalog.tableExists(name) and spark.catalog.tableExists(short)

    wrapped.run(live)


def test_what_cannot_be_created_is_not_registered(wrapped, name):
    with raises("OCHRE_UNSUPPORTED"):
        wrapped.sql(f"CREATE TABLE {name} (id INT) USING delta")
    with pytest.raises(Exception, match="no rows today"):
        failing = "SELECT int(raise_error('no rows today')) AS id"
        wrapped.sql(f"CREATE TABLE {name} USING delta LOCATION '{location(name)}' AS {failing}")
    assert wrapped.run(registered, name) == ""


def test_the_catalog_under_another_name(spark, path):
    session = spark.newSession()
    session.conf.set("spark.sql.catalog.lake", CATALOG)
    append_ids(spark, path, 0, 3)
    session.sql(f"CREATE TABLE lake.default.renamed USING delta LOCATION '{path}'")
    try:
        session.sql("DELETE FROM lake.default.renamed WHERE id = 1")
        session.sql("OPTIMIZE lake.default.renamed")
        assert ids(session.table(f"lake.delta.`{path}`")) == [0, 2]
        assert ids(session.sql("SELECT * FROM lake.default.renamed VERSION AS OF 0")) == [0, 1, 2]
    finally:
        session.sql("DROP TABLE lake.default.renamed")
