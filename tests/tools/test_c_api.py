"""The C API, through a C program."""

import json
import os
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from support.checks import rows
from support.logs import commits, plant_property
from support.pages import blocks
from support.processes import finish, start
from support.sessions import FIXTURES, NATIVE, ROOT

LATEST = -1
SCHEMA = pa.schema([pa.field("id", pa.int64(), nullable=False), ("shop", pa.string())])
VALGRIND = ["valgrind", "--quiet", "--error-exitcode=99", "--leak-check=full"]


def compile_c(source, program):
    options = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-I", ROOT / "native/capi/include"]
    libraries = ["-L", NATIVE, f"-Wl,-rpath,{NATIVE}", "-lochre"]
    finish(start(["cc", *options, source, *libraries, "-o", program]))
    return program


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_c(FIXTURES / "client.c", tmp_path_factory.mktemp("c") / "client")


@pytest.fixture
def client(program, path):
    def run(version, *words, under=()):
        return finish(start([*under, program, path, version, *words])).splitlines()

    return run


@pytest.fixture
def table(path):
    """Ids 0 to 9 in the shop `a b` at version 0, and 10 in the null shop at version 1."""
    for ids, shop in [(range(10), "a b"), ([10], None)]:
        data = pa.table({"id": ids, "shop": [shop] * len(ids)}, SCHEMA)
        write_deltalake(path, data, mode="append", partition_by=["shop"])
    return Path(path)


def put(table, name, ids, kind="int64"):
    pq.write_table(pa.table({"id": pa.array(ids, kind)}), table / name)
    return name


def contents(path):
    found = DeltaTable(path).to_pyarrow_dataset().to_table().to_pylist()
    return sorted(tuple(row.values()) for row in found)


def live_ids(lines):
    """Reads the listed files as an engine would."""
    found = []
    for location, size, count, _, deleted in (line.split("|") for line in lines):
        ids = pq.ParquetFile(location).read()["id"].to_pylist()
        assert (int(size), int(count)) == (os.path.getsize(location), len(ids))
        found += [id for at, id in enumerate(ids) if str(at) not in deleted.split()]
    return sorted(found)


def test_opens_a_version_and_gives_its_schema(client, table):
    version, schema, *partitioning = client(LATEST, "describe")
    assert (version, partitioning) == ("1", ["shop"])
    assert json.loads(schema) == json.loads(DeltaTable(table).schema().to_json())
    assert client(0, "describe")[0] == "0"
    assert client(2, "describe")[0].startswith("error 1 DELTA_VERSION_NOT_FOUND")


def test_lists_the_files_for_a_predicate(client, table):
    assert live_ids(client(LATEST, "files")) == list(range(11))
    assert live_ids(client(0, "files")) == list(range(10))
    assert [line.split("|")[3] for line in client(LATEST, "files", "id > 9")] == ["NULL"]
    assert [line.split("|")[3] for line in client(LATEST, "files", "shop = 'a b'")] == ["a b"]
    assert client(LATEST, "files", "id >")[0].startswith("error 1 OCHRE_INVALID_PREDICATE")


def test_commits_and_checkpoints(client, table):
    (first,) = (line.split("|")[0] for line in client(0, "files"))
    stats = '{"numRecords":1,"minValues":{"id":21},"maxValues":{"id":21},"nullCount":{"id":0}}'
    added = ["add", put(table, "100% new", [20]), "x", "add", put(table, "b", [21]), "NULL"]
    assert client(LATEST, "commit", *added, "stats", stats, "remove", first) == ["2"]
    assert contents(table) == [(10, None), (20, "x"), (21, None)]
    assert live_ids(client(LATEST, "files", "id = 10")) == [10, 20]
    for version in range(3, 11):
        assert client(2, "commit", "add", put(table, f"{version}", [0]), "x") == [str(version)]
    assert (table / "_delta_log" / f"{10:020}.checkpoint.parquet").exists()
    assert len(contents(table)) == 11


def test_a_commit_keeps_manifests_current(client, table):
    plant_property(table, "delta.compatibility.symlinkFormatManifest.enabled", "true")
    assert client(LATEST, "commit", "add", put(table, "new", [20]), "x") == ["2"]
    (listed,) = (table / "_symlink_format_manifest/shop=x/manifest").read_text().splitlines()
    assert listed.endswith(f"{table}/new")


def test_a_failed_checkpoint_is_a_warning_and_the_commit_stands(client, table):
    plant_property(table, "delta.deletedFileRetentionDuration", "a while")
    for version in range(2, 10):
        client(LATEST, "commit", "add", put(table, f"{version}", [0]), "x")
    version, *warnings = client(LATEST, "commit", "add", put(table, "last", [0]), "x")
    assert version == "10" and len(commits(table)) == 11
    assert any("Version 10" in warning and "checkpoint" in warning for warning in warnings)


