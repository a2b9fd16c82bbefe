"""Queries whose rows do not depend on the order in which files are read."""

from pyspark.sql import types as t

from .conditions import COMPARISONS, comparison, condition, subject, testable
from .draws import Step, command, query
from .values import is_ordered, value

JOINS = ("JOIN", "JOIN", "LEFT SEMI JOIN", "RIGHT JOIN", "LEFT ANTI JOIN")


def ordered_field(draw):
    return subject(draw, [field for field in testable(draw) if is_ordered(field.dataType)])


def maybe_where(draw, probability):
    if not draw.chance(probability):
        return ""
    by_partition = draw.has("p") and draw.chance(0.5)
    return f" WHERE {comparison(draw, draw.schema['p']) if by_partition else condition(draw)}"


def filtered(draw):
    shown, where = subject(draw, testable(draw)).name, condition(draw)
    if draw.chance(0.2):
        frame = "spark.read.format('delta').load('$dir/t')"
        yield query(f"{frame}.where({where!r}).select('id', {shown!r})", python=True)
    else:
        yield query(f"SELECT id, {shown} FROM t WHERE {where}")


def filtered_by_key(draw):
    """One filter that statistics and Parquet can judge, and one that they cannot."""
    yield query("SELECT id FROM t WHERE id IN (3, 1234)")
    yield query("SELECT id FROM t WHERE id % 500 <=> 3")


def filtered_by_pattern(draw):
    """One pattern with words to search for, and one with none."""
    texts = [field.name for field in testable(draw) if field.dataType == t.StringType()]
    text = draw.choice([*texts, "string(id)"])
    for pattern in (draw.choice(["%1_", "_%a%", "%1%0%", "%a%b%"]), "_%_"):
        like = draw.choice(["LIKE", "NOT LIKE"])
        yield query(f"SELECT id FROM t WHERE {text} {like} '{pattern}'")


def aggregate(draw):
    """Counts and bounds, which the log may be able to answer."""
    field = ordered_field(draw)
    name = field.name
    forms = ["count(*)", "count(1)", f"count({name})", "min(id)", "max(id)"]
    forms += [f"count(DISTINCT {it})" for it in (name, "'x'", "1")]
    # Which of 0.0 and -0.0 is a bound depends on the order of the rows.
    zero = " + 0" if isinstance(field.dataType, (t.FloatType, t.DoubleType)) else ""
    forms += [f"min({name}){zero}", f"max({name}){zero}"] * 2
    chosen = ", ".join(draw.some(forms, 2))
    if draw.has("p") and draw.chance(0.2):
        yield query(f"SELECT p, {chosen} FROM t{maybe_where(draw, 0.3)} GROUP BY p")
    else:
        yield query(f"SELECT {chosen} FROM t{maybe_where(draw, 0.3)}")


def decimal_totals(draw):
    """Of numbers so short that no order of the rows makes a sum overflow."""
    short = [f"decimal({it.name})" for it in testable(draw) if it.dataType == t.IntegerType()]
    for field in testable(draw):
        if isinstance(field.dataType, t.DecimalType) and field.dataType.precision <= 18:
            short += [field.name] * 2
    number = draw.choice([*short, "CAST(id AS DECIMAL(20, 0))"])
    forms = [f"{number} * 1.25", f"0.001 - {number}", f"coalesce(-{number}, 7)"]
    term = draw.choice([*forms, f"if(id > 3, {number}, NULL) * id"])
    totals = f"sum({term}), avg({term} + 0.000000000001), sum(id / 3.0)"
    yield query(f"SELECT id % 2, {totals} FROM t{maybe_where(draw, 0.3)} GROUP BY 1")


def limited(draw):
    count, where = draw.choice([1, 3, 8, 50]), maybe_where(draw, 0.5)
    forms = {
        f"SELECT 1 FROM t{where} LIMIT {count}": 3,
        f"SELECT count(*) FROM (SELECT id FROM t{where} LIMIT {count} OFFSET 2)": 1,
        f"SELECT id FROM t{where} ORDER BY id DESC LIMIT {count}": 1,
    }
    yield query(draw.weighted(forms))


def limited_with_tolerance(draw):
    """Where a missing file is no error, the log's row counts cannot say which files suffice."""
    frame = "spark.read.option('ignoreMissingFiles', 'true').format('delta').load('$dir/t')"
    yield query(f"{frame}.selectExpr('1').limit({draw.choice([1, 8])})", python=True)


def leading(draw):
    """The first rows by a column. Rows that tie show the same values."""
    field = ordered_field(draw)
    zero = " + 0" if isinstance(field.dataType, (t.FloatType, t.DoubleType)) else ""
    order = f"{field.name} {draw.choice(['ASC', 'DESC'])} NULLS {draw.choice(['FIRST', 'LAST'])}"
    first = f"SELECT id, {field.name} AS key FROM t{maybe_where(draw, 0.4)} ORDER BY {order}, id"
    yield query(f"SELECT id, key{zero} FROM ({first} LIMIT {draw.choice([1, 3, 8])})")


