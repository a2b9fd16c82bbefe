"""The subcommands of `ochre` that read rows or change a table."""

import json
import os
import time
from pathlib import Path

import pytest

from support.checks import rows
from support.command import drawn, objects, ochre
from support.logs import actions, commits, log_file
from support.tables import append_ids, changes, create, data_files, read, table_rows, write

DAY = 86_400


@pytest.fixture
def table(spark, path):
    """Two partitions of four files each, with a change feed and one deleted row."""
    features = {"enableChangeDataFeed": "true", "enableDeletionVectors": "true"}
    name = create(spark, path, "id BIGINT, x BIGINT, p BIGINT", "PARTITIONED BY (p)", **features)
    write(spark.range(0, 400, 1, 4).selectExpr("id", "id * 37 % 400 AS x", "id % 2 AS p"), path)
    spark.sql(f"DELETE FROM {name} WHERE id = 7")
    return path


def test_optimize(spark, table):
    before = table_rows(spark, table)
    (done,) = objects("optimize", table, "--where", "p = 1")
    assert (done["removed"]["files"], done["added"]["files"]) == (4, 1)
    assert ochre("optimize", table).startswith("Rewrote 4 files (")
    assert ochre("optimize", table) == "No file is worth rewriting.\n"
    assert table_rows(spark, table) == before
    assert [it["operation"] for it in objects("history", table, "-n3")] == ["OPTIMIZE"] * 2 + [
        "DELETE"
    ]
    assert "DELTA_NON_PARTITION_COLUMN_REFERENCE" in ochre(
        "optimize", table, "--where", "id = 1", code=2
    )


def test_zorder_with_a_size_from_the_settings(spark, table, tmp_path):
    before, settings = table_rows(spark, table), tmp_path / "settings"
    settings.write_text(
        "! a comment\nspark.databricks.delta.optimize.\\\n    maxFileSize : 1500 \n"
    )
    ochre("optimize", table, "--zorder", "id, x", "--settings", settings)
    assert json.loads(actions(table, "commitInfo")[0]["operationParameters"]["zOrderBy"]) == [
        "id",
        "x",
    ]
    assert len(objects("files", table, "--where", "x < 10")) < len(objects("files", table)) > 2
    assert table_rows(spark, table) == before
    assert "DELTA_ZORDERING_COLUMN_DOES_NOT_EXIST" in ochre(
        "optimize", table, "--zorder", "absent", code=2
    )


def test_long_work_shows_its_progress(spark, path):
    write(spark.range(0, 200_000, 1, 4).selectExpr("sha2(string(id), 256) AS noise"), path)
    progress = drawn("optimize", path)
    assert "OPTIMIZE: rewriting files" in progress and "100%" in progress


def test_restore(spark, table):
    assert ochre("restore", table, "--to", 1).startswith("Brought back 1 file (")
    assert table_rows(spark, table) == table_rows(spark, table, versionAsOf=1)
    os.utime(log_file(table, 0), (time.time() - 2 * DAY,) * 2)
    yesterday = time.strftime("%Y-%m-%d %H:%M", time.gmtime(time.time() - DAY))
    assert objects("restore", table, "--to", yesterday)[0]["removed"]["files"] == 8
    assert read(spark, table).count() == 0
    assert "neither a version nor a time" in ochre("restore", table, "--to", "soon", code=2)
    assert len(commits(table)) == 5


def test_head(spark, table):
    assert len(objects("head", table)) == 10 and objects("head", table, "-n0") == []
    found = objects("head", table, "-n", 1000, "--where", "id BETWEEN 6 AND 8")
    assert sorted(tuple(it.values()) for it in found) == rows(
        read(spark, table).where("id IN (6, 8)")
    )
    text = ochre("head", table, "--version=1", "--where", "id = 7")
    assert [line.split() for line in text.splitlines()] == [["id", "x", "p"], ["7", "259", "1"]]


def test_head_prints_each_kind_of_value_as_json(spark, path):
    values = {
        "double('NaN')": "NaN",
        "1.50": 1.5,
        "'a\"\\n'": 'a"\n',
        "DATE '2031-01-02'": "2031-01-02",
        "TIMESTAMP '2031-01-02 03:04:05Z'": "2031-01-02T03:04:05Z",
        "map(1, array(named_struct('ok', true), NULL))": {"1": [{"ok": True}, None]},
        "X'00ff'": "00ff",
    }
    write(spark.range(1).selectExpr(*(f"{sql} AS c{n}" for n, sql in enumerate(values))), path)
    assert list(objects("head", path)[0].values()) == list(values.values())


def test_changes_are_sparks(spark, table):
    spark.sql(f"UPDATE delta.`{table}` SET x = -1 WHERE id = 8")
    spark.sql(f"DELETE FROM delta.`{table}` WHERE p = 1")
    ochre("restore", table, "--to", 1)

    def feed(*bounds):
        return sorted(tuple(it.values())[:-1] for it in objects("changes", table, *bounds))

    assert feed("--from", 0) == changes(spark, table)
    assert feed("--from", 2, "--to", 3) == changes(spark, table, 2, endingVersion=3)
    assert len(ochre("changes", table, "--from", 2, "--to", 2).splitlines()) == 2


def test_changes_of_a_table_without_a_feed_are_refused(spark, path):
    append_ids(spark, path, 0, 1)
    assert "DELTA_MISSING_CHANGE_DATA" in ochre("changes", path, "--from", 0, code=2)


def test_vacuum_deletes_what_its_dry_run_lists(spark, path):
    append_ids(spark, path, 0, 1)
    old, young = Path(path, "old.parquet"), Path(path, "young.parquet")
    old.touch()
    young.touch()
    for file in set(data_files(path)) - {young}:
        os.utime(file, (time.time() - 8 * DAY,) * 2)
    assert objects("vacuum", path, "--dry-run") == [{"location": str(old)}]
    assert objects("vacuum", path, "--retain-hours", 24 * 9) == []
    assert old.exists()
    assert ochre("vacuum", path) == f"{old}\nDeleted 0 B in 1 path.\n"
    assert "RETENTION" in ochre("vacuum", path, "--retain-hours", 0, code=2)
    assert young.exists() and not old.exists()
    ochre("vacuum", path, "--retain-hours", 0, "--skip-retention-check")
    assert not young.exists() and table_rows(spark, path) == [(0,)]


def test_checkpoint_says_what_it_cleaned(table):
    assert ochre("checkpoint", table) == "Checkpointed version 2.\nDeleted nothing of the log.\n"
    log = Path(table, "_delta_log")
    for version in (0, 1):
        os.utime(log_file(table, version), (time.time() - 40 * DAY + version,) * 2)
    sizes = {file: file.stat().st_size for file in log.glob("0*")}
    (done,) = objects("checkpoint", table)
    gone = [size for file, size in sizes.items() if not file.exists()]
    assert gone and done["cleaned"] == {"firstVersion": 1, "files": len(gone), "bytes": sum(gone)}
