"""What OpenLineage's own listener reports."""

import itertools
import json
from contextlib import closing

import pytest
from delta.tables import DeltaTable

from support import servers
from support.checks import rows
from support.peer import Peer
from support.sessions import JAR, OCHRE, SCALA_LINE
from support.streams import drain, source
from support.tables import read, write

LISTENER = f"io.openlineage:openlineage-spark_{SCALA_LINE}:1.53.0"


class Observed:
    """A session with the listener. `jars` says which class loader has its jar and which ours."""

    def __init__(self, directory, jars):
        self.events = directory / "events"
        self.events.touch()
        listener = servers.class_path([LISTENER])
        settings = {
            "spark.extraListeners": "io.openlineage.spark.agent.OpenLineageSparkListener",
            "spark.openlineage.transport.type": "file",
            "spark.openlineage.transport.location": str(self.events),
            **{key: value.format(ours=JAR, theirs=listener) for key, value in jars.items()},
        }
        self.session = Peer(OCHRE, settings)

    def close(self):
        self.session.close()

    def during(self, work):
        """The inputs and outputs, by name, of the events that a statement or a function causes."""

        def run(spark):
            spark.sql(work).collect() if isinstance(work, str) else work(spark)
            spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()

        self.events.write_text("")
        self.session.run(run)
        events = [json.loads(line) for line in self.events.read_text().splitlines()]
        found = {"inputs": {}, "outputs": {}}
        for event, side in itertools.product(events, found):
            for dataset in event[side]:
                found[side].setdefault(dataset["name"], {}).update(dataset["facets"])
        return list(found.values())


@pytest.fixture(scope="module")
def observed(tmp_path_factory):
    jars = {"spark.jars": "{ours},{theirs}"}
    with closing(Observed(tmp_path_factory.mktemp("lineage"), jars)) as session:
        yield session


@pytest.fixture
def tables(observed, tmp_path):
    """A source with the columns `id` and `cost`, and a target with `id` and `price`."""
    paths = str(tmp_path / "source"), str(tmp_path / "target")

    def create(spark):
        write(spark.range(3).selectExpr("id", "id * 2 AS cost"), paths[0])
        write(spark.range(2, 5).selectExpr("id", "id * 3 AS price"), paths[1])

    observed.during(create)
    return paths


def columns(facets):
    return [field["name"] for field in facets["schema"]["fields"]]


def origins(facets, column):
    fields = facets["columnLineage"]["fields"][column]["inputFields"]
    direct = [it for it in fields if any(how["type"] == "DIRECT" for how in it["transformations"])]
    return {(it["name"], it["field"]) for it in direct}


def test_a_read(observed, tables):
    inputs, outputs = observed.during(f"TABLE delta.`{tables[0]}`")
    assert (list(inputs), outputs) == ([tables[0]], {})
    assert columns(inputs[tables[0]]) == ["id", "cost"]


def test_an_export_to_another_format(observed, tables, path):
    query = f"SELECT cost + 1 AS price FROM delta.`{tables[0]}` WHERE id > 0"
    inputs, outputs = observed.during(lambda spark: spark.sql(query).write.parquet(path))
    assert (list(inputs), list(outputs)) == ([tables[0]], [path])
    assert origins(outputs[path], "price") == {(tables[0], "cost")}


def priced(spark, path):
    return read(spark, path).selectExpr("id", "cost + 1 AS price")


WRITES = {
    "append": lambda spark, s, t: write(priced(spark, s), t),
    "overwrite": lambda spark, s, t: write(priced(spark, s), t, "overwrite"),
    "insert": lambda spark, s, t: spark.sql(f"INSERT INTO delta.`{t}` TABLE delta.`{s}`"),
    "writeTo": lambda spark, s, t: priced(spark, s).writeTo(f"delta.`{t}`").append(),
    "replace": lambda spark, s, t: spark.sql(
        f"REPLACE TABLE delta.`{t}` USING delta AS SELECT id, cost AS price FROM delta.`{s}`"
    ),
}


