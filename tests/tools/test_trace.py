"""`ochre trace` names every place that holds a value, until none does."""

import os
import time
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from support.command import objects, ochre
from support.tables import create

DAY = 86_400
PERSON = "zoe@example.org"


def traces(path, value=PERSON):
    return objects("trace", path, value, code=1)


def holders(path, value=PERSON):
    return {(it["holder"], it["remedy"]) for it in traces(path, value)}


def holding(path):
    """The files in which a plain search finds the person."""

    def content(file):
        is_parquet = file.suffix == ".parquet"
        return (
            str(pq.ParquetFile(file).read().to_pylist()).encode()
            if is_parquet
            else file.read_bytes()
        )

    return {
        str(it) for it in Path(path).rglob("*") if it.is_file() and PERSON.encode() in content(it)
    }


def age_log(path, days):
    for version, file in enumerate(sorted(Path(path, "_delta_log").glob("0*.json"))):
        os.utime(file, (time.time() - days * DAY + version,) * 2)


@pytest.mark.parametrize("policy", ["classic", "v2"])
def test_each_step_of_an_erasure(spark, path, policy):
    features = {
        "enableDeletionVectors": "true",
        "enableChangeDataFeed": "true",
        "checkpointPolicy": policy,
    }
    name = create(spark, path, "id BIGINT, email STRING", **features)
    spark.sql(
        f"INSERT INTO {name} SELECT id, if(id = 5, '{PERSON}', 'a' || id) FROM range(0, 20, 1, 1)"
    )
    ochre("checkpoint", path)

    def check(*expected):
        assert holders(path) == set(expected)
        assert {it["location"] for it in traces(path)} == holding(path)

    check(("liveRows", "delete"), ("statistics", "commitAndCleanLog"))
    assert traces(path)[0]["columns"] == ["email"]
    spark.sql(f"DELETE FROM {name} WHERE email = '{PERSON}'")
    assert holders(path) >= {("deletedRows", "purge"), ("history", "commitAndCleanLog")}
    spark.sql(f"REORG TABLE {name} APPLY (PURGE)")
    spark.sql(f"INSERT INTO {name} VALUES (20, 'b')")
    in_log = [("statistics", "cleanLog"), ("history", "cleanLog")]
    check(("removedFile", "vacuum"), ("changeFile", "vacuum"), *in_log)
    for trace in traces(path):
        days = (trace["due"] / 1000 - time.time()) / DAY
        assert 6.9 < days < 7.1 if trace["remedy"] == "vacuum" else 29.9 < days < 31.1
    assert "removed file (email)" in ochre("trace", path, PERSON, code=1)

    ochre("vacuum", path, "--retain-hours", 0, "--skip-retention-check")
    check(*in_log)
    age_log(path, 32)
    ochre("checkpoint", path)
    assert holding(path) == set()
    assert ochre("trace", path, PERSON) == "No file or directory of the table holds that value.\n"


def test_the_date_of_log_cleanup_is_the_real_one(spark, path):
    name = create(spark, path, "id INT")
    spark.sql(f"DELETE FROM {name} WHERE id = 4242")
    spark.sql(f"INSERT INTO {name} VALUES (4242)")
    spark.sql(f"TRUNCATE TABLE {name}")
    spark.sql(f"INSERT INTO {name} VALUES (1)")
    commit = next(it for it in traces(path, 4242) if it["holder"] == "statistics")["location"]
    for days in (29, 32):
        age_log(path, days)
        (due,) = (it["due"] for it in traces(path, 4242) if it["location"] == commit)
        ochre("checkpoint", path)
        assert Path(commit).exists() == (due / 1000 > time.time()) == (days == 29)


def test_directory_names_and_partition_values(spark, path):
    name, value = create(spark, path, "id INT, who STRING", "PARTITIONED BY (who)"), "O'Neil / 100%"
    spark.sql(f'INSERT INTO {name} VALUES (1, "{value}"), (2, "other")')
    live = {("liveRows", "delete"), ("directoryName", "delete")}
    assert holders(path, value) == {*live, ("partitionValues", "commitAndCleanLog")}
    spark.sql(f'DELETE FROM {name} WHERE who = "{value}"')
    assert holders(path, value) >= {("directoryName", "vacuum"), ("history", "commitAndCleanLog")}


@pytest.mark.parametrize(
    "column, value, other",
    [
        ("array(named_struct('a', map('k', 'to zoe today')))", "zoe", "zoey"),
        ("map('zoe', 1)", "zoe", "zoey"),
        ("-4242L", "-4242", "-424"),
        ("42.50", "42.5", "42.51"),
        ("DATE '1987-03-04'", "1987-03-04", "1987-03-05"),
        ("TIMESTAMP '1987-03-04 05:06:07Z'", "1987-03-04 05:06:07", "1987-03-04 05:06:08"),
    ],
)
def test_values_of_each_type(spark, path, column, value, other):
    spark.sql(f"CREATE TABLE delta.`{path}` USING delta AS SELECT {column} AS c")
    assert ("liveRows", "delete") in holders(path, value)
    assert objects("trace", path, other) == []


def test_dropped_columns_strays_damage_and_a_clones_source(spark, path, tmp_path):
    name = create(spark, path, "id INT, email STRING", columnMapping_mode="name")
    spark.sql(f"INSERT INTO {name} VALUES (1, '{PERSON}')")
    spark.sql(f"ALTER TABLE {name} DROP COLUMN email")
    Path(path, "_export.csv").write_text(f"1,{PERSON}\n")
    Path(path, "cut.parquet").write_text("PAR1")
    expected = {("droppedColumn", "purge"), ("otherFile", "byHand"), ("unreadable", "vacuum")}
    assert holders(path) >= expected
    clone = tmp_path / "clone"
    spark.sql(f"CREATE TABLE delta.`{clone}` SHALLOW CLONE {name}")
    assert ("droppedColumn", "purge") in holders(clone)
    spark.sql(f"REORG TABLE delta.`{clone}` APPLY (PURGE)")
    assert ("removedFile", "treatSource") in holders(clone)
    assert "empty" in ochre("trace", path, "", code=2)
