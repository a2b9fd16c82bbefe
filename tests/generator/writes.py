"""Inserts and overwrites. A statement has at most one reason to fail, so that its error is sure."""

from pyspark.sql import types as t

from support.sessions import SPARK_LINE

from .conditions import few_rows
from .draws import Step
from .values import any_type, evolved, literal, reordered, value


def inline_rows(draw, fields, ids, **fixed):
    """A query of the key and these columns. `fixed` gives a column one value in every row."""
    rows = (
        ", ".join([str(id), *(fixed.get(field.name) or value(draw, field) for field in fields)])
        for id in ids
    )
    names = ", ".join(["id", *(field.name for field in fields)])
    return f"SELECT * FROM VALUES {', '.join(f'({row})' for row in rows)} AS v({names})"


def new_rows(draw, fields, count=3, **fixed):
    rows = inline_rows(draw, fields, [draw.new_id() for _ in range(count)], **fixed)
    return spread(draw, rows)


def spread(draw, rows):
    """Sometimes hides from the engine that the rows are a small local table."""
    return rows.replace("SELECT", "SELECT /*+ REPARTITION(2) */", 1) if draw.chance(0.3) else rows


def source_fields(draw, evolve=False, every=False):
    """The table's columns as a source may have them: fewer, in other orders, or evolved."""
    fields = [it for it in draw.columns() if every or it.name == "p" or draw.chance(0.85)]
    if draw.chance(0.4):
        fields = [t.StructField(it.name, reordered(draw, it.dataType)) for it in fields]
        draw.shuffle(fields)
    free = [at for at, field in enumerate(fields) if field.name[1:].isdigit()]
    if evolve and free and draw.chance(0.6):
        at = draw.choice(free)
        fields[at] = t.StructField(fields[at].name, evolved(draw, fields[at].dataType))
        draw.focus = fields[at].name
    elif evolve:
        fields.append(t.StructField(draw.new_name(), any_type(draw)))
    return fields


def every_column(draw, rows):
    """Adds the columns that `rows` cannot choose, and puts all in the table's order."""
    computed = {"stamp": "timestamp(NULL) AS stamp", "filler": "'' AS filler"}
    if draw.has("g"):
        is_double = draw.schema["g"].dataType == t.LongType()
        computed["g"] = "id * 2L AS g" if is_double else "id % 2 AS g"
    return f"SELECT {', '.join(computed.get(it, it) for it in draw.schema.names)} FROM ({rows})"


def insert_values(draw, count=3):
    yield Step(f"INSERT INTO t BY NAME {new_rows(draw, draw.columns(), count)}")


def insert_by_name(draw):
    evolve = draw.chance(0.2)
    rows = new_rows(draw, source_fields(draw, evolve))
    has_clause = evolve and SPARK_LINE >= "4.2"
    yield Step(f"INSERT {'WITH SCHEMA EVOLUTION ' * has_clause}INTO t BY NAME {rows}")


def insert_by_position(draw):
    yield Step(f"INSERT INTO t {every_column(draw, new_rows(draw, draw.columns()))}")


def insert_from_itself(draw):
    names = ", ".join(field.name for field in draw.columns())
    rows = f"SELECT id + 100, {names} FROM t WHERE id < 100 AND {few_rows(draw)}"
    yield Step(f"INSERT INTO t (id, {names}) {rows}")


def insert_large_file(draw):
    """2.5 MB of digests, which no codec takes below 1 MiB. The other values come in runs."""
    columns = ["int(id) + 1000 AS id"]
    for field in draw.columns():
        if field.name == "p":
            columns.append(f"{value(draw, field)} AS p")
        else:
            choices = ", ".join(literal(draw, field.dataType) for _ in range(4))
            columns.append(f"array({choices})[int(id / 1250)] AS {field.name}")
    digests = " || ".join(f"sha2(id || '{salt}', 512)" for salt in "abcd")
    rows = f"SELECT {', '.join(columns)}, {digests} AS filler FROM range(0, 5000, 1, 1)"
    yield Step(f"INSERT INTO t BY NAME {rows}")


def insert_bad_row(draw):
    field = draw.choice(draw.columns())
    # The key is always given: docs/moving.md lists the error for an omitted NOT NULL column.
    forms = ["(id) VALUES (NULL)", "(id) VALUES (-1)", "(id) VALUES (3000000000)"]
    forms += [f"(id, {field.name}) SELECT {draw.new_id()}, raise_error('stop')"]
    forms += [f"(id, {it}) VALUES (0, 'too long')" for it in ("code", "label") if draw.has(it)]
    forms += ["(id, g) VALUES (0, 5)"] * draw.has("g")
    yield Step(f"INSERT INTO t {draw.choice(forms)}")


def replaced_rows(draw):
    """A condition, and new rows that meet it."""
    if draw.has("p") and draw.chance(0.6):
        partition = value(draw, draw.schema["p"], nulls=0)
        return f"p = {partition}", new_rows(draw, draw.columns(), p=partition)
    lowest = draw.old_id()
    return f"id >= {lowest} AND id < 1000", new_rows(draw, draw.columns())


def overwrite(draw):
    if draw.chance(0.6):
        condition, rows = replaced_rows(draw)
        yield Step(f"INSERT INTO t REPLACE WHERE {condition} {every_column(draw, rows)}")
    elif draw.chance(0.5):
        yield Step(f"INSERT OVERWRITE t SELECT * FROM t WHERE ({few_rows(draw)}) IS NOT TRUE")
    else:
        yield Step(f"INSERT OVERWRITE t BY NAME {new_rows(draw, draw.columns(), count=5)}")


def through_parquet(frame):
    """Returns a frame of the same rows that is columnar, where the settings allow."""
    yield Step(f"{frame}.write.mode('overwrite').parquet('$dir/staged')", python=True)
    return "spark.read.parquet('$dir/staged')"


def append_frame(draw):
    evolve = draw.chance(0.4)
    frame = f"spark.sql({new_rows(draw, source_fields(draw, evolve))!r})"
    options = {"mergeSchema": "true"} if evolve else {}
    if draw.chance(0.3):
        options["maxRecordsPerFile"] = "2"
    else:
        frame = yield from through_parquet(frame)
    writer = f"{frame}.write.format('delta').mode('append').options(**{options})"
    endings = [f"{writer}.save('$dir/t')", f"{writer}.saveAsTable('t')"]
    endings.append(f"{frame}.writeTo('t').options(**{options}).append()")
    yield Step(draw.choice(endings), python=True)


def overwrite_frame(draw):
    condition, rows = replaced_rows(draw)
    frame = f"spark.sql({every_column(draw, rows)!r})"
    if "REPARTITION" not in rows:
        frame = yield from through_parquet(frame)
    writer = f"{frame}.write.format('delta').mode('overwrite')"
    endings = [
        f"{writer}.option('replaceWhere', {condition!r}).save('$dir/t')",
        f"{frame}.writeTo('t').overwrite(F.expr({condition!r}))",
    ]
    if draw.has("p"):
        dynamic = f"{writer}.option('partitionOverwriteMode', 'dynamic')"
        endings += [f"{dynamic}.save('$dir/t')", f"{dynamic}.insertInto('t', overwrite=True)"]
        endings.append(f"{frame}.writeTo('t').overwritePartitions()")
    yield Step(draw.choice(endings), python=True)


WRITES = {
    insert_by_name: 4,
    insert_by_position: 1,
    insert_from_itself: 1,
    insert_bad_row: 2,
    overwrite: 2,
    append_frame: 4,
    overwrite_frame: 4,
}