def leading_by_formula(draw):
    yield query(f"SELECT id FROM t ORDER BY id % 7, id LIMIT {draw.choice([1, 8])}")


def by_subquery(draw):
    field = draw.schema["p"] if draw.has("p") and draw.chance(0.5) else ordered_field(draw)
    bound = f"SELECT {draw.choice(['min', 'max'])}({field.name}) FROM t WHERE id % 3 = 1"
    yield query(f"SELECT id FROM t WHERE {field.name} {draw.choice(COMPARISONS)} ({bound})")


def joined_to_table(draw):
    """Joins that are not broadcast, with a smaller table that is partitioned alike."""
    keys = list(dict.fromkeys(["id", ordered_field(draw).name, *["p"] * draw.has("p")]))
    columns = ", ".join(f"{key} AS k{at}" for at, key in enumerate(keys))
    layout = f"PARTITIONED BY (k{keys.index('p')})" if draw.has("p") else ""
    rows = f"SELECT id % 5 AS n, {columns} FROM t WHERE id % 2 = 0 AND id < 1020"
    yield command(f"CREATE TABLE u USING delta {layout} AS {rows}")
    yield command("SET spark.sql.autoBroadcastJoinThreshold = -1")
    for least in (500000, 0):
        yield command(f"SET spark.ochre.scan.joinKeys.minRows = {least}")
        for at, key in enumerate(keys):
            kind = draw.choice(JOINS) if at else "JOIN"
            yield query(f"SELECT t.id FROM t {kind} u ON t.{key} = u.k{at} AND u.n < 3")
    kept = "SELECT k0 FROM u GROUP BY k0 HAVING sum(n) < 3"
    yield query(f"SELECT t.id FROM t {draw.choice(JOINS)} ({kept}) ON t.id = k0")
    onward = f"{draw.choice(JOINS)} t other ON other.id = t.id"
    yield query(f"SELECT t.id FROM t JOIN u ON t.id = u.k0 AND u.n < 3 {onward}")


def joined(draw):
    field = draw.schema["p"] if draw.has("p") and draw.chance(0.6) else ordered_field(draw)
    yield join_on(draw, field)


def joined_by_key(draw):
    yield join_on(draw, draw.schema["id"], kinds=["JOIN"], operators=["="])


def joined_without_statistics(draw):
    yield Step(f"ALTER TABLE t ADD COLUMN {draw.new_name()} BOOLEAN")
    for field in draw.free_columns():
        if isinstance(field.dataType, (t.BooleanType, t.BinaryType)):
            yield join_on(draw, field, kinds=["JOIN"], operators=["="])


def join_on(draw, field, kinds=JOINS, operators=("=", "=", "<=>")):
    """A join with a small, filtered side, by whose keys the table's files can be pruned."""
    keys = ", ".join(value(draw, field) for _ in range(3))
    small = f"SELECT id AS n, array({keys})[int(id)] AS key FROM range(3)"
    kind = draw.choice(kinds)
    on = f"t.{field.name} {draw.choice(operators)} s.key"
    return query(f"SELECT t.id FROM t {kind} (SELECT * FROM ({small}) WHERE n < 2) s ON {on}")


def twice(draw):
    """Two mentions of the table, each with its own filter or version."""
    other = draw.choice(["t", f"t VERSION AS OF {draw.version()}"])
    first = f"SELECT 'first', id FROM t WHERE {condition(draw)}"
    yield query(f"{first} UNION ALL SELECT 'second', id FROM {other} WHERE id > {draw.old_id()}")


def earlier(draw):
    yield query(f"SELECT * FROM t VERSION AS OF {draw.version()} WHERE id < 1000")


def change_feed(draw):
    if draw.enabled("enableChangeDataFeed"):
        feed = f"SELECT * FROM table_changes('t', {draw.version()}) WHERE id < 1000"
        yield query(
            f"spark.sql({feed!r}).drop('_commit_version', '_commit_timestamp')", python=True
        )


def row_ids(draw):
    """Row ids depend on the layout of files, but which rows keep theirs does not."""
    if draw.enabled("enableRowTracking"):
        rows = "SELECT id, _metadata.row_id FROM t"
        before = f"{rows} VERSION AS OF {draw.version()}"
        yield query(f"SELECT a.id, b.id FROM ({rows}) a JOIN ({before}) b USING (row_id)")


QUERIES = {
    filtered: 10,
    aggregate: 12,
    limited: 5,
    joined: 5,
    twice: 1,
    earlier: 1,
    change_feed: 4,
    row_ids: 2,
}
