"""Seeded statements, applied to a table and to a plain dictionary, must leave the same rows."""

import itertools
import random
from collections import Counter

import pytest

from support.logs import commits
from support.sessions import conf
from support.tables import changes, create, table_rows

COLUMNS = "id INT, v INT, p INT"


class Model:
    """Each statement changes `rows`, a map from id to (v, p), and returns its SQL."""

    def __init__(self, seed, table):
        self.random, self.table = random.Random(seed), table
        self.rows, self.versions = {}, {}
        self.fresh_ids = itertools.count()

    def value(self):
        return self.random.choice([None, *range(6)]), self.random.choice([None, 0, 1, 2])

    def new_rows(self):
        return {next(self.fresh_ids): self.value() for _ in range(self.random.randint(1, 8))}

    def condition(self):
        n = self.random.randrange(3)
        low = self.random.choice([0, *self.rows])
        return self.random.choice(
            [
                (f"p = {n}", lambda id, v, p: p == n),
                ("v IS NULL", lambda id, v, p: v is None),
                (f"NOT (v > {n})", lambda id, v, p: v is not None and v <= n),
                (f"id % 3 = {n} AND p IS NOT NULL", lambda id, v, p: id % 3 == n and p is not None),
                (f"id BETWEEN {low} AND {low + 4}", lambda id, v, p: low <= id <= low + 4),
            ]
        )

    def insert(self):
        new = self.new_rows()
        self.rows |= new
        return f"INSERT INTO {self.table} {query(new)}"

    def delete(self):
        sql, holds = self.condition()
        self.rows = {id: row for id, row in self.rows.items() if not holds(id, *row)}
        return f"DELETE FROM {self.table} WHERE {sql}"

    def update(self):
        (sql, holds), (_, partition) = self.condition(), self.value()
        for id, (v, p) in self.rows.items():
            if holds(id, v, p):
                self.rows[id] = (None if v is None else v + 1, partition)
        return f"UPDATE {self.table} SET v = v + 1, p = {literal(partition)} WHERE {sql}"

    def replace(self):
        sql, holds = self.condition()
        new = {id: row for id, row in self.new_rows().items() if holds(id, *row)}
        self.rows = {id: row for id, row in self.rows.items() if not holds(id, *row)} | new
        return f"INSERT INTO {self.table} REPLACE WHERE {sql} {query(new)}"

    def merge(self):
        known = self.random.sample(sorted(self.rows), len(self.rows) // 2)
        source = {id: self.value() for id in known} | self.new_rows()
        clauses = ""
        if self.random.random() < 0.5:
            clauses = "WHEN NOT MATCHED BY SOURCE AND t.v = 2 THEN DELETE"
            self.rows = {id: row for id, row in self.rows.items() if id in source or row[0] != 2}
        for id, row in source.items():
            if id in known and row[0] == 0:
                del self.rows[id]
            elif id in known or row[0] != 1:
                self.rows[id] = row
        return (
            f"MERGE INTO {self.table} t USING ({query(source)}) s ON t.id = s.id "
            "WHEN MATCHED AND s.v = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET * "
            f"WHEN NOT MATCHED AND NOT s.v <=> 1 THEN INSERT * {clauses}"
        )

    def optimize(self):
        return f"OPTIMIZE {self.table} {self.random.choice(['', 'ZORDER BY (id, v)'])}"

    def vacuum(self):
        self.versions.clear()
        return f"VACUUM {self.table} RETAIN 0 HOURS"

    def restore(self):
        version = self.random.choice(sorted(self.versions))
        self.rows = dict(self.versions[version])
        return f"RESTORE {self.table} TO VERSION AS OF {version}"

    def draw(self):
        common = [self.insert, self.delete, self.update, self.merge]
        return self.random.choice(
            [*common * 2, self.replace, self.optimize, self.vacuum, self.restore]
        )

    def listed(self):
        return [(id, *row) for id, row in sorted(self.rows.items())]


def literal(value):
    return "CAST(NULL AS INT)" if value is None else str(value)


def query(rows):
    values = ", ".join(f"({id}, {literal(v)}, {literal(p)})" for id, (v, p) in rows.items())
    return f"SELECT * FROM VALUES {values or '(0, 0, 0)'} AS r(id, v, p) WHERE {bool(rows)}"


def replayed(start, feed):
    counts = Counter(start)
    for *row, change, _ in feed:
        counts[tuple(row)] += 1 if change in ("insert", "update_postimage") else -1
    assert set(counts.values()) <= {0, 1}
    return sorted(counts.elements(), key=lambda row: row[0])


def layouts():
    for seed, layout in enumerate(
        itertools.product([False, True], [False, True], ["none", "name"])
    ):
        yield pytest.param(seed, *layout, marks=() if seed in (1, 6) else pytest.mark.slow)


@pytest.mark.parametrize(("seed", "has_vectors", "is_partitioned", "mapping"), list(layouts()))
def test_random_statements(spark, peer, path, seed, has_vectors, is_partitioned, mapping):
    table = create(
        spark,
        path,
        COLUMNS,
        "PARTITIONED BY (p)" if is_partitioned else "",
        enableDeletionVectors=has_vectors,
        enableChangeDataFeed=True,
        columnMapping_mode=mapping,
    )
    model, feed_start, rows_at_start = Model(seed, table), 0, []
    with conf(spark, {"spark.databricks.delta.retentionDurationCheck.enabled": "false"}):
        for step in range(30):
            kind = model.insert if step < 2 else model.draw()
            statement = kind()
            spark.sql(statement)
            version = len(commits(path)) - 1
            model.versions[version] = dict(model.rows)
            assert table_rows(spark, path) == model.listed(), statement
            if kind == model.vacuum:
                spark.sql(f"COMMENT ON TABLE {table} IS '{step}'")
                feed_start, rows_at_start = version + 1, model.listed()
            assert replayed(rows_at_start, changes(spark, path, feed_start)) == model.listed()
    assert peer.run(table_rows, path) == model.listed()
    assert peer.run(changes, path, feed_start) == changes(spark, path, feed_start)
