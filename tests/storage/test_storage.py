"""Tables on real servers: S3 by both routes, HDFS and Azure."""

import threading
import uuid
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from support import servers
from support.checks import raises, rows
from support.peer import Peer
from support.relay import Relay, Reply
from support.sessions import OCHRE, conf
from support.streams import source
from support.tables import append_ids, ids, read, write

ROUTE = "spark.ochre.storage.route"
BOTH_ROUTES = pytest.mark.parametrize("route", ["native", "hadoop"])


@pytest.fixture(scope="module")
def relay(s3_port):
    with closing(Relay(s3_port)) as server:
        yield server


@pytest.fixture(scope="module")
def cloud(relay):
    """Ochre with Hadoop's cloud clients, whose S3 is the relay."""
    settings = servers.s3_settings(relay.port, "spark.hadoop.fs.s3a.")
    settings["spark.driver.extraClassPath"] = servers.class_path(servers.S3_CLIENT)
    with closing(Peer(OCHRE, settings)) as process:
        yield process


@pytest.fixture
def run(cloud, relay):
    """Calls a function in that session, under some settings."""

    def under(spark, settings, function, *args):
        with conf(spark, settings):
            return function(spark, *args)

    relay.reset()
    return partial(cloud.run, under)


@pytest.fixture
def table():
    return f"s3a://lake/{uuid.uuid4()}/a b%20+é"


def live_through(spark, path, state):
    """Write, read, stream, MERGE, OPTIMIZE and VACUUM."""
    name = f"delta.`{path}`"
    first = spark.range(0, 20, 1, 2).selectExpr("id", "if(id < 10, '5% a:b', 'c') AS p")
    write(first, path, partition_by=["p"], **{"delta.checkpointInterval": 2})
    spark.sql(f"ALTER TABLE {name} SET TBLPROPERTIES (delta.enableDeletionVectors = true)")
    spark.sql(f"""
        MERGE INTO {name} t USING (SELECT id, 'c' AS p FROM range(15, 25)) s ON t.id = s.id
        WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT *""")
    spark.sql(f"OPTIMIZE {name}")
    with conf(spark, {"spark.databricks.delta.retentionDurationCheck.enabled": "false"}):
        vacuum = f"VACUUM {name} RETAIN 0 HOURS"
        assert spark.sql(f"{vacuum} DRY RUN").count() >= 3
        spark.sql(vacuum)
        assert spark.sql(f"{vacuum} DRY RUN").count() == 0
    sink = source(spark, path).writeStream.format("delta").option("checkpointLocation", str(state))
    sink.trigger(availableNow=True).start(f"{path}-copy").awaitTermination()
    expected = [(id, "5% a:b" if id < 10 else "c") for id in [*range(15), *range(20, 25)]]
    assert rows(read(spark, path)) == rows(read(spark, f"{path}-copy")) == expected


def table_ids(spark, path, options=None):
    return ids(read(spark, path, **(options or {})))


def versions(spark, path):
    return spark.sql(f"DESCRIBE HISTORY delta.`{path}`").count()


def test_the_server_enforces_conditional_puts(s3_port):
    assert [servers.put_if_absent(s3_port, "lake/once") for _ in range(2)] == [200, 412]


@BOTH_ROUTES
def test_s3(run, relay, table, route, tmp_path):
    run({ROUTE: route}, live_through, table, tmp_path)
    sent = [request for request in relay.requests if request.is_commit]
    assert {request.headers["If-None-Match"] for request in sent} == {"*"}
    assert {request.is_native for request in sent} == {route == "native"}


def test_the_plain_s3_scheme(run, table):
    run({}, append_ids, table.replace("s3a:", "s3:"), 0, 3)
    assert run({}, table_ids, table.replace("s3a:", "s3:")) == [0, 1, 2]


def test_hdfs(spark, tmp_path):
    with servers.hdfs(tmp_path) as address:
        live_through(spark, f"{address}/a b%20+é", tmp_path / "state")


def test_local_disk_through_hadoop(spark, path, tmp_path):
    with conf(spark, {ROUTE: "hadoop"}):
        live_through(spark, path, tmp_path / "state")


def test_replacing_a_local_file_takes_hadoops_checksum_of_it_along(spark, path):
    for version, route in enumerate(["hadoop", "hadoop", "auto"]):
        with conf(spark, {ROUTE: route}):
            append_ids(spark, path, version, version + 1, **{"delta.checkpointInterval": 1})
        assert Path(path, "_delta_log", "._last_checkpoint.crc").exists() == (version == 1)


@pytest.mark.slow
def test_the_core_on_azure(spark, tmp_path):
    """Hadoop's reader needs an endpoint that Azurite lacks, so only the core's work is checked."""
    with servers.azurite(tmp_path) as port, conf(spark, servers.azure_settings(port)):
        servers.create_container(port, "lake")
        path = f"abfs://lake@{servers.AZURE_ACCOUNT}.blob.core.windows.net/a b"
        name = f"delta.`{path}`"
        with conf(spark, {ROUTE: "native"}):
            for start in range(0, 24, 2):
                append_ids(spark, path, start, start + 2)
            spark.sql(f"OPTIMIZE {name}")
            assert rows(spark.sql(f"SELECT count(*), max(id) FROM {name}")) == [(24, 23)]
            with conf(spark, {"spark.databricks.delta.retentionDurationCheck.enabled": "false"}):
                assert spark.sql(f"VACUUM {name} RETAIN 0 HOURS DRY RUN").count() == 12
                spark.sql(f"VACUUM {name} RETAIN 0 HOURS")
                assert spark.sql(f"VACUUM {name} RETAIN 0 HOURS DRY RUN").count() == 0


