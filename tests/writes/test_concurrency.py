"""Several writers at once: nothing is lost, and nothing fails that need not."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import pyarrow
import pytest
from deltalake import DeltaTable, write_deltalake
from deltalake.exceptions import CommitFailedError

from support import servers
from support.checks import raises
from support.logs import commits, edit_commit, landing_later, log_file
from support.peer import Peer
from support.sessions import OCHRE, conf
from support.tables import (
    append_ids,
    create,
    ids,
    process_metric,
    read,
    reopened,
    table_rows,
    write,
)

WITH_AND_WITHOUT_VECTORS = pytest.mark.parametrize("has_vectors", [False, True])


def at_once(*actions):
    with ThreadPoolExecutor(len(actions)) as pool:
        for running in [pool.submit(action) for action in actions]:
            running.result()


def append_each(spark, path, numbers):
    for number in numbers:
        append_ids(spark, path, number, number + 1)


def race(path, appends, engines, settings, options):
    """One process for each of Ochre's writers. delta-rs writes from this one."""
    url = path.replace("s3a:", "s3:")

    def by_delta_rs(numbers):
        for number in numbers:
            row = pyarrow.table({"id": [number]})
            for attempts_left in reversed(range(20)):
                try:
                    write_deltalake(url, row, mode="append", storage_options=options)
                    break
                except CommitFailedError:
                    assert attempts_left

    with ExitStack() as stack:
        peers = [stack.enter_context(closing(Peer(OCHRE, settings))) for _ in range(engines[0])]
        peers[0].run(append_ids, path, -1, 0)
        at_once(*(partial(peer.run, lambda spark: spark.version) for peer in peers))
        writers = [partial(peer.run, append_each, path) for peer in peers]
        writers += [by_delta_rs] * engines[1]
        total = appends * len(writers)
        shares = [range(start, start + appends) for start in range(0, total, appends)]
        at_once(*map(partial, writers, shares))
        assert peers[-1].run(lambda spark: ids(read(spark, path))) == list(range(-1, total))
    history = DeltaTable(url, storage_options=options).history()
    assert sorted(entry["version"] for entry in history) == list(range(total + 1))


@pytest.mark.parametrize("store", ["disk", "s3"])
@pytest.mark.parametrize(
    ("appends", "engines"),
    [
        (12, (1, 1)),
        pytest.param(100, (4, 0), marks=pytest.mark.slow),
        pytest.param(100, (3, 1), marks=pytest.mark.slow),
    ],
)
def test_processes_append_at_once(request, path, store, appends, engines):
    settings, options = {"spark.master": "local[1]", "spark.driver.memory": "1g"}, None
    if store == "s3":
        port, path = request.getfixturevalue("s3_port"), f"s3a://lake/{uuid.uuid4()}"
        settings |= servers.s3_settings(port, "spark.hadoop.fs.s3a.")
        settings["spark.driver.extraClassPath"] = servers.class_path(servers.S3_CLIENT)
        options = servers.delta_rs_options(port)
    race(path, appends, engines, settings, options)


@WITH_AND_WITHOUT_VECTORS
def test_statements_on_different_rows_of_one_file_all_succeed(spark, path, has_vectors):
    table = create(spark, path, "id BIGINT, v INT", enableDeletionVectors=has_vectors)
    spark.sql(f"INSERT INTO {table} SELECT id, 0 FROM range(1, 9, 1, 1)")
    statements = [
        f"DELETE FROM {table} WHERE id = 2",
        f"DELETE FROM {table} WHERE id = 7",
        f"UPDATE {table} SET v = v + 1 WHERE id = 3",
        f"MERGE INTO {table} t USING (SELECT 3L AS id) s ON t.id = s.id "
        "WHEN MATCHED THEN UPDATE SET v = v + 10",
        f"INSERT INTO {table} VALUES (9, 0)",
        f"OPTIMIZE {table}",
    ]
    at_once(*(partial(spark.sql, statement) for statement in statements))
    assert table_rows(spark, path) == [(id, 11 if id == 3 else 0) for id in (1, 3, 4, 5, 6, 8, 9)]


