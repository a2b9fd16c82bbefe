"""The steps of one case."""

from . import queries
from .changes import CHANGES, delete_partitions, merge_without_key
from .foreign import foreign_table
from .races import merge_overtaken, merge_overtaken_by_append
from .schemas import large_table, own_table
from .settings import change_setting, initial_settings
from .upkeep import UPKEEP, widen
from .writes import WRITES

ROUNDS = 20
STATEMENTS = {**WRITES, **CHANGES, **UPKEEP, **queries.QUERIES, change_setting: 5}
# By the end the files have the most varied past. These meet each fast path, and each way around it.
CLOSING = [
    *[queries.aggregate] * 4,
    *[queries.filtered] * 2,
    queries.filtered_by_pattern,
    queries.limited,
    queries.limited_with_tolerance,
    queries.joined,
    queries.joined_by_key,
    queries.joined_without_statistics,
    *[queries.leading] * 3,
    queries.leading_by_formula,
    *[queries.by_subquery] * 2,
    queries.joined_to_table,
    *[queries.decimal_totals] * 2,
    *[merge_overtaken] * 2,
    merge_without_key,
    delete_partitions,
    merge_overtaken_by_append,
]
# Seeds take turns, so that a short run has each kind of table.
TABLES = [own_table, foreign_table, own_table, large_table, foreign_table]


def steps(draw, seed):
    """Lazy, since each step is drawn for the schema that the one before has left in `draw`."""
    table = TABLES[seed % len(TABLES)]
    yield from initial_settings(draw)
    yield from table(draw)
    if table is large_table:
        yield from queries.filtered_by_key(draw)
    weights = {**STATEMENTS, widen: 12} if table is large_table else STATEMENTS
    for _ in range(ROUNDS):
        yield from draw.weighted(weights)(draw)
    for closing in CLOSING:
        yield from closing(draw)
