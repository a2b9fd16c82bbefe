"""The table functions that show a log as tables."""

from datetime import date

import pytest

from support.checks import raises, rows
from support.logs import actions, edit_commit, write_commit
from support.tables import append_ids, create, data_files, reopened


def call(spark, function, path, columns="*", more=""):
    return rows(spark.sql(f"SELECT {columns} FROM table_{function}('delta.`{path}`'{more})"))


@pytest.fixture
def table(spark, path):
    """Three files in two partitions, with one deleted row, and a renamed column."""
    columns = "day DATE, id INT, s STRUCT<word: STRING, list: ARRAY<INT>>"
    features = {"columnMapping_mode": "name", "enableDeletionVectors": "true"}
    name = create(spark, path, columns, "PARTITIONED BY (day)", **features)
    for day, first, end in [
        ("DATE '2031-01-01'", 0, 10),
        ("DATE '2031-01-01'", 10, 12),
        ("NULL", 20, 21),
    ]:
        values = f"{day}, id, named_struct('word', if(id = 11, NULL, 'w' || id), 'list', array(1))"
        spark.sql(f"INSERT INTO {name} SELECT {values} FROM range({first}, {end}, 1, 1)")
    spark.sql(f"DELETE FROM {name} WHERE id = 3")
    spark.sql(f"ALTER TABLE {name} RENAME COLUMN id TO number")
    return path


def test_files_come_from_the_log_alone(spark, table):
    sizes = sorted((f"file:{file}", file.stat().st_size) for file in data_files(table))
    for file in data_files(table):
        file.unlink()
    assert call(spark, "files", table, "path, size") == sizes
    statistics = "min_values.number, max_values.s.word, null_counts.s.word"
    columns = f"{statistics}, partition.day, rows, deleted_rows"
    assert call(spark, "files", table, columns) == [
        (0, "w9", 0, date(2031, 1, 1), 9, 1),
        (10, "w10", 1, date(2031, 1, 1), 2, 0),
        (20, "w20", 0, None, 1, 0),
    ]
    assert call(spark, "files", table, "max_values.id, deleted_rows", ", 1") == [(9, 0)]
    assert call(spark, "files", table, "count(*)", ", 0") == [(0,)]


def test_partitions_total_their_files(spark, table):
    totals = call(spark, "partitions", table, "partition.day, files, rows, deleted_rows")
    assert totals == [(None, 1, 1, 0), (date(2031, 1, 1), 2, 11, 1)]
    sizes = "sum(size), min(min_file_size), max(max_file_size)"
    of_files = call(spark, "files", table, "sum(size), min(size), max(size)")
    assert call(spark, "partitions", table, sizes) == of_files


def test_what_the_log_lacks_is_null(spark, path):
    append_ids(spark, path, 0, 2)
    append_ids(spark, path, 2, 3)
    edit_commit(path, 1, lambda action: action.get("add", {}).pop("stats", None))
    path = reopened(path)
    assert call(spark, "files", path, "rows, min_values.id, partition") == [
        (None, None, None),
        (2, 0, None),
    ]
    assert call(spark, "partitions", path, "partition, files, rows") == [(None, 2, None)]


def test_many_files(spark, path):
    append_ids(spark, path, 0, 2)
    (add,) = actions(path, "add")
    write_commit(path, 1, *({"add": {**add, "path": f"{n}.parquet"}} for n in range(20_000)))
    expected = [(20_001, 40_002, 20_001)]
    assert (
        call(spark, "files", path, "count(DISTINCT path), sum(rows), sum(max_values.id)")
        == expected
    )


@pytest.mark.parametrize("function", ["history", "detail"])
def test_history_and_detail_are_those_of_describe(spark, table, function):
    described = spark.sql(f"DESCRIBE {function} delta.`{table}`")
    assert call(spark, function, table) == rows(described)
    assert (
        spark.sql(f"SELECT * FROM table_{function}('delta.`{table}`')").columns == described.columns
    )


def test_they_join_and_take_a_name_or_a_time(spark, table):
    spark.sql(f"CREATE TABLE listed USING delta LOCATION '{table}'")
    try:
        deleted = "SELECT max(version) FROM table_history('listed') WHERE operation = 'DELETE'"
        joined = "table_detail('listed') JOIN table_partitions('listed') ON files < numFiles"
        assert rows(spark.sql(f"SELECT DISTINCT ({deleted}), numFiles FROM {joined}")) == [(4, 3)]
        (time,) = spark.sql(
            "SELECT string(timestamp) FROM table_history('listed') WHERE version = 2"
        ).first()
        assert spark.sql(f"SELECT * FROM table_files('listed', '{time}')").count() == 2
    finally:
        spark.sql("DROP TABLE listed")


@pytest.mark.parametrize(
    "arguments, error",
    [
        ("", "INCORRECT_NUMBER_OF_ARGUMENTS"),
        ("'absent'", "TABLE_OR_VIEW_NOT_FOUND"),
        ("'delta.`{}`', 9", "DELTA_VERSION_NOT_FOUND"),
        ("'delta.`{}`', true", "DELTA_UNSUPPORTED_EXPRESSION"),
    ],
)
def test_wrong_arguments(spark, path, arguments, error):
    append_ids(spark, path, 0, 1)
    with raises(error):
        spark.sql(f"SELECT * FROM table_files({arguments.format(path)})").collect()
