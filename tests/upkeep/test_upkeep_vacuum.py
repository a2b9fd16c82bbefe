"""VACUUM, FSCK and manifests."""

import json
from pathlib import Path
from urllib.parse import quote

import pytest
from delta.tables import DeltaTable

from support.checks import raises
from support.logs import commits
from support.sessions import conf
from support.upkeep import DELTA, VECTORS, Table, age, job_descriptions

SHOPS = ["north pier", "09:30", "in/out", "tea+cake", "東京", "Zürich", "50%25", "a%20b"]


@pytest.fixture
def table(spark, path):
    return Table(spark, path)


def listed(result):
    return {Path(row.path.removeprefix("file:")) for row in result}


def rewrite_commit(table, version, change):
    actions = commits(table.path)[version]
    for action in actions:
        change(action)
    file = Path(table.path, "_delta_log", f"{version:020}.json")
    file.unlink()
    file.write_text("".join(json.dumps(action) + "\n" for action in actions))


@pytest.mark.parametrize("mode", ["FULL", "LITE"])
def test_odd_paths_are_compared_as_they_are_stored(table, mode):
    values = ", ".join(f"({at}, '{shop}')" for at, shop in enumerate(SHOPS))
    query = f"SELECT *, timestamp'2031-05-04 10:00:00.25' at FROM VALUES {values} v(id, shop)"
    table.create(query, layout="PARTITIONED BY (at, shop)")
    table.sql("UPDATE $t SET id = id + 100 WHERE id % 2 = 0")
    before, dead = table.rows(), table.on_disk() - set(table.live())
    assert len(dead) == 4

    assert listed(table.vacuum_now(f"{mode} DRY RUN")) == dead
    assert dead < table.on_disk()
    assert table.vacuum_now(mode)[0].path == f"file:{table.path}"

    assert table.on_disk() == set(table.live())
    assert table.rows() == before
    assert table.operations()[-2:] == ["VACUUM START", "VACUUM END"]
    assert table.last("commitInfo")[0]["operationMetrics"]["numDeletedFiles"] == "4"


@pytest.mark.parametrize("spelling", ["file:{}", "file://{}", "{}", "file:{}/x/..", "link"])
def test_a_live_deletion_vector_stays_however_its_path_is_spelled(tmp_path, table, spelling):
    table.create("SELECT id FROM range(0, 10, 1, 1)", VECTORS)
    table.sql("DELETE FROM $t WHERE id < 3")
    (vector,) = Path(table.path).rglob("deletion_vector_*")
    (tmp_path / "link").symlink_to(vector.parent)
    directory = tmp_path / "link" if spelling == "link" else spelling.format(vector.parent)

    def respell(action):
        if "add" in action:
            absolute = quote(f"{directory}/{vector.name}", safe=":/")
            action["add"]["deletionVector"].update(storageType="p", pathOrInlineDv=absolute)

    rewrite_commit(table, 1, respell)
    age(table.on_disk(), hours=1000)
    table.sql("VACUUM $t")
    table.vacuum_now()
    assert vector.exists()
    assert table.ids() == list(range(3, 10))


def test_a_deletion_vector_file_stays_while_one_of_its_data_files_is_live(table):
    table.create("SELECT id FROM range(0, 10, 1, 2)", VECTORS)
    table.sql("DELETE FROM $t WHERE id IN (0, 5)")
    (vector,) = Path(table.path).rglob("deletion_vector_*")
    table.sql("DELETE FROM $t WHERE id < 5")
    for mode in ["LITE", "FULL"]:
        table.vacuum_now(mode)
        assert table.on_disk() == {vector, *table.live()}
    assert table.ids() == [6, 7, 8, 9]


