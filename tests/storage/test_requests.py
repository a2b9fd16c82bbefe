"""How requests to S3 are retried, and how many of them wait for each other."""

import threading
import time
import uuid
from contextlib import closing

import pytest

from support import servers
from support.checks import raises
from support.relay import Relay, refusal
from support.stores import BOTH_ROUTES, ROUTE, sql, table_ids, versions
from support.tables import append_ids, read, write

QUIET = "TBLPROPERTIES (delta.checkpointInterval = 1000, delta.enableChangeDataFeed = true)"
UNCHECKED = {"spark.databricks.delta.retentionDurationCheck.enabled": "false"}


def skip_for_older_hadoop(route):
    if route == "hadoop" and servers.HADOOP_VERSION < "3.4.1":
        pytest.skip("Hadoop 3.3 has no bulk delete, and adds requests to each read and write")


def is_data(request):
    return request.method == "PUT" and request.path.endswith(".parquet")


@pytest.mark.parametrize("seconds", [3, pytest.param(150, marks=pytest.mark.slow)])
def test_a_commit_outlasts_throttling(run, relay, table, seconds):
    run({}, append_ids, table, 0, 1)
    times = []

    def throttle(request, forward):
        times.extend([time.monotonic()] * request.is_commit)
        is_throttled = request.is_commit and times[-1] - times[0] < seconds
        return refusal(503, "SlowDown") if is_throttled else forward()

    relay.handle = throttle
    run({}, append_ids, table, 1, 2)
    assert run({}, table_ids, table) == [0, 1] and 2 < len(times) < 40


@pytest.mark.parametrize(
    "is_wanted", [is_data, lambda request: request.is_commit], ids=["data", "commit"]
)
@pytest.mark.parametrize(
    ("status", "code"),
    [(400, "RequestTimeout"), (409, "ConditionalRequestConflict"), (500, "InternalError")],
)
def test_a_passing_fault_is_retried(run, relay, table, is_wanted, status, code):
    met = relay.once(is_wanted, lambda forward: refusal(status, code))
    run({}, append_ids, table, 0, 3)
    assert met and run({}, table_ids, table) == [0, 1, 2] and run({}, versions, table) == 1


@BOTH_ROUTES
@pytest.mark.parametrize(
    ("status", "code"), [(403, "AccessDenied"), (400, "KMS.DisabledException")]
)
def test_a_refused_commit_is_not_an_unknown_outcome(run, relay, table, route, status, code):
    run({}, append_ids, table, 0, 1)
    relay.handle = lambda request, forward: (
        refusal(status, code) if request.is_commit else forward()
    )
    with raises("OCHRE_STORAGE_FAILURE"):
        run({ROUTE: route}, append_ids, table, 1, 2)
    assert run({}, versions, table) == 1


def close_file_systems(spark):
    spark._jvm.org.apache.hadoop.fs.FileSystem.closeAll()


@BOTH_ROUTES
def test_a_bucket_works_after_hadoop_has_closed_its_file_systems(run, table, route):
    for start in range(2):
        run({ROUTE: route}, append_ids, table, start, start + 1)
        assert run({ROUTE: route}, table_ids, table) == list(range(start + 1))
        run({}, close_file_systems)