@pytest.mark.parametrize("way", WRITES)
def test_a_write(observed, tables, way):
    origin, target = tables
    inputs, outputs = observed.during(lambda spark: WRITES[way](spark, origin, target))
    assert (list(inputs), list(outputs)) == ([origin], [target])
    assert columns(outputs[target]) == ["id", "price"]
    assert origins(outputs[target], "price") == {(origin, "cost")}


def test_a_new_table_has_its_path_and_its_name(observed, tables):
    query = f"SELECT cost AS paid FROM delta.`{tables[0]}`"
    inputs, outputs = observed.during(f"CREATE TABLE made USING delta AS {query}")
    path = observed.session.sql("SELECT location FROM table_detail('made')")[0][0].removeprefix(
        "file:"
    )
    assert (list(inputs), list(outputs)) == ([tables[0]], [path])
    assert origins(outputs[path], "paid") == {(tables[0], "cost")}
    inputs, _ = observed.during("TABLE made")
    for facets in (outputs[path], inputs[path]):
        assert [it["name"] for it in facets["symlinks"]["identifiers"]] == ["default.made"]
    assert "openlineage" not in str(observed.session.sql("SHOW TBLPROPERTIES made"))
    for statement in ("ALTER TABLE made ADD COLUMN more INT", "DROP TABLE made"):
        assert set(observed.during(statement)[1]) <= {path}


def merge_by_api(spark, origin, target):
    merge = (
        DeltaTable.forPath(spark, target)
        .alias("t")
        .merge(read(spark, origin).alias("s"), "t.id = s.id")
    )
    merge.whenMatchedUpdate(set={"price": "price + cost"}).whenNotMatchedInsert(
        values={"id": "s.id"}
    ).execute()


def merge_by_sql(spark, origin, target):
    spark.sql(f"""
        MERGE INTO delta.`{target}` t USING delta.`{origin}` s ON t.id = s.id
        WHEN MATCHED THEN UPDATE SET price = price + cost
        WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id)""")


@pytest.mark.parametrize("merge", [merge_by_sql, merge_by_api])
def test_a_merge(observed, tables, merge):
    origin, target = tables
    inputs, outputs = observed.during(lambda spark: merge(spark, origin, target))
    assert (set(inputs), list(outputs)) == ({origin, target}, [target])
    assert columns(outputs[target]) == ["id", "price"]
    assert origins(outputs[target], "price") == {(origin, "cost"), (target, "price")}
    assert origins(outputs[target], "id") == {(origin, "id")}
    expected = [(0, None), (1, None), (2, 10), (3, 9), (4, 12)]
    assert observed.session.run(lambda spark: rows(read(spark, target))) == expected


def test_an_update_and_a_delete(observed, tables):
    origin, target = tables
    inputs, outputs = observed.during(f"UPDATE delta.`{target}` SET price = id WHERE id = 2")
    assert (list(inputs), list(outputs)) == ([target], [target])
    assert origins(outputs[target], "price") == {(target, "id")}
    known = f"SELECT id FROM delta.`{origin}`"
    inputs, outputs = observed.during(f"DELETE FROM delta.`{target}` WHERE id IN ({known})")
    assert (set(inputs), list(outputs)) == ({origin, target}, [target])
    assert columns(outputs[target]) == ["id", "price"]


def test_a_stream(observed, tables, path):
    def stream(spark):
        assert drain(source(spark, tables[0]).selectExpr("cost AS paid"), path) == [3]

    inputs, outputs = observed.during(stream)
    assert (list(inputs), list(outputs)) == ([tables[0]], [path])
    assert (columns(inputs[tables[0]]), columns(outputs[path])) == (["id", "cost"], ["paid"])


@pytest.mark.slow
@pytest.mark.parametrize("outer, inner", [("{theirs}", "{ours}"), ("{ours}", "{theirs}")])
def test_with_the_jars_in_different_class_loaders(tmp_path, outer, inner):
    jars = {"spark.driver.extraClassPath": outer, "spark.jars": inner}
    origin, target = str(tmp_path / "source"), str(tmp_path / "target")
    with closing(Observed(tmp_path, jars)) as observed:
        observed.during(f"CREATE TABLE delta.`{origin}` USING delta AS SELECT 1 AS id")
        inputs, outputs = observed.during(lambda spark: write(read(spark, origin), target))
    assert (list(inputs), list(outputs)) == ([origin], [target])
