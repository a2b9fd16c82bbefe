"""The steps of one case."""

from .changes import CHANGES
from .foreign import foreign_table
from .queries import QUERIES
from .schemas import large_table, own_table
from .settings import change_setting, initial_settings
from .upkeep import UPKEEP, widen
from .writes import WRITES

ROUNDS = 20
STATEMENTS = {**WRITES, **CHANGES, **UPKEEP, **QUERIES, change_setting: 5}
# Seeds take turns, so that a short run has each kind of table.
TABLES = [own_table, foreign_table, own_table, large_table, foreign_table]


def steps(draw, seed):
    """Lazy, since each step is drawn for the schema that the one before has left in `draw`."""
    table = TABLES[seed % len(TABLES)]
    yield from initial_settings(draw)
    yield from table(draw)
    weights = {**STATEMENTS, widen: 12} if table is large_table else STATEMENTS
    for _ in range(ROUNDS):
        yield from draw.weighted(weights)(draw)