def upsert_own_keys(spark, table, writer, rounds):
    """The keys of the writers alternate, and are too many for the core to know them all."""
    for number in range(rounds):
        keys = f"SELECT * FROM range({writer}, {40000 + 8 * number}, 8, 1)"
        spark.sql(f"""
            MERGE INTO {table} t USING ({keys}) s ON t.id = s.id
            WHEN MATCHED THEN UPDATE SET v = v + 1
            WHEN NOT MATCHED THEN INSERT (id, v) VALUES (s.id, 1)""")
    return process_metric(spark, "statementReruns")


@WITH_AND_WITHOUT_VECTORS
@pytest.mark.parametrize(
    ("processes", "rounds"), [(0, 3), pytest.param(4, 6, marks=pytest.mark.slow)]
)
def test_eight_writers_of_their_own_keys_all_finish(spark, path, has_vectors, processes, rounds):
    table = create(spark, path, "id BIGINT, v INT", enableDeletionVectors=has_vectors)
    spark.sql(f"INSERT INTO {table} SELECT id, 0 FROM range(0, 40000, 1, 1)")
    before = process_metric(spark, "statementReruns")
    with ExitStack() as stack:
        settings = {"spark.master": "local[1]", "spark.driver.memory": "1g"}
        runners = [
            stack.enter_context(closing(Peer(OCHRE, settings))).run for _ in range(processes)
        ]
        runners += [lambda work, *rest: work(spark, *rest) - before] * (8 - processes)
        with ThreadPoolExecutor(8) as pool:
            reruns = list(
                pool.map(lambda at: runners[at](upsert_own_keys, table, at, rounds), range(8))
            )
    expected = [(id, rounds - max(0, id // 8 - 4999)) for id in range(40000 + 8 * (rounds - 1))]
    assert table_rows(spark, path) == expected
    assert any(reruns) != has_vectors
    assert not Path(path, "_delta_log", "_ochre_queue").exists()


def upsert_while(spark, path, other_statement, key=1):
    """Another writer's statement commits after the MERGE has chosen its version."""
    spark.sql(other_statement.format(f"delta.`{path}`"))
    meanwhile = landing_later(path, len(commits(path)) - 1)
    late = spark.range(key, key + 1, 1, 1).select(meanwhile("id").alias("id"))
    late.createOrReplaceTempView("late")
    spark.sql(f"""
        MERGE INTO delta.`{path}` t USING late s ON t.id = s.id
        WHEN MATCHED THEN UPDATE SET v = v + 1
        WHEN NOT MATCHED THEN INSERT (id, v) VALUES (s.id, 0)""")


@pytest.fixture
def ledger(spark, path):
    write(spark.range(0, 4, 1, 2).selectExpr("id", "0 AS v"), path)
    return path


@pytest.mark.parametrize(
    ("other", "reruns", "expected"),
    [
        ("INSERT INTO {} VALUES (50, 0)", 0, [(0, 0), (1, 1), (2, 0), (3, 0), (50, 0)]),
        ("DELETE FROM {} WHERE id = 3", 0, [(0, 0), (1, 1), (2, 0)]),
        ("OPTIMIZE {}", 1, [(0, 0), (1, 1), (2, 0), (3, 0)]),
        ("UPDATE {} SET v = 5 WHERE id = 1", 1, [(0, 0), (1, 6), (2, 0), (3, 0)]),
    ],
)
def test_a_merge_runs_again_only_if_it_must(spark, ledger, other, reruns, expected):
    def counts():
        return [process_metric(spark, name) for name in ("statementReruns", "commitRetries")]

    before = counts()
    # A second evaluation of the source would fail: its UDF can put the commit back only once.
    upsert_while(spark, ledger, other)
    assert table_rows(spark, ledger) == expected
    assert counts() == [before[0] + reruns, before[1] + 1 - reruns]


@pytest.mark.parametrize(
    ("other", "reruns", "expected"),
    [
        ("DELETE FROM {} WHERE id = 0", 0, [(1, 1), (2, 0), (3, 0)]),
        ("UPDATE {} SET v = 5 WHERE id != 1", 0, [(0, 5), (1, 1), (2, 5), (3, 5)]),
        ("OPTIMIZE {}", 0, [(0, 0), (1, 1), (2, 0), (3, 0)]),
        ("UPDATE {} SET v = 5 WHERE id = 1", 1, [(0, 0), (1, 6), (2, 0), (3, 0)]),
        ("UPDATE {} SET id = 1 WHERE id = 3", 1, [(0, 0), (1, 1), (1, 1), (2, 0)]),
    ],
)
def test_with_vectors_only_the_same_rows_conflict(spark, ledger, other, reruns, expected):
    spark.sql(
        f"ALTER TABLE delta.`{ledger}` SET TBLPROPERTIES (delta.enableDeletionVectors = true)"
    )
    before = process_metric(spark, "statementReruns")
    upsert_while(spark, ledger, other)
    assert table_rows(spark, ledger) == expected
    assert process_metric(spark, "statementReruns") == before + reruns


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        ("DELETE FROM {} WHERE id = 0", [0, 1, 1, 1]),
        ("DELETE FROM {} WHERE id IN (0, 2)", [1, 0, 1, 0]),
    ],
)
def test_the_history_counts_the_vectors_as_they_were_committed(spark, path, other, expected):
    table = create(spark, path, "id BIGINT, v INT", enableDeletionVectors=True)
    spark.sql(f"INSERT INTO {table} SELECT id, 0 FROM range(0, 6, 1, 2)")
    upsert_while(spark, path, other)
    metrics = spark.sql(f"DESCRIBE HISTORY {table} LIMIT 1").first().operationMetrics
    names = ["FilesRemoved", *(f"DeletionVectors{it}" for it in ("Added", "Removed", "Updated"))]
    assert [int(metrics[f"numTarget{name}"]) for name in names] == expected


def test_the_number_of_reruns_is_a_setting(spark, ledger):
    with conf(spark, {"spark.ochre.conflicts.maxReruns": "0"}), raises("DELTA_CONCURRENT_DELETE"):
        upsert_while(spark, ledger, "OPTIMIZE {}")
    assert table_rows(spark, ledger) == [(id, 0) for id in range(4)]


def test_a_change_of_metadata_is_never_run_over(spark, ledger):
    with raises("DELTA_METADATA_CHANGED"):
        upsert_while(spark, ledger, "ALTER TABLE {} ADD CONSTRAINT zero CHECK (v = 0)")


@pytest.mark.parametrize(("level", "found"), [("Serializable", [6]), ("WriteSerializable", [0, 5])])
def test_isolation_from_a_blind_append(spark, ledger, level, found):
    def set_level(action):
        action.get("metaData", {}).get("configuration", {})["delta.isolationLevel"] = level

    edit_commit(ledger, 0, set_level)
    path = reopened(ledger)
    upsert_while(spark, path, "INSERT INTO {} VALUES (9, 5)", key=9)
    assert [v for id, v in table_rows(spark, path) if id == 9] == found


def test_vacuum_spares_the_files_of_a_commit_in_flight(spark, ledger):
    append_ids(spark, ledger, 4, 5)
    commit, held = log_file(ledger, 1), Path(f"{ledger}-held")
    commit.rename(held)
    commit.with_suffix(".crc").unlink()
    with conf(spark, {"spark.databricks.delta.vacuum.logging.enabled": "false"}):
        spark.sql(f"VACUUM delta.`{ledger}`")
    held.rename(commit)
    assert ids(read(spark, ledger)) == [0, 1, 2, 3, 4]