def test_retention(spark, table):
    table.create("SELECT 1 id")
    table.sql("INSERT OVERWRITE $t VALUES (2)")
    age(table.on_disk(), hours=1000)
    old, older, in_flight = (Path(table.path, f"{name}.parquet") for name in "abc")
    for file, hours in [(old, 200), (older, 400), (in_flight, 2)]:
        file.touch()
        age([file], hours)

    assert listed(table.sql("VACUUM $t RETAIN 300 HOURS DRY RUN")) == {older}
    short = "VACUUM $t RETAIN 1 HOURS DRY RUN"
    with conf(spark, {DELTA + "vacuum.retentionWindowIgnore.enabled": "true"}):
        assert listed(table.sql(short)) == {old, older}
    with conf(spark, {DELTA + "retentionDurationCheck.enabled": "false"}):
        assert listed(table.sql(short)) == {old, older, in_flight}
    for hours in (0, 1, 167):
        with raises("DELTA_VACUUM_RETENTION_PERIOD_TOO_SHORT"):
            table.sql(f"VACUUM $t RETAIN {hours} HOURS")
    with raises("DELTA_VACUUM_RETENTION_PERIOD_NEGATIVE"):
        DeltaTable.forPath(spark, table.path).vacuum(-1.0)
    DeltaTable.forPath(spark, table.path).vacuum()
    assert [file.exists() for file in (old, older, in_flight)] == [False, False, True]
    assert table.ids("VERSION AS OF 0") == [1]


def test_a_longer_retention_spares_files_whose_tombstones_a_checkpoint_forgot(table):
    table.create("SELECT 1 id", "delta.deletedFileRetentionDuration = '0 seconds'")
    first = table.on_disk()
    table.sql("INSERT OVERWRITE $t VALUES (2)")
    age(table.on_disk(), hours=1000)
    assert table.sql("VACUUM $t RETAIN 5 HOURS DRY RUN") == []
    assert listed(table.sql("VACUUM $t DRY RUN")) == first


def test_nothing_hidden_foreign_or_outside_is_deleted(spark, tmp_path, table):
    table.create("SELECT 1 id, 1 _p", layout="PARTITIONED BY (_p)")
    Table(spark, f"{table.path}/inner").create("SELECT 2 id")
    kept = [tmp_path / "outside/f", Path(table.path, "_checkpoints/f"), Path(table.path, ".f")]
    litter = [Path(table.path, "_p=1/f"), Path(table.path, "_change_data/f")]
    for file in kept + litter:
        file.parent.mkdir(exist_ok=True)
        file.touch()
    Path(table.path, "link").symlink_to(tmp_path / "outside")
    empty = Path(table.path, "_p=2")
    empty.mkdir()

    assert listed(table.vacuum_now("DRY RUN")) == {*litter, empty}
    table.vacuum_now()
    assert all(file.exists() for file in kept)
    assert not any(file.exists() for file in [*litter, empty])
    assert Table(spark, f"{table.path}/inner").ids() == [2]
    with raises("DELTA_TABLE_ONLY_OPERATION"):
        spark.sql(f"VACUUM '{table.path}/_p=1'")
    with raises("DELTA_TABLE_ONLY_OPERATION"):
        spark.sql(f"VACUUM '{tmp_path}/outside'")


def test_an_inventory_stands_in_for_the_listing(tmp_path, table):
    table.create("SELECT 1 id")
    named, unnamed, outside = Path(table.path, "a b"), Path(table.path, "c"), tmp_path / "d"
    for file in (named, unnamed, outside):
        file.touch()
    paths = [quote(str(file)) for file in (named, outside, *table.live())] + ["../d"]
    values = ", ".join(f"('{path}', 0L, false, 0L)" for path in paths)
    inventory = f"SELECT * FROM VALUES {values} v(path, length, isDir, modificationTime)"
    table.vacuum_now(f"USING INVENTORY ({inventory})")
    assert table.on_disk() == {unnamed, *table.live()}
    assert outside.exists()
    with raises("DELTA_INVALID_INVENTORY_SCHEMA"):
        table.sql("VACUUM $t USING INVENTORY (SELECT 'a' path)")


def test_many_files_are_listed_and_deleted_by_described_spark_jobs(spark, table):
    table.create("SELECT 1 id")
    for number in range(200):
        Path(table.path, f"d{number}").mkdir()
        for file in range(25):
            Path(table.path, f"d{number}/f{file}").touch()
    jobs = job_descriptions(spark, table.vacuum_now)
    steps = ["listing files", "deleting files", "checking directories", "deleting directories"]
    assert jobs == [f"VACUUM: {step} (file:{table.path})" for step in steps]
    assert table.on_disk() == set(table.live())
    assert not list(Path(table.path).glob("d*"))