def test_requests_of_an_open_a_refresh_and_a_commit(run, relay, table):
    def requests_of(function, *args):
        relay.reset()
        run({}, function, *args)
        return [request.method if request.query == "" else "LIST" for request in relay.requests]

    def columns(spark, path):
        return read(spark, path).columns

    for start in range(12):
        run({}, append_ids, table, start, start + 1)
    run({}, columns, table)
    assert requests_of(columns, table) == ["LIST"]
    append = requests_of(append_ids, table, 12, 13)
    # The data file, the commit and its checksum file.
    assert append.count("PUT") == 3 and len(append) <= 7, append
    assert len(requests_of(columns, table.replace("s3a:", "s3:"))) <= 6


@BOTH_ROUTES
def test_a_commit_whose_reply_is_lost(run, relay, table, route):
    run({ROUTE: route}, append_ids, table, 0, 1)
    spoiled = relay.once(lambda request: request.is_commit, lambda forward: forward() and None)
    run({ROUTE: route}, append_ids, table, 1, 41)
    assert spoiled
    assert run({}, table_ids, table) == list(range(41))
    assert run({}, versions, table) == 2


@BOTH_ROUTES
def test_a_store_that_ignores_the_condition_is_not_written(run, s3_port, route):
    def without_condition(request, forward):
        reply = forward()
        return Reply(200, headers=(("ETag", '"again"'),)) if reply.status == 412 else reply

    with closing(Relay(s3_port)) as careless:
        careless.handle = without_condition
        settings = {ROUTE: route, **servers.s3_settings(careless.port, "fs.s3a.bucket.other.")}
        with raises("OCHRE_UNSAFE_COMMIT"):
            run(settings, append_ids, f"s3a://other/{uuid.uuid4()}", 0, 1)
        assert careless.requests and not any(request.is_commit for request in careless.requests)


def test_a_log_store_that_would_be_bypassed(run, table):
    run({}, append_ids, table, 0, 1)
    settings = {"spark.delta.logStore.s3a.impl": "io.delta.storage.S3DynamoDBLogStore"}
    with raises("OCHRE_UNSAFE_COMMIT"):
        run(settings, append_ids, table, 1, 2)
    assert run(settings, table_ids, table) == [0]


@BOTH_ROUTES
def test_reading_only_reads(run, relay, table, route):
    run({}, append_ids, table, 0, 3)
    relay.reset()
    assert run({ROUTE: route}, table_ids, table) == [0, 1, 2]
    assert {request.method for request in relay.requests} <= {"GET", "HEAD"}


def test_a_setting_without_a_native_equivalent_goes_through_hadoop(run, relay, table):
    custom = {"fs.s3a.user.agent.prefix": "ledger-job"}
    run(custom, append_ids, table, 0, 1)
    assert {request.headers["User-Agent"][:10] for request in relay.requests} == {"ledger-job"}
    with raises("OCHRE_NO_NATIVE_ROUTE"):
        run({**custom, ROUTE: "native"}, append_ids, table, 1, 2)


@BOTH_ROUTES
def test_the_options_of_a_read_count_and_stay_out_of_its_error(run, table, route):
    run({}, append_ids, table, 0, 1)
    with pytest.raises(Exception, match="403") as refusal:
        run({ROUTE: route}, table_ids, table, {"fs.s3a.secret.key": "a-wrong-secret"})
    assert "a-wrong-secret" not in str(refusal.value)


def write_noise(spark, path, fails):
    last = "raise_error('stop')" if fails else "''"
    noise = f"if(id < 1500000, sha2(string(id), 256), {last}) AS noise"
    write(spark.range(0, 1_500_001, 1, 1).selectExpr(noise), path)
    return read(spark, path).where("noise >= ''").count()


@pytest.mark.slow
def test_a_large_file_goes_in_parts_and_a_failed_one_is_aborted(run, relay, table):
    def upload_steps():
        return [request.method for request in relay.requests if "uploadId" in request.query]

    with pytest.raises(Exception, match="stop"):
        run({}, write_noise, table, True)
    assert "PUT" in upload_steps() and upload_steps()[-1] == "DELETE"
    relay.reset()
    assert run({}, write_noise, table, False) == 1_500_001
    assert upload_steps().count("PUT") > 1 and upload_steps()[-1] == "POST"


def start_stream(spark, path, state):
    stream = source(spark, path).writeStream.format("noop")
    stream.option("checkpointLocation", str(state)).start().processAllAvailable()


def stop_stream(spark):
    with conf(spark, {"spark.sql.streaming.stopTimeout": "30s"}):
        spark.streams.active[0].stop()


def test_stopping_a_stream_interrupts_a_request_that_hangs(run, relay, table, tmp_path):
    hangs, released = threading.Event(), threading.Event()

    def hang(request, forward):
        hangs.set()
        released.wait()
        return Reply(503)

    run({}, append_ids, table, 0, 1)
    run({}, start_stream, table, tmp_path)
    relay.handle = hang
    try:
        assert hangs.wait(60)
        run({}, stop_stream)
    finally:
        released.set()
