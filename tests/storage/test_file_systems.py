"""Commits where the store is neither a plain disk nor one that the core has a client for."""

import sys
from contextlib import closing
from pathlib import Path

import pytest

from support import servers
from support.checks import raises
from support.launch import build_application
from support.logs import commits, landing_later
from support.peer import Peer
from support.processes import finish, run_script, start
from support.sessions import DELTA_SPARK, FIXTURES, JAR, OCHRE, conf
from support.stores import live_through, table_ids
from support.tables import append_ids, write

LEDGER = {"spark.delta.logStore.file.impl": "Ledger"}


@pytest.fixture(scope="module")
def ledger_jar(tmp_path_factory):
    api = servers.class_path(servers.LOG_STORE_API)
    return build_application(FIXTURES / "Ledger.java", tmp_path_factory.mktemp("jar"), api)


@pytest.fixture(scope="module")
def own(tmp_path_factory, ledger_jar):
    """Calls a function, under some settings, in a session with our file system and log store."""
    foreign = build_application(FIXTURES / "Foreign.java", tmp_path_factory.mktemp("jar"))
    jars = [JAR, foreign, ledger_jar, servers.class_path(servers.LOG_STORE_API)]
    with closing(Peer(OCHRE, {"spark.jars": ",".join(map(str, jars))})) as process:

        def run(settings, function, *args):
            with process.conf(settings):
                return process.run(function, *args)

        yield run


def race_for_a_version(spark, url, path):
    """Another writer's commit lands after this one has chosen its version."""
    append_ids(spark, url, 0, 1)
    append_ids(spark, url, 1, 2)
    write(spark.range(2, 3, 1, 1).select(landing_later(path, 1)("id").alias("id")), url)
    assert table_ids(spark, url) == [0, 1, 2] and len(commits(path)) == 3


@pytest.mark.parametrize("scheme", ["viewfs", "hdfs"])
def test_a_mount_commits_as_the_store_behind_it_does(spark, tmp_path, scheme):
    settings = {
        "fs.hdfs.impl": "org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme",
        "fs.viewfs.mounttable.mounts.link./data": tmp_path.as_uri(),
    }
    with conf(spark, settings):
        race_for_a_version(spark, f"{scheme}://mounts/data/table", tmp_path / "table")
        live_through(spark, f"{scheme}://mounts/data/a b", tmp_path / "state")


@pytest.mark.parametrize(
    ("scheme", "more"),
    [
        *((scheme, {}) for scheme in ["wasb", "wasbs", "ofs", "o3fs", "abfs"]),
        ("one", {"fs.AbstractFileSystem.one.impl": "Foreign$Context"}),
        ("two", {"spark.delta.logStore.two.impl": "io.delta.storage.AzureLogStore"}),
        ("three", {"spark.ochre.storage.atomicRenameSchemes": "three"}),
    ],
)
def test_stores_that_commit_by_renaming(own, path, scheme, more):
    own({f"fs.{scheme}.impl": "Foreign", **more}, race_for_a_version, f"{scheme}://{path}", path)


def test_a_store_of_which_nothing_is_known_is_not_written(own, path):
    with raises("OCHRE_UNSAFE_COMMIT"):
        own({"fs.unknown.impl": "Foreign"}, append_ids, f"unknown://{path}", 0, 1)


def test_commits_and_listings_go_through_a_named_log_store(own, path, tmp_path):
    own(LEDGER, live_through, path, tmp_path / "state")
    recorded = sorted(file.name for file in Path(f"{path}.ledger").iterdir())
    assert recorded == sorted(file.name for file in Path(path, "_delta_log").glob("*.json"))


@pytest.mark.slow
def test_delta_spark_and_ochre_take_turns_through_one_log_store(own, ledger_jar, path):
    with closing(Peer(DELTA_SPARK, {**LEDGER, "spark.jars": str(ledger_jar)})) as peer:
        for start_id in range(0, 6, 2):
            own(LEDGER, append_ids, path, start_id, start_id + 1)
            peer.run(append_ids, path, start_id + 1, start_id + 2)
        assert own(LEDGER, table_ids, path) == peer.run(table_ids, path) == list(range(6))


RACING_APPENDS = """
    import os
    from concurrent.futures import ThreadPoolExecutor
    from support.stores import table_ids
    from support.tables import append_ids

    path = sys.argv[1]
    append_ids(spark, path, 0, 1)
    list(ThreadPoolExecutor(4).map(lambda id: append_ids(spark, path, id, id + 1), range(1, 24)))
    has_lock = os.path.exists(f"{path}/_delta_log/.ochre.lock")
    print(table_ids(spark, path) == list(range(24)), has_lock)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it takes calls away with seccomp")
@pytest.mark.parametrize("lacking", [pytest.param("links", marks=pytest.mark.slow), "renames"])
def test_a_mount_without_hard_links(path, tmp_path, lacking):
    launcher = tmp_path / "poor_mount"
    finish(start(["cc", "-o", launcher, FIXTURES / "poor_mount.c"]))
    printed = run_script(RACING_APPENDS, path, launcher=[launcher, lacking])
    assert printed.split() == ["True", str(lacking == "renames")]