def test_fsck_drops_missing_data_files_and_only_reports_a_missing_vector(table):
    table.create("SELECT id, id div 4 p FROM range(0, 12, 1, 1)", VECTORS, "PARTITIONED BY (p)")
    table.sql("DELETE FROM $t WHERE id = 5")
    lost, marked, _ = sorted(table.live())
    (vector,) = Path(table.path).rglob("deletion_vector_*")
    assert table.sql("FSCK REPAIR TABLE $t") == []
    lost.unlink()
    saved = vector.read_bytes()
    vector.unlink()
    report = [
        (f"p=0/{lost.name}", True, None, False),
        (f"p=1/{marked.name}", False, vector.name, True),
    ]

    assert sorted(map(tuple, table.sql("FSCK REPAIR TABLE $t DRY RUN"))) == report
    assert table.operations()[-1] == "DELETE"
    assert sorted(map(tuple, table.sql("FSCK REPAIR TABLE $t"))) == report
    vector.write_bytes(saved)
    assert table.ids() == [4, 6, 7, 8, 9, 10, 11]


def test_fsck_stops_at_an_error_that_is_no_definite_absence(table):
    table.create("SELECT id FROM range(0, 2, 1, 2)")
    lost, unreadable = table.live()
    lost.unlink()
    unreadable.unlink()
    unreadable.symlink_to(unreadable)
    with raises("OCHRE_STORAGE_FAILURE"):
        table.sql("FSCK REPAIR TABLE $t")
    assert len(table.live()) == 2


def manifests(table):
    top = Path(table.path, "_symlink_format_manifest")
    found = {file.parent.name: file.read_text() for file in top.rglob("manifest")}
    return {name: sorted(text.splitlines()) for name, text in found.items()}


def live_by_directory(table):
    files = {}
    for file in sorted(table.live()):
        files.setdefault(file.parent.name, []).append(f"file:{file}")
    return files


def test_manifests_on_request_and_after_each_commit(spark, table):
    query = "SELECT id, concat('a:', id % 3) p FROM range(0, 12, 1, 2)"
    table.create(query, layout="PARTITIONED BY (p)")
    DeltaTable.forPath(spark, table.path).generate("symlink_format_manifest")
    assert manifests(table) == live_by_directory(table)
    table.sql("INSERT INTO $t VALUES (20, 'new')")
    assert "p=new" not in manifests(table)
    for statement in [
        "ALTER TABLE $t SET TBLPROPERTIES (delta.compatibility.symlinkFormatManifest.enabled=true)",
        "INSERT INTO $t VALUES (21, null)",
        "DELETE FROM $t WHERE p = 'a:1'",
        "UPDATE $t SET id = 99 WHERE id = 0",
        "OPTIMIZE $t",
        "RESTORE $t VERSION AS OF 2",
        "TRUNCATE TABLE $t",
    ]:
        table.sql(statement)
        assert manifests(table) == live_by_directory(table), statement


def test_manifests_that_would_mislead_are_refused(table):
    table.create("SELECT id FROM range(0, 4, 1, 1)", VECTORS)
    with raises("DELTA_MODE_NOT_SUPPORTED"):
        table.sql("GENERATE other FOR TABLE $t")
    table.sql("DELETE FROM $t WHERE id = 1")
    with raises("DELTA_UNSUPPORTED_GENERATE_WITH_DELETION_VECTORS"):
        table.sql("GENERATE symlink_format_manifest FOR TABLE $t")
    table.sql("ALTER TABLE $t SET TBLPROPERTIES (delta.columnMapping.mode = 'name')")
    with raises("DELTA_UNSUPPORTED_MANIFEST_GENERATION_WITH_COLUMN_MAPPING"):
        table.sql("GENERATE symlink_format_manifest FOR TABLE $t")
