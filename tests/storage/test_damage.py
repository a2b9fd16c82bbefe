"""A damaged table reads whole or fails by naming the file. It never yields fewer rows."""

import json
import re
import shutil
from pathlib import Path

import pyarrow.parquet as parquet
import pytest

from support.checks import raises
from support.logs import actions, edit_commit, log_file, write_commit
from support.tables import append_ids, create, data_files, ids, read, reopened, write

EVERY_ID = list(range(25))


@pytest.fixture(scope="module")
def original(spark, tmp_path_factory):
    path = tmp_path_factory.mktemp("original")
    for id in EVERY_ID:
        append_ids(spark, path, id, id + 1)
    return path


@pytest.fixture
def table(original, path):
    """Commits 0 to 24, with checkpoints at 10 and 20."""
    return shutil.copytree(original, path, ignore=shutil.ignore_patterns("*.crc"))


def hint(table):
    return Path(table, "_delta_log", "_last_checkpoint")


def cut_short(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 3 // 4])


def write_parts(table, numbers, count):
    whole = parquet.read_table(log_file(table, 20, "checkpoint.parquet"))
    size = -(-len(whole) // count)
    for number in numbers:
        part = log_file(table, 20, f"checkpoint.{number:010}.{count:010}.parquet")
        parquet.write_table(whole.slice((number - 1) * size, size), part)


def leave_two_of_three_parts(table):
    write_parts(table, [1, 3], 3)
    log_file(table, 20, "checkpoint.parquet").unlink()


def use_windows_line_ends(table):
    file = log_file(table, 23)
    file.write_bytes(b"\r\n" + file.read_bytes().replace(b"\n", b"\r\n\r\n"))


def add_unknown_things(table):
    edit_commit(table, 23, lambda action: action.get("add", {}).update(novelty=[{"a": 1}]))
    write_commit(table, 25, {"novelAction": {"a": 1}})


HARMLESS = {
    "no hint": lambda table: hint(table).unlink(),
    "stale hint": lambda table: hint(table).write_text(json.dumps({"version": 10, "size": 13})),
    "garbled hint": lambda table: hint(table).write_text("{nonsense"),
    "dangling hint": lambda table: log_file(table, 20, "checkpoint.parquet").unlink(),
    "short checkpoint": lambda table: cut_short(log_file(table, 20, "checkpoint.parquet")),
    "incomplete parts": leave_two_of_three_parts,
    "competing checkpoints": lambda table: write_parts(table, [1, 2], 2),
    "line ends": use_windows_line_ends,
    "unknown things": add_unknown_things,
}


@pytest.mark.parametrize("damage", HARMLESS)
def test_damage_that_the_log_outlives(spark, table, damage):
    HARMLESS[damage](table)
    assert ids(read(spark, table)) == EVERY_ID
    append_ids(spark, table, 25, 26)
    assert read(spark, table).count() == 26


def naming(file):
    return pytest.raises(Exception, match=re.escape(file.name))


def test_a_short_checkpoint_whose_commits_are_gone(spark, table):
    for version in range(20):
        log_file(table, version).unlink()
    cut_short(log_file(table, 20, "checkpoint.parquet"))
    with naming(log_file(table, 20, "checkpoint.parquet")):
        ids(read(spark, table))


@pytest.mark.parametrize("damage", [Path.unlink, cut_short])
def test_a_lost_or_short_commit(spark, table, damage):
    damage(log_file(table, 22))
    with naming(log_file(table, 22)):
        ids(read(spark, table))


@pytest.mark.parametrize("damage", [Path.unlink, cut_short])
def test_a_lost_or_short_data_file(spark, table, damage):
    file = data_files(table)[0]
    damage(file)
    with naming(file):
        ids(read(spark, table))


@pytest.mark.parametrize("kind", ["protocol", "metaData"])
def test_a_log_without_its_definition(spark, path, kind):
    append_ids(spark, path, 0, 1)
    edit_commit(path, 0, lambda action: action.pop(kind, None))
    with raises("DELTA_STATE_RECOVER_ERROR"):
        ids(read(spark, reopened(path)))


def test_a_deletion_vector_with_a_wrong_checksum(spark, path):
    append_ids(spark, path, 0, 10, **{"delta.enableDeletionVectors": "true"})
    spark.sql(f"DELETE FROM delta.`{path}` WHERE id = 3")
    (file,) = Path(path).rglob("deletion_vector_*.bin")
    content = bytearray(file.read_bytes())
    content[-6] ^= 1
    file.write_bytes(content)
    with naming(file):
        ids(read(spark, path))


def test_sidecars_under_a_partition_filter(spark, path):
    properties = {"checkpointPolicy": "v2", "checkpointInterval": 1}
    create(spark, path, "id BIGINT, p BIGINT", "PARTITIONED BY (p)", **properties)
    write(spark.range(12).selectExpr("id", "id % 6 + 1 AS p"), path)
    path = reopened(path)
    assert ids(read(spark, path).where("p = 4")) == [3, 9]
    shutil.rmtree(Path(path, "_delta_log", "_sidecars"))
    path = reopened(path)
    assert ids(read(spark, path).where("p = 4")) == [3, 9]


def require(table, reader_features, writer_features):
    versions = {"minReaderVersion": 3, "minWriterVersion": 7}
    features = {"readerFeatures": reader_features, "writerFeatures": writer_features}
    write_commit(table, 25, {"protocol": versions | features})


@pytest.mark.parametrize("feature", ["fromTheFuture", "geospatial"])
def test_reader_features_are_refused_by_name(spark, table, feature):
    require(table, [feature], [feature])
    with pytest.raises(Exception, match=f"DELTA_UNSUPPORTED_FEATURES_FOR_READ.*{feature}"):
        ids(read(spark, table))


@pytest.mark.parametrize("feature", ["fromTheFuture", "icebergWriterCompatV1"])
def test_writer_features_are_refused_by_name(spark, table, feature):
    require(table, [], [feature])
    assert ids(read(spark, table)) == EVERY_ID
    with pytest.raises(Exception, match=f"DELTA_UNSUPPORTED_FEATURES_FOR_WRITE.*{feature}"):
        append_ids(spark, table, 0, 1)


@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_compacted_log_file_or_else_its_commits(spark, path, is_damaged):
    for id in range(3):
        write(spark.range(id, id + 1), path)
    compacted = log_file(path, 1, f"{2:020}.compacted.json")
    adds = [json.dumps({"add": add}) for at in (1, 2) for add in actions(path, "add", at)]
    compacted.write_text("\n".join(adds)[: -9 if is_damaged else None])
    if not is_damaged:
        log_file(path, 1).unlink()
    assert ids(read(spark, reopened(path))) == [0, 1, 2]
