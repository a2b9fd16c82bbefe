"""A stand-in for Unity Catalog, and sessions that reach it through a relay."""

import uuid
from contextlib import closing

import pytest

from support import servers
from support.launch import build_application
from support.peer import Peer
from support.relay import Relay
from support.sessions import DELTA_SPARK, FIXTURES, JAR, OCHRE
from support.unity import CLIENT, TOKEN, Unity, own_catalog


@pytest.fixture(scope="module")
def unity(tmp_path_factory):
    with closing(Unity(tmp_path_factory.mktemp("unity").as_uri())) as server:
        yield server


@pytest.fixture(scope="module")
def lasting_relay(unity):
    with closing(Relay(unity.port)) as relay:
        yield relay


@pytest.fixture
def relay(lasting_relay, unity):
    lasting_relay.reset()
    yield lasting_relay
    lasting_relay.reset()
    unity.allowed_upkeep = []
    assert unity.faults == []


@pytest.fixture
def own(spark, relay):
    """A session whose catalog `uc` is Ochre's own class."""
    session = spark.newSession()
    for key, value in own_catalog(relay.port).items():
        session.conf.set(key, value)
    # Spark finds a catalog's settings through the active session.
    spark._jvm.SparkSession.setActiveSession(session._jsparkSession)
    yield session
    spark._jvm.SparkSession.setActiveSession(spark._jsparkSession)


@pytest.fixture(scope="module")
def connector(tmp_path_factory):
    source, directory = FIXTURES / "UCSingleCatalog.scala", tmp_path_factory.mktemp("connector")
    return build_application(
        source, directory, servers.class_path(CLIENT), uses=[FIXTURES / "Connector.scala"]
    )


def behind_connector(engine, jars, port):
    settings = {
        "spark.jars": ",".join(map(str, jars)),
        "spark.sql.catalog.uc": "io.unitycatalog.spark.UCSingleCatalog",
        "spark.sql.catalog.uc.uri": f"http://127.0.0.1:{port}",
        "spark.sql.catalog.uc.token": TOKEN,
    }
    return closing(Peer(engine, settings))


@pytest.fixture(scope="module")
def connected(connector, lasting_relay):
    """Ochre behind the connector."""
    jars = [JAR, connector, *servers.class_path(CLIENT).split(":")]
    with behind_connector(OCHRE, jars, lasting_relay.port) as process:
        yield process


@pytest.fixture(scope="module")
def delta_spark(connector, lasting_relay):
    """delta-spark behind the connector. It brings Unity Catalog's client."""
    with behind_connector(DELTA_SPARK, [connector], lasting_relay.port) as process:
        yield process


@pytest.fixture
def name():
    return f"uc.default.t{uuid.uuid4().hex}"