@pytest.mark.parametrize("lasts", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_fault_at_the_first_request_does_not_settle_the_route(run, s3_port, lasts):
    def is_committed_natively():
        run(servers.s3_settings(own.port, "fs.s3a.bucket.other."), append_ids, path, 0, 1)
        return [request for request in own.requests if request.is_commit][-1].is_native

    path = f"s3a://other/{uuid.uuid4()}"
    with closing(Relay(s3_port)) as own:
        if lasts:
            own.handle = lambda it, forward: (
                refusal(500, "InternalError") if it.is_native else forward()
            )
            assert not is_committed_natively()
            own.reset()
            time.sleep(30)
        else:
            own.once(lambda request: True, lambda forward: None)
        assert is_committed_natively()


@BOTH_ROUTES
@pytest.mark.parametrize("has_bulk", [True, False])
def test_vacuum_deletes_in_bulk_where_it_can(run, relay, table, route, has_bulk):
    skip_for_older_hadoop(route)
    run({}, append_ids, table, 0, 8, 8)
    run({}, sql, f"DELETE FROM delta.`{table}`")
    relay.reset()
    if not has_bulk:
        relay.handle = lambda it, forward: (
            refusal(501, "NotImplemented") if it.method == "POST" else forward()
        )
    # Hadoop's client has to be told.
    told = {"fs.s3a.multiobjectdelete.enable": str(has_bulk or route == "native").lower()}
    vacuum = f"VACUUM delta.`{table}` RETAIN 0 HOURS"
    assert run({ROUTE: route, **told, **UNCHECKED}, sql, vacuum, f"{vacuum} DRY RUN") == []
    singles = [
        it for it in relay.requests if it.method == "DELETE" and it.path.endswith(".parquet")
    ]
    assert len(singles) == (0 if has_bulk else 8)


def write_with_vectors(spark, path):
    rows = spark.range(0, 400, 1, 40).selectExpr("id", "named_struct('text', string(id)) s")
    write(rows, path, **{"delta.enableDeletionVectors": "true"})
    spark.sql(f"DELETE FROM delta.`{path}` WHERE id % 7 = 0")


def described_rows(spark, path):
    return sorted(read(spark, path).selectExpr("*", "_metadata", "input_file_name()").collect())


def test_files_that_were_fetched_ahead_read_as_any_other(run, relay, table):
    run({}, write_with_vectors, table)
    relay.reset()
    ahead = run({}, described_rows, table)
    by_spark, one_by_one = (
        {f"spark.ochre.fastPath.{it}": "false"} for it in ("nativeScan", "readAhead")
    )
    for settings in (by_spark, one_by_one):
        assert run(settings, described_rows, table) == ahead
    assert all(request.is_native for request in relay.requests) and len(ahead) == 342
    assert run(by_spark | one_by_one, described_rows, table) == ahead
    assert not all(request.is_native for request in relay.requests)
    # A file that is gone is for Spark's reader to report, or to ignore.
    name = ahead[0]._metadata.file_name
    relay.handle = lambda it, forward: refusal(404, "NoSuchKey") if name in it.path else forward()
    with raises("FAILED_READ_FILE.FILE_NOT_EXIST"):
        run({}, described_rows, table)
    assert run({"spark.sql.files.ignoreMissingFiles": "true"}, described_rows, table) == ahead[8:]


def test_files_that_may_be_encrypted_are_read_at_their_own_paths(run, relay, table):
    run({}, append_ids, table, 0, 3)
    relay.reset()
    factory = "org.apache.parquet.crypto.keytools.PropertiesDrivenCryptoFactory"
    assert run({"parquet.crypto.factory.class": factory}, table_ids, table) == [0, 1, 2]
    assert {it.is_native for it in relay.requests if it.path.endswith(".parquet")} == {False}


ONE_FILE = [
    f"CREATE TABLE {{t}} USING delta {QUIET} AS SELECT id, 0 v FROM range(0, 1000, 1, 1)",
    "INSERT INTO {t} VALUES (-1, 0)",
]
MANY_FILES = [
    f"CREATE TABLE {{t}} USING delta {QUIET} AS SELECT id, 0 v FROM range(0, 1000, 1, 200)"
]
MANY_COMMITS = ONE_FILE + [f"ALTER TABLE {{t}} SET TBLPROPERTIES (n = {n})" for n in range(200)]
UPSERT = """MERGE INTO {t} t USING (SELECT id, 1 v FROM range(995, 1005, 1, 1)) s ON t.id = s.id
            WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"""
PARTITIONS = (
    "CREATE TABLE {t} USING delta PARTITIONED BY (p) AS SELECT id, id p FROM range(0, 200, 1, 1)"
)
# What comes before, the statement, and the most round trips.
WORK = {
    "append": (ONE_FILE, "INSERT INTO {t} VALUES (-2, 0)", 3),
    "upsert": (ONE_FILE, UPSERT, 6),
    "scan": (MANY_FILES, "SELECT sum(id) FROM {t}", 20),
    "optimize": (MANY_FILES, "OPTIMIZE {t}", 25),
    "vacuum": (MANY_FILES + ["DELETE FROM {t}"], "VACUUM {t} RETAIN 0 HOURS", 20),
    "repair": (MANY_FILES, "FSCK REPAIR TABLE {t} DRY RUN", 20),
    "clone": (MANY_FILES, "CREATE TABLE delta.`{path}-copy` DEEP CLONE {t}", 40),
    "history": (MANY_COMMITS, "DESCRIBE HISTORY {t}", 20),
    "changes": (MANY_COMMITS, "SELECT count(id) FROM table_changes_by_path('{path}', 0)", 25),
    "partitions": ([], PARTITIONS, 25),
}
QUICK = ["append", "upsert", "scan", "optimize"]


@BOTH_ROUTES
@pytest.mark.parametrize(
    "work", [it if it in QUICK else pytest.param(it, marks=pytest.mark.slow) for it in WORK]
)
def test_round_trips_in_a_row(run, relay, table, work, route):
    skip_for_older_hadoop(route)
    before, statement, most = WORK[work]
    settings = {ROUTE: route, **UNCHECKED}
    # A busy machine can part requests that do not wait for each other, and never joins others.
    for path in [f"{table}{attempt}" for attempt in range(3)]:
        spelled = [text.format(t=f"delta.`{path}`", path=path) for text in [*before, statement]]
        relay.reset()
        run(settings, sql, "SELECT 1", *spelled[:-1])
        waits = relay.delay(0.2)
        run(settings, sql, spelled[-1])
        if len(chain := longest_chain(waits)) <= most:
            break
    assert 0 < len(chain) <= most, chain


def longest_chain(waits):
    """Of requests that each began after the one before was answered."""
    chain, free = [], 0
    for end, start, request in sorted(waits, key=lambda wait: wait[0]):
        # The reply does not wait for the checksum file.
        if start >= free and not (request.method == "PUT" and request.path.endswith(".crc")):
            chain, free = [*chain, f"{request.method} {request.path[-30:]}"], end
    return chain


def test_the_checksum_file_does_not_delay_the_reply(cloud, run, relay, table):
    released, sent = threading.Event(), threading.Event()

    def hold(forward):
        released.wait(60)
        reply = forward()
        sent.set()
        return reply

    relay.once(lambda request: request.path.endswith(".crc"), hold)
    cloud.run(append_ids, table, 0, 1)
    assert not sent.is_set()
    released.set()
    assert run({}, table_ids, table) == [0] and sent.is_set()


def test_a_refresh_is_one_listing_and_an_open_a_few_requests(run, relay, table):
    def requests_to_open(path):
        relay.reset()
        run({}, lambda spark: read(spark, path).columns)
        return [
            it.method if it.query == "" else "LIST" for it in relay.requests if it.method != "PUT"
        ]

    for start in range(12):
        run({}, append_ids, table, start, start + 1)
    assert requests_to_open(table) == ["LIST"]
    assert len(requests_to_open(table.replace("s3a:", "s3:"))) <= 6
