"""Conditions on rows. None can fail, since an engine may rightly skip the row that would."""

from pyspark.sql import types as t

from .draws import paths
from .values import WIDER, is_ordered, literal, value

COMPARISONS = ("=", "<=>", "!=", "<", "<=", ">", ">=")


def testable(draw):
    return list(paths(field for field in draw.schema if field.name not in ("stamp", "filler")))


def subject(draw, fields):
    focused = [field for field in fields if field.name.split(".")[0] == draw.focus]
    return draw.choice(focused if focused and draw.chance(0.6) else fields)


def condition(draw, prefix="", depth=0):
    if depth < 2 and draw.chance(0.3):
        form = draw.choice(["({} AND {})", "({} OR {})", "NOT ({} OR {})", "NOT ({} AND {})"])
        return form.format(*(condition(draw, prefix, depth + 1) for _ in range(2)))
    return comparison(draw, subject(draw, testable(draw)), prefix)


def comparison(draw, field, prefix=""):
    name, kind = prefix + field.name, field.dataType
    if not is_ordered(kind) or draw.chance(0.15):
        return f"{name} IS {draw.choice(['', 'NOT '])}NULL"
    first, second = (value(draw, field, nulls=0.03) for _ in range(2))
    if kind in WIDER and draw.chance(0.15):
        first = literal(draw, draw.choice(WIDER[kind]), nulls=0)
    forms = [f"{name} {operator} {first}" for operator in COMPARISONS]
    forms += [f"{name} {word} ({first}, {second})" for word in ("IN", "NOT IN")]
    forms += [f"{name} BETWEEN {first} AND {second}"]
    if isinstance(kind, t.StringType):
        forms += [f"startswith({name}, {first})", f"{name} LIKE 'k%z'", f"length({name}) = 1"]
    if isinstance(kind, (t.TimestampType, t.TimestampNTZType)):
        forms += [f"CAST({name} AS DATE) = DATE '2011-11-06'", f"year({name}) < 1970"]
    return draw.choice(forms)


def few_rows(draw, prefix=""):
    """A condition that leaves most rows alone, so that their files must be copied."""
    return draw.weighted(
        {
            f"{prefix}id = {draw.old_id()}": 3,
            f"{prefix}id % 3 = {draw.randrange(3)}": 2,
            f"{prefix}id % 2 = 0 AND {condition(draw, prefix)}": 3,
            condition(draw, prefix): 2,
        }
    )
