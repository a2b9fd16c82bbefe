"""A query that stopped on one engine goes on from its checkpoint on the other."""

import pytest

from support.streams import drain, offsets, rewind, source
from support.tables import append_ids, ids, read, table_rows


def copy(spark, path, sink, options):
    frame = source(spark, path, maxFilesPerTrigger=2, **options)
    if options.get("readChangeFeed"):
        frame = frame.drop("_commit_timestamp").toDF("id", "change", "version")
    drain(frame, sink)


@pytest.fixture(params=["delta-spark first", pytest.param("Ochre first", marks=pytest.mark.slow)])
def engines(request, spark, peer):
    both = [peer.run, lambda function, *args: function(spark, *args)]
    return both if request.param == "delta-spark first" else both[::-1]


def slow(*values, id):
    return pytest.param(*values, id=id, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("options", "planned", "committed", "written"),
    [
        slow({}, 1, 1, 1, id="in the first snapshot"),
        slow({"startingVersion": 0}, 2, 2, 2, id="in the middle of a commit"),
        slow({}, 1, 0, 0, id="first batch planned"),
        pytest.param({}, 2, 1, 2, id="batch written but not committed"),
    ],
)
def test_appends(spark, path, tmp_path, engines, options, planned, committed, written):
    sink = str(tmp_path / "sink")
    append_ids(spark, path, 0, 3, files=3)
    append_ids(spark, path, 3, 5, files=2)
    engines[0](copy, path, sink, options)
    first = offsets(sink)
    rewind(sink, planned, committed, written)
    # delta-spark's cache would not notice that its own commits were taken back.
    moved = str(tmp_path / "moved")
    for suffix in ("", "-state"):
        (tmp_path / f"sink{suffix}").rename(moved + suffix)
    append_ids(spark, path, 5, 6)
    engines[1](copy, path, moved, options)
    assert ids(read(spark, moved)) == list(range(6))
    assert offsets(moved)[:2] == first[:2]


@pytest.mark.slow
def test_a_change_feed(spark, path, tmp_path, engines):
    sink, options = str(tmp_path / "sink"), {"readChangeFeed": True}
    append_ids(spark, path, 0, 6, files=3, **{"delta.enableChangeDataFeed": "true"})
    engines[0](copy, path, sink, options)
    rewind(sink, planned=2, committed=1, written=2)
    spark.sql(f"DELETE FROM delta.`{path}` WHERE id IN (0, 2, 4)")
    engines[1](copy, path, sink, options)
    spark.sql(f"UPDATE delta.`{path}` SET id = 9 WHERE id = 1")
    engines[0](copy, path, sink, options)
    expected = [(id, "insert", 0) for id in range(6)] + [(id, "delete", 1) for id in (0, 2, 4)]
    expected += [(1, "update_preimage", 2), (9, "update_postimage", 2)]
    assert table_rows(spark, sink) == sorted(expected)


@pytest.mark.slow
def test_a_tracked_schema(spark, path, tmp_path, engines):
    sink = str(tmp_path / "sink")
    options = {"schemaTrackingLocation": f"{sink}-state/log", "allowSourceColumnDrop": "always"}
    spark.sql(
        f"CREATE TABLE delta.`{path}` USING delta "
        "TBLPROPERTIES ('delta.columnMapping.mode' = 'name') AS SELECT 1 AS id, 'a' AS v"
    )
    engines[0](copy, path, sink, options)
    spark.sql(f"ALTER TABLE delta.`{path}` DROP COLUMN v")
    spark.sql(f"INSERT INTO delta.`{path}` VALUES (2)")
    with pytest.raises(Exception, match="DELTA_STREAMING_METADATA_EVOLUTION"):
        engines[1](copy, path, sink, options)
    engines[0](copy, path, sink, options)
    assert table_rows(spark, sink) == [(1, "a"), (2, None)]
