"""ALTER TABLE, OPTIMIZE, REORG and RESTORE."""

from pyspark.sql.types import StructType

from .changes import HANDLES
from .draws import Step, paths
from .queries import filtered
from .schemas import PROPERTIES
from .values import WIDER, any_type


def add_column(draw):
    structs = [it for it in paths(draw.free_columns()) if isinstance(it.dataType, StructType)]
    parent = f"{draw.choice(structs).name}." if structs and draw.chance(0.4) else ""
    name = parent + draw.new_name()
    draw.focus = name.split(".")[0]
    position = draw.choice(["", "", " FIRST"])
    yield Step(f"ALTER TABLE t ADD COLUMN {name} {any_type(draw).simpleString()}{position}")


def enable(draw, key, setting="true"):
    if key not in draw.properties:
        draw.properties[key] = setting
        yield Step(f"ALTER TABLE t SET TBLPROPERTIES ('{key}' = '{setting}')")


def enable_feature(draw):
    key = draw.choice(list(PROPERTIES))
    yield from enable(draw, key, PROPERTIES[key][0])


def rename_or_drop(draw):
    yield from enable(draw, "delta.columnMapping.mode", "name")
    name = draw.choice(list(paths(draw.free_columns()))).name
    if len(draw.free_columns()) > 2 and draw.chance(0.5):
        yield Step(f"ALTER TABLE t DROP COLUMN {name}")
        if draw.chance(0.5):
            # The old files' values must not come back under the same name.
            yield Step(f"ALTER TABLE t ADD COLUMN {name} INT")
    else:
        yield Step(f"ALTER TABLE t RENAME COLUMN {name} TO {draw.new_name()}")


def move_column(draw):
    name = draw.choice(list(paths(draw.free_columns()))).name
    yield Step(f"ALTER TABLE t ALTER COLUMN {name} FIRST")


def widen(draw):
    fields = [it for it in paths(draw.free_columns()) if it.dataType in list(WIDER)]
    if fields:
        field = draw.choice(fields)
        wider = draw.choice(WIDER[field.dataType]).simpleString()
        yield from enable(draw, "delta.enableTypeWidening")
        yield Step(f"ALTER TABLE t ALTER COLUMN {field.name} TYPE {wider}")
        draw.focus = field.name.split(".")[0]
        for _ in range(3):
            yield from filtered(draw)


def add_constraint(draw):
    name = draw.choice(list(paths(draw.free_columns()))).name
    check = draw.choice(["id >= 0", "id >= 0", "id > 3", f"{name} IS NULL OR id IS NOT NULL"])
    yield Step(f"ALTER TABLE t ADD CONSTRAINT {draw.new_name()} CHECK ({check})")


def optimize(draw):
    if draw.chance(0.2):
        text = f"{draw.choice(HANDLES)}.optimize().executeCompaction()"
        yield Step(text, python=True, answers=False)
    else:
        forms = {"OPTIMIZE t": 3, "OPTIMIZE t ZORDER BY (id)": 1, "REORG TABLE t APPLY (PURGE)": 1}
        yield Step(draw.weighted(forms), answers=False)


def restore(draw):
    yield Step(f"RESTORE t TO VERSION AS OF {draw.version()}", answers=False)


UPKEEP = {
    add_column: 2,
    enable_feature: 3,
    rename_or_drop: 2,
    move_column: 1,
    widen: 2,
    add_constraint: 1,
    optimize: 5,
    restore: 2,
}
