"""Spark Connect's client, and that in delta-spark's wheel, against a server with Ochre."""

import json
import sys
import textwrap
from contextlib import closing

import pytest

from support import servers, table_tour
from support.checks import needs_spark
from support.peer import Peer
from support.processes import finish, start
from support.sessions import OCHRE

pytestmark = needs_spark("4.0", "Connect server among its jars")
PLUGINS = "org.apache.spark.sql.connect.delta"


@pytest.fixture(scope="module")
def address():
    port = servers.free_port()
    settings = {
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": str(port),
        "spark.connect.extensions.relation.classes": f"{PLUGINS}.DeltaRelationPlugin",
        "spark.connect.extensions.command.classes": f"{PLUGINS}.DeltaCommandPlugin",
    }
    with closing(Peer(OCHRE, settings)) as server:
        server.sql("SELECT 1")
        yield f"sc://127.0.0.1:{port}"


def test_sql_and_data_frames(address, path):
    client = """
        import sys
        from pyspark.sql import SparkSession
        spark, path = SparkSession.builder.remote(sys.argv[1]).getOrCreate(), sys.argv[2]
        spark.range(5).write.format("delta").save(path)
        spark.sql(f"DELETE FROM delta.`{path}` WHERE id < 3")
        print(sorted(row.id for row in spark.read.format("delta").load(path).collect()))
        print(spark.read.format("delta").option("versionAsOf", 0).load(path).count())
        print([row.operation for row in spark.sql(f"DESCRIBE HISTORY delta.`{path}`").collect()])
    """
    output = finish(start([sys.executable, "-c", textwrap.dedent(client), address, path]))
    assert output.splitlines() == ["[3, 4]", "5", "['DELETE', 'WRITE']"]


def test_delta_table_does_what_it_does_without_connect(spark, address, tmp_path):
    output = finish(start([sys.executable, table_tour.__file__, address, tmp_path / "remote"]))
    remote, classic = json.loads(output), dict(table_tour.tour(spark, str(tmp_path / "classic")))
    assert remote == classic
    assert remote["merged"][0] == ["(7, 2, 2, 3)"] and remote["found"] == [True, False]
