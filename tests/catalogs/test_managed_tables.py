"""Tables whose commits Unity Catalog decides on."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from delta.tables import DeltaTable

from support import servers
from support.checks import raises, rows
from support.logs import commits
from support.peer import Peer
from support.relay import Reply
from support.sessions import OCHRE, PEER_LINE
from support.streams import finish
from support.tables import ids
from support.unity import CLIENT_ID, CLIENT_SECRET, MAX_UNPUBLISHED, TOKEN, Refusal, own_catalog

needs_peer = pytest.mark.skipif(PEER_LINE == "3.5", reason="delta-spark 3 has no such tables")
CHANGE_FEED = "TBLPROPERTIES (delta.enableChangeDataFeed = true)"


def create(spark, name, count=2, clauses=""):
    spark.sql(f"CREATE TABLE {name} USING delta {clauses} AS SELECT * FROM range(0, {count}, 1, 1)")


def is_update(request):
    return request.method == "POST" and "/tables/" in request.path


def calls(relay):
    made = [it.method for it in relay.requests if it.headers["User-Agent"].startswith("Ochre")]
    relay.reset()
    return made


def refusal(kind):
    error = Refusal(kind)
    return Reply(error.status, json.dumps(error.body).encode())


def live(spark, name, state):
    """Every kind of statement."""

    def run(statement):
        return rows(spark.sql(statement.replace("$t", name)))

    run(f"CREATE TABLE $t (id BIGINT, part STRING) USING delta PARTITIONED BY (part) {CHANGE_FEED}")
    run("INSERT INTO $t VALUES (1, 'a'), (2, 'a'), (3, 'b')")
    spark.sql("SELECT 4L id, 'b' part").write.format("delta").mode("append").saveAsTable(name)
    run("DELETE FROM $t WHERE id = 1")
    run("UPDATE $t SET id = 20 WHERE id = 2")
    run("""MERGE INTO $t t USING (SELECT * FROM VALUES (3, 'x'), (5, 'c') v (id, part)) s
        ON t.id = s.id WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT *""")
    assert run("TABLE $t") == [(4, "b"), (5, "c"), (20, "a")]
    assert run("SELECT id FROM $t VERSION AS OF 1") == [(1,), (2,), (3,)]
    history = DeltaTable.forName(spark, name).history().selectExpr("version", "string(timestamp)")
    assert run(f"SELECT max(id) FROM $t TIMESTAMP AS OF '{dict(history.collect())[2]}'") == [(4,)]
    assert run("SELECT id, _change_type FROM table_changes('$t', 3, 4)") == [
        (1, "delete"),
        (2, "update_preimage"),
        (20, "update_postimage"),
    ]
    run("RESTORE TABLE $t TO VERSION AS OF 2")
    run("INSERT OVERWRITE $t PARTITION (part = 'a') VALUES 6")
    run("ALTER TABLE $t ADD COLUMN note STRING")
    run("ALTER TABLE $t RENAME COLUMN part TO region")
    run("ALTER TABLE $t ADD CONSTRAINT positive CHECK (id > 0)")
    expected = [(3, "b", None), (4, "b", None), (6, "a", None)]
    assert run("TABLE $t") == expected
    run("CREATE TABLE $t_copy (id BIGINT, region STRING, note STRING) USING delta")
    for added in ([], [(7, "d", "late")]):
        for row in added:
            run(f"INSERT INTO $t VALUES {row}")
        stream = spark.readStream.table(name).writeStream.format("delta").trigger(availableNow=True)
        finish(stream.toTable(f"{name}_copy", checkpointLocation=state))
        assert run("TABLE $t_copy") == expected + added
    run("CREATE TABLE $t_clone DEEP CLONE $t")
    assert run("TABLE $t_clone") == run("TABLE $t")
    run(
        "CREATE OR REPLACE TABLE $t USING delta CLUSTER BY (word) AS SELECT 'new' AS word"
        if spark.version >= "4"
        else "CREATE OR REPLACE TABLE $t USING delta AS SELECT 'new' AS word"
    )
    assert run("TABLE $t") == [("new",)]
    assert run("SELECT count(*) FROM $t VERSION AS OF 1") == [(3,)]
    run("DROP TABLE $t_copy")
    assert not spark.catalog.tableExists(f"{name}_copy")


def check_catalog_mirrors_log(table):
    log = commits(table.directory)
    assert len(log) == table.latest + 1
    metadata = [it["metaData"] for commit in log for it in commit if "metaData" in it][-1]
    names = [field["name"] for field in json.loads(metadata["schemaString"])["fields"]]
    assert [field["name"] for field in table.definition["columns"]["fields"]] == names
    assert table.definition["partition-columns"] == metadata["partitionColumns"]
    assert table.definition["properties"] == metadata["configuration"]
    assert len({commit[0]["commitInfo"]["txnId"] for commit in log}) == len(log)


def test_a_tables_life_in_ochres_own_catalog(own, unity, name, tmp_path):
    live(own, name, str(tmp_path))
    check_catalog_mirrors_log(unity.table(name))


def test_a_tables_life_behind_the_connector(connected, relay, unity, name, tmp_path):
    connected.run(live, name, str(tmp_path))
    check_catalog_mirrors_log(unity.table(name))


@needs_peer
@pytest.mark.parametrize("creator", [0, 1])
def test_ochre_and_delta_spark_take_turns(own, delta_spark, unity, name, creator):
    engines = [lambda text: rows(own.sql(text)), delta_spark.sql]
    steps = [
        (f"CREATE TABLE $t (id BIGINT) USING delta {CHANGE_FEED}", []),
        ("INSERT INTO $t SELECT * FROM range(0, 5, 1, 1)", [0, 1, 2, 3, 4]),
        ("DELETE FROM $t WHERE id = 0", [1, 2, 3, 4]),
        ("UPDATE $t SET id = 10 WHERE id = 1", [2, 3, 4, 10]),
        ("ALTER TABLE $t ADD COLUMN note STRING", [2, 3, 4, 10]),
        ("MERGE INTO $t USING (VALUES 2) ON id = col1 WHEN MATCHED THEN DELETE", [3, 4, 10]),
        ("RESTORE TABLE $t TO VERSION AS OF 4", [2, 3, 4, 10]),
        ("INSERT OVERWRITE $t VALUES (0, 'new')", [0]),
        *((f"INSERT INTO $t VALUES ({n}, 'more')", list(range(n + 1))) for n in range(1, 5)),
        ("CREATE OR REPLACE TABLE $t USING delta AS SELECT 7L id, 'last' note", [7]),
        ("INSERT INTO $t VALUES (8, 'more')", [7, 8]),
    ]
    for turn, (statement, expected) in enumerate(steps, creator):
        engines[turn % 2](statement.replace("$t", name))
        assert [id for (id,) in sorted(engines[1 - turn % 2](f"SELECT id FROM {name}"))] == expected
    assert unity.table(name).latest == len(steps) - 1
    for query in [
        f"SELECT *, _metadata.row_id FROM {name}",
        f"SELECT * FROM {name} VERSION AS OF 10",
        f"SELECT id, _change_type, _commit_version FROM table_changes('{name}', 9, 11)",
    ]:
        assert engines[0](query) == sorted(engines[1](query))


@needs_peer
def test_replace_keeps_what_it_keeps_on_delta_spark(own, delta_spark, name):
    stated = (
        "TBLPROPERTIES (a = 'b', delta.checkpointInterval = 7, delta.randomizeFilePrefixes = false)"
    )
    outcomes = []
    for table, run in [(name, lambda text: rows(own.sql(text))), (f"{name}_2", delta_spark.sql)]:
        run(f"CREATE TABLE {table} (id INT) USING delta {stated}")
        before = own.sql(f"DESCRIBE DETAIL {table}").first()
        run(f"REPLACE TABLE {table} (id INT) USING delta")
        after = own.sql(f"DESCRIBE DETAIL {table}").first()
        outcomes.append((after.id == before.id, sorted(after.properties), after.tableFeatures))
        assert after.properties["delta.checkpointInterval"] == "7"
    assert outcomes[0] == outcomes[1]


def test_what_the_catalog_requires_cannot_be_changed(own, name):
    create(own, name)
    for change in [
        "SET TBLPROPERTIES (delta.enableInCommitTimestamps = false)",
        "UNSET TBLPROPERTIES (io.unitycatalog.tableId)",
    ]:
        with raises("DELTA_CANNOT_MODIFY_CATALOG_MANAGED_DEPENDENCIES"):
            own.sql(f"ALTER TABLE {name} {change}")


def test_a_query_costs_one_call_and_a_commit_one_more(own, relay, name):
    create(own, name)
    relay.reset()
    assert rows(own.sql(f"SELECT * FROM {name} WHERE id > 0")) == [(1,)]
    assert calls(relay) == ["GET"]
    for statement in [
        "INSERT INTO $t VALUES 2",
        "DELETE FROM $t WHERE id = 0",
        "UPDATE $t SET id = 3 WHERE id = 1",
        "MERGE INTO $t USING (VALUES 2) ON id = col1 WHEN MATCHED THEN DELETE",
    ]:
        own.sql(statement.replace("$t", name))
        assert (statement, calls(relay)) == (statement, ["GET", "POST"])


def test_a_frame_that_is_kept_sees_later_commits(own, connected, name):
    create(own, name)
    kept = own.table(name)
    connected.sql(f"INSERT INTO {name} VALUES 2")
    assert ids(kept.select("id")) == [0, 1, 2]


def landed(reply):
    return lambda forward: forward() and reply


FAULTS = {
    "lost request": lambda forward: None,
    "lost reply": landed(None),
    "garbled reply": landed(Reply(200, b"<html>")),
    "500 before": lambda forward: refusal("InternalServerError"),
    "500 after": landed(refusal("InternalServerError")),
    "503": lambda forward: refusal("ServiceUnavailable"),
    "409 to a proxy's resend": lambda forward: forward() and forward(),
    "too many requests": lambda forward: refusal("TooManyRequests"),
    "backlog": lambda forward: refusal("ResourceExhausted"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_neither_loses_nor_repeats_a_commit(own, relay, unity, name, fault):
    met = relay.once(lambda it: it.method == "POST" and it.path.endswith("/tables"), FAULTS[fault])
    create(own, name)
    assert met
    met = relay.once(is_update, FAULTS[fault])
    own.sql(f"INSERT INTO {name} VALUES 2")
    assert met and ids(own.table(name)) == [0, 1, 2]
    assert unity.table(name).latest == 1
    check_catalog_mirrors_log(unity.table(name))


def test_a_commit_that_loses_a_race_follows_the_winner(own, connected, relay, unity, name):
    create(own, name)
    connected.sql(f"TABLE {name}")

    def overtaken(forward):
        connected.sql(f"INSERT INTO {name} VALUES 3")
        return forward()

    relay.once(is_update, overtaken)
    own.sql(f"INSERT INTO {name} VALUES 2")
    assert (ids(own.table(name)), unity.table(name).latest) == ([0, 1, 2, 3], 2)


def test_many_writers_lose_nothing(own, connected, unity, name):
    def insert(run, start):
        for id in range(start, start + 8):
            run(f"INSERT INTO {name} VALUES {id}")

    def in_own_thread(statement):
        own._jvm.SparkSession.setActiveSession(own._jsparkSession)
        own.sql(statement)

    create(own, name, 0)
    with ThreadPoolExecutor() as pool:
        list(pool.map(insert, [in_own_thread, in_own_thread, connected.sql], [0, 8, 16]))
    assert ids(own.table(name)) == list(range(24))
    check_catalog_mirrors_log(unity.table(name))


def test_what_dead_writers_left_unpublished_is_read_and_published(own, connected, unity, name):
    connected.run(create, name, 0)
    ratified = {}
    for id in range(MAX_UNPUBLISHED):
        connected.sql(f"INSERT INTO {name} VALUES {id}")
        ratified |= {commit["version"]: commit for commit in unity.table(name).unpublished}
    table = unity.table(name)
    table.unpublished = list(ratified.values())
    for version in ratified:
        (table.directory / "_delta_log" / f"{version:020}.json").unlink()
    assert ids(own.table(name)) == list(range(MAX_UNPUBLISHED))
    own.sql(f"INSERT INTO {name} VALUES {MAX_UNPUBLISHED}")
    check_catalog_mirrors_log(unity.table(name))
    assert len(unity.table(name).unpublished) == 1


def test_an_expired_token_is_renewed(own, relay, unity, name):
    issuer = {"uri": f"http://127.0.0.1:{relay.port}/token", "clientId": CLIENT_ID}
    own.conf.unset("spark.sql.catalog.uc.token")
    own.conf.set("spark.sql.catalog.uc.auth.type", "oauth")
    for key, value in (issuer | {"clientSecret": CLIENT_SECRET}).items():
        own.conf.set(f"spark.sql.catalog.uc.auth.oauth.{key}", value)
    create(own, name)

    def expired(forward):
        unity.tokens = {TOKEN}
        return forward()

    relay.once(is_update, expired)
    own.sql(f"INSERT INTO {name} VALUES 2")
    assert [it.path for it in relay.requests].count("/token") == 2
    assert (ids(own.table(name)), unity.table(name).latest) == ([0, 1, 2], 1)


def test_the_token_is_shown_nowhere(own, relay, unity, name, tmp_path):
    create(own, name)
    stream = own.readStream.table(name).writeStream.format("delta").trigger(availableNow=True)
    query = stream.toTable(f"{name}_copy", checkpointLocation=str(tmp_path))
    finish(query)
    shown = [str(query.lastProgress), own.table(name)._jdf.queryExecution().analyzed().toJSON()]
    shown.append(query._jsq.streamingQuery().explainInternal(True))
    for statement in [
        "DESCRIBE EXTENDED $t",
        "DESCRIBE DETAIL $t",
        "DESCRIBE HISTORY $t",
        "SHOW TBLPROPERTIES $t",
        "EXPLAIN EXTENDED TABLE $t",
        "EXPLAIN FORMATTED TABLE $t",
        "EXPLAIN EXTENDED INSERT INTO $t VALUES 1",
        "EXPLAIN EXTENDED DELETE FROM $t WHERE id = 1",
    ]:
        shown.append(str(own.sql(statement.replace("$t", name)).collect()))

    def revoked(forward):
        unity.tokens = set()
        try:
            return forward()
        finally:
            unity.tokens = {TOKEN}

    relay.once(is_update, revoked)
    with pytest.raises(Exception, match="OCHRE_CATALOG_FAILURE.*401.*is not valid") as raised:
        own.sql(f"INSERT INTO {name} VALUES 2")
    assert ids(own.table(name)) == [0, 1]
    files = [*unity.table(name).directory.rglob("*"), *tmp_path.rglob("*")]
    shown += [str(raised.value), *(str(it.read_bytes()) for it in files if it.is_file())]
    assert [text for text in shown if TOKEN in text] == []


UPKEEP = ["OPTIMIZE $t", "REORG TABLE $t APPLY (PURGE)", "VACUUM $t"]


def test_upkeep_needs_the_catalogs_leave(own, unity, name):
    create(own, name)
    own.sql(f"INSERT INTO {name} VALUES 2")
    for statement in UPKEEP:
        with raises("DELTA_UNSUPPORTED_CATALOG_MANAGED_TABLE_OPERATION"):
            own.sql(statement.replace("$t", name))
    unity.allowed_upkeep = ["DATA_REORGANIZATION", "DATA_CLEANUP"]
    for statement in UPKEEP:
        own.sql(statement.replace("$t", name))
    assert own.sql(f"DESCRIBE DETAIL {name}").first().numFiles == 1
    assert ids(own.table(name)) == [0, 1, 2]


def test_access_by_path_is_refused(own, unity, name):
    create(own, name)
    assert ids(own.table(name)) == [0, 1]
    by_path = f"delta.`{unity.table(name).location}`"
    for statement in [
        "TABLE $t",
        "SELECT * FROM $t VERSION AS OF 0",
        "INSERT INTO $t VALUES 2",
        "CREATE OR REPLACE TABLE $t (id INT) USING delta",
        "VACUUM $t",
    ]:
        with raises("DELTA_PATH_BASED_ACCESS_TO_CATALOG_MANAGED_TABLE_BLOCKED"):
            own.sql(statement.replace("$t", by_path)).collect()


def test_only_a_catalog_makes_a_table_managed(own, name, path):
    feature = "TBLPROPERTIES (delta.feature.catalogManaged = 'supported')"
    with raises("DELTA_UNSUPPORTED_CATALOG_MANAGED_TABLE_CREATION"):
        create(own, f"delta.`{path}`", clauses=feature)
    create(own, name, clauses=feature)
    own.sql(f"CREATE TABLE delta.`{path}` SHALLOW CLONE {name}")
    own.sql(f"INSERT INTO delta.`{path}` VALUES 2")
    assert ids(own.table(f"delta.`{path}`")) == [0, 1, 2]


def test_names_in_ochres_own_catalog(own, unity, name, path):
    create(own, name, clauses=f"LOCATION '{path}'")
    with raises("TABLE_OR_VIEW_ALREADY_EXISTS"):
        create(own, name)
    own.sql(f"ALTER TABLE {name} RENAME TO {name}_new")
    own.sql(f"DELETE FROM {name}_new WHERE id = 0")
    assert ids(own.table(f"delta.`{path}`")) == [1]
    with raises("TABLE_OR_VIEW_NOT_FOUND"):
        own.table(name)
    with pytest.raises(Exception, match="no rows today"):
        own.sql(f"CREATE TABLE {name} USING delta AS SELECT int(raise_error('no rows today')) id")
    for odd in ["a?b", "a#b", "a%2Fb"]:
        create(own, f"uc.default.`{odd}`")
    listed = [row.tableName for row in own.sql("SHOW TABLES IN uc.default").collect()]
    assert listed == sorted(unity.tables) and name.split(".")[-1] not in listed
    assert {"a?b", "a#b", "a%2fb"} < set(listed)
    assert rows(own.sql("SHOW SCHEMAS IN uc")) == [("default",)]


@pytest.mark.parametrize(
    "option, value",
    [("uri", "ftp://127.0.0.1"), ("tokn", "misspelt"), ("vendCredentials", "maybe")],
)
def test_a_bad_option_is_named(own, name, option, value):
    own.conf.set(f"spark.sql.catalog.uc.{option}", value)
    with pytest.raises(Exception, match=f"OCHRE_INVALID_SETTING.*{option}"):
        own.table(name)


def test_a_table_on_s3_with_the_catalogs_keys_alone(
    unity, relay, s3_port, name, tmp_path, monkeypatch
):
    keys = {"s3.access-key-id": servers.S3_KEY, "s3.secret-access-key": servers.S3_SECRET}
    monkeypatch.setattr(unity, "warehouse", "s3a://lake/managed")
    monkeypatch.setattr(unity, "vend", lambda location: keys)
    monkeypatch.setattr(unity, "credential_seconds", 4)
    hadoop = servers.s3_settings(s3_port, "spark.hadoop.fs.s3a.")
    settings = own_catalog(relay.port) | {k: v for k, v in hadoop.items() if not k.endswith(".key")}
    settings["spark.driver.extraClassPath"] = servers.class_path(servers.S3_CLIENT)
    with closing(Peer(OCHRE, settings)) as process:
        process.run(live, name, str(tmp_path))
        for shown in ("DESCRIBE EXTENDED", "EXPLAIN EXTENDED TABLE"):
            assert servers.S3_SECRET not in str(process.sql(f"{shown} {name}"))
    renewals = [
        it for it in relay.requests if it.path.endswith(f"{name.split('.')[-1]}/credentials")
    ]
    assert len(renewals) > 1