def test_a_change_conflicts_only_with_what_it_read(client, table):
    (first,) = (line.split("|")[0] for line in client(0, "files"))
    assert client(0, "commit", "remove", first)[0].startswith("error 3 DELTA_CONCURRENT_APPEND")
    assert client(0, "commit", "remove", first, "read", "shop = 'a b'") == ["2"]
    assert client(1, "commit", "remove", first, "read", "id < 0")[0].startswith("error 3 ")
    assert contents(table) == [(10, None)]


def test_a_repeated_commit_adds_its_rows_once(client, table):
    change = ["commit", "add", put(table, "a", [20]), "x"]
    assert client(LATEST, *change, "app", "loader", 7) == ["2"]
    assert client(LATEST, *change, "app", "loader", 7) == ["-1"]
    assert client(1, *change) == ["3"]
    assert live_ids(client(LATEST, "files")) == [*range(11), 20]


def test_files_that_do_not_fit_are_refused(client, table):
    put(table.parent, "outside", [1])
    pq.write_table(pa.table({"id": [1], "other": [1]}), table / "wide")
    (table / "text").write_text("not Parquet at all")
    (first,) = (line.split("|")[0] for line in client(0, "files"))
    good = ["add", put(table, "good", [1]), "x"]
    for cause, change in {
        "does not exist": ["add", "absent", "x"],
        "OCHRE_CORRUPT_FILE": ["add", "text", "x"],
        "below the table's root": ["add", "../outside", "x"],
        "not hidden": ["add", put(table, "_hidden", [1]), "x"],
        "column other does not fit": ["add", "wide", "x"],
        "column id does not fit": ["add", put(table, "doubles", [1], "float64"), "x"],
        "DELTA_NOT_NULL_CONSTRAINT_VIOLATED": ["add", put(table, "nulls", [1, None]), "x"],
        "given twice": good + good,
        "has it already": ["add", os.path.relpath(first, table), "a b"],
        "numRecords = 1": [*good, "stats", '{"numRecords": 2}'],
        "does not have it": [*good, "remove", table / "good"],
    }.items():
        assert cause in client(LATEST, "commit", *change)[0]
    assert len(commits(table)) == 2
    DeltaTable(table).alter.add_constraint({"small": "id < 100"})
    assert "the constraint small" in client(LATEST, "commit", *good)[0]


def test_null_and_malformed_arguments_are_errors(client, table):
    errors = client(LATEST, "misuse")
    assert len(errors) == 7 and all(e.startswith("error 1 OCHRE_INVALID_REQUEST") for e in errors)


def test_the_manuals_example(table, tmp_path):
    """It is strict C99 without a warning. tests/manual runs the commands that the page shows."""
    (source,) = [it.code for it in blocks(ROOT / "docs/c-api.md") if it.language == "c"]
    (tmp_path / "example.c").write_text(source)
    example = compile_c(tmp_path / "example.c", tmp_path / "example")
    assert finish(start([example, table, "id = 10"])).endswith(".parquet: 0 deleted rows\n")


@pytest.fixture
def table_with_vectors(spark, path):
    spark.sql(f"""
        CREATE TABLE delta.`{path}` USING delta PARTITIONED BY (shop)
        TBLPROPERTIES (delta.enableDeletionVectors = true, delta.enableRowTracking = true)
        AS SELECT id, 'a' AS shop FROM range(0, 10, 1, 1)""")
    spark.sql(f"DELETE FROM delta.`{path}` WHERE id % 4 = 1")
    return Path(path)


def test_deleted_rows_are_listed_and_a_lost_vector_is_an_error(client, table_with_vectors):
    (line,) = client(LATEST, "files")
    assert line.endswith("|10|a|1 5 9 ") and live_ids([line]) == [0, 2, 3, 4, 6, 7, 8]
    next(table_with_vectors.rglob("deletion_vector_*.bin")).unlink()
    assert [line[:28] for line in client(LATEST, "files")] == ["error 4 DELTA_FILE_NOT_FOUND"] * 2


def test_both_spark_connectors_read_a_commit(client, table_with_vectors, spark, peer, path):
    assert client(LATEST, "commit", "add", put(table_with_vectors, "new", [20]), "b") == ["2"]
    query = f"SELECT id, shop FROM delta.`{path}` WHERE id > 7 ORDER BY id"
    assert rows(spark.sql(query)) == peer.sql(query) == [(8, "a"), (20, "b")]


@pytest.mark.skipif(not shutil.which("valgrind"), reason="valgrind is not installed")
def test_is_clean_under_valgrind(client, table_with_vectors):
    def checked(*words):
        return client(*words, under=VALGRIND)

    (line,) = checked(LATEST, "files", "id < 5 AND shop = 'a'")
    added = ["add", put(table_with_vectors, "new", [20]), "NULL"]
    assert checked(LATEST, "commit", *added, "remove", line.split("|")[0]) == ["2"]
    assert checked(0, "describe")[0] == "0"
    assert len(checked(LATEST, "misuse")) == 7
