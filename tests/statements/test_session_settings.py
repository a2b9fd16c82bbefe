"""Settings whose effect no answer shows. sql/settings.sql has those that change an answer."""

import json
import time
from pathlib import Path

import pyarrow.parquet
import pytest

from support.checks import raises
from support.logs import actions, add_action, log_file, write_commit
from support.sessions import conf
from support.tables import append_ids, checkpoint, data_files, files_read, ids, read, write
from support.upkeep import DELTA, VECTORS, Table, await_background


@pytest.mark.parametrize(
    ("name", "query"),
    [
        ("stats.skipping", "SELECT id FROM $t WHERE id = 1"),
        ("stats.limitPushdown.enabled", "SELECT id FROM $t LIMIT 1"),
    ],
)
def test_skipping_can_be_switched_off(spark, path, name, query):
    append_ids(spark, path, 0, 4, files=4)
    query = query.replace("$t", f"delta.`{path}`")
    assert files_read(spark.sql(query)) == 1
    with conf(spark, {DELTA + name: "false"}):
        assert files_read(spark.sql(query)) == 4


def test_answers_from_the_log_can_be_switched_off(spark, path):
    append_ids(spark, path, 0, 4)
    data_files(path)[0].unlink()
    assert read(spark, path).count() == 4
    with (
        conf(spark, {DELTA + "optimizeMetadataQuery.enabled": "false"}),
        raises("FAILED_READ_FILE"),
    ):
        read(spark, path).count()


def test_statistics_and_checksum_files_can_be_left_out(spark, path):
    off = {DELTA + name: "false" for name in ("stats.collect", "writeChecksumFile.enabled")}
    with conf(spark, off):
        append_ids(spark, path, 0, 4)
    assert "minValues" not in json.loads(actions(path, "add")[0]["stats"])
    assert not log_file(path, 0, "crc").exists()


@pytest.mark.settings({"spark.sql.adaptive.enabled": "true"})
def test_the_session_can_ask_for_fewer_files(spark, path):
    with conf(spark, {DELTA + "optimizeWrite.enabled": "true"}):
        append_ids(spark, path, 0, 8, files=4)
    assert len(actions(path, "add")) == 1
    with conf(spark, {DELTA + "autoCompact.enabled": "true", DELTA + "autoCompact.minNumFiles": 3}):
        append_ids(spark, path, 8, 10, files=2)
    await_background(spark)
    assert len(Table(spark, path).live()) == 1


def test_optimize_folds_in_vectors_from_the_stated_share_on(spark, path):
    table = Table(spark, path).create("SELECT id FROM range(0, 10, 1, 1)", VECTORS)
    table.sql("DELETE FROM $t WHERE id < 2")
    for share, keeps_vector in [("0.3", True), ("0.1", False)]:
        # No file is then small, which would be another reason to rewrite it.
        settings = {"optimize.maxDeletedRowsRatio": share, "optimize.minFileSize": "1"}
        with conf(spark, {DELTA + name: value for name, value in settings.items()}):
            table.sql("OPTIMIZE $t")
        assert ["deletionVector" in add for add in table.live().values()] == [keeps_vector]


def test_the_session_can_make_vacuum_go_by_the_log_alone(spark, path):
    table = Table(spark, path).create("SELECT 1 id")
    stray = Path(path, "stray.parquet")
    stray.touch()
    with conf(spark, {DELTA + "vacuum.lite.enabled": "true"}):
        table.vacuum_now()
        assert stray.exists()
        table.vacuum_now("FULL")
    assert not stray.exists()


def test_a_checkpoint_has_the_tables_codec(spark, path):
    write(spark.range(1), path, **{"delta.parquet.compression.codec": "zstd"})
    checkpoint(spark, path)
    footer = pyarrow.parquet.read_metadata(log_file(path, 1, "checkpoint.parquet"))
    assert footer.row_group(0).column(0).compression == "ZSTD"


def test_a_large_table_gets_its_checkpoint_in_the_background(spark, path):
    append_ids(spark, path, 0, 1, **{"delta.checkpointInterval": "2"})
    stats = json.dumps({"numRecords": 1, "minValues": {"id": 9}, "maxValues": {"id": 9}})
    add = add_action(path, data_files(path)[0].name, stats=stats)["add"]
    write_commit(path, 1, *({"add": {**add, "path": f"{n}.parquet"}} for n in range(10_001)))
    append_ids(spark, path, 1, 2)
    threads = spark._jvm.Thread.getAllStackTraces().keySet().toString()
    assert "ochre-checkpoints" in threads
    deadline = time.monotonic() + 60
    while not Path(path, "_delta_log", "_last_checkpoint").exists():
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert ids(read(spark, path).where("id < 9")) == [0, 1]


@pytest.mark.parametrize("name", ["conflicts.maxReruns", "cache.maxBytes", "fastPath.nativeWrite"])
def test_a_malformed_setting_is_named(spark, path, name):
    with (
        conf(spark, {f"spark.ochre.{name}": "plenty"}),
        pytest.raises(Exception, match=f"OCHRE_INVALID_SETTING.*{name} is 'plenty'"),
    ):
        append_ids(spark, path, 0, 1)


def test_a_misspelt_setting_is_refused_by_reads_and_writes(spark, path):
    append_ids(spark, path, 0, 1)
    message = "no setting spark.ochre.fastPath.nativeReads. Did you mean .*fastPath.nativeRead[?]"
    with conf(spark, {"spark.ochre.fastPath.nativeReads": "false"}):
        with pytest.raises(Exception, match=message):
            append_ids(spark, path, 1, 2)
        with pytest.raises(Exception, match=message):
            read(spark, path).collect()
    assert ids(read(spark, path)) == [0]
