"""The seeded source of choices, and what it knows of the table `t`."""

import random
import re
from dataclasses import dataclass

from pyspark.sql.types import StructField, StructType


@dataclass(frozen=True)
class Step:
    """SQL, or a Python expression. `$dir` is the case's directory, `$v3` the version at step 3."""

    text: str
    python: bool = False
    # Whether the table's contents are compared afterwards.
    writes: bool = True
    # Whether the result is compared. Counts of files depend on how an engine lays rows out.
    answers: bool = True

    @property
    def sets(self):
        """The settings that this step changes."""
        return dict(re.findall(r"^SET (\S+) = (\S+)$", self.text))


def query(text, python=False):
    return Step(text, python, writes=False)


def command(text, python=False):
    """A step that neither changes the table nor has a result."""
    return Step(text, python, writes=False, answers=False)


class Draws(random.Random):
    """Columns named c0, c1 and so on take any value and any change. The others have a role:

    id is the key, p the partition, g is generated, code is a CHAR and label a VARCHAR, stamp only
    ever takes the current time, and filler makes a file large.
    """

    def __init__(self, seed):
        super().__init__(seed)
        self.schema = StructType()
        self.properties = {}
        # The steps after which the contents were new.
        self.versions = []
        # A column that was just changed, which the next statements prefer.
        self.focus = None
        self._last_id = self._last_column = 0

    def chance(self, probability):
        return self.random() < probability

    def weighted(self, weights):
        return self.choices(list(weights), list(weights.values()))[0]

    def some(self, items, most):
        return self.sample(items, self.randint(1, min(most, len(items))))

    def new_id(self):
        self._last_id += 1
        return self._last_id

    def old_id(self):
        return self.randint(1, max(self._last_id, 1))

    def new_name(self):
        self._last_column += 1
        return f"c{self._last_column}"

    def version(self):
        return f"$v{self.choice(self.versions[-5:])}"

    def has(self, name):
        return name in self.schema.names

    def enabled(self, feature):
        return self.properties.get(f"delta.{feature}", "false") != "false"

    def columns(self, *, but=()):
        """The columns to which a statement may give any value of their type."""
        reserved = ("id", "g", "stamp", "filler", *but)
        return [field for field in self.schema if field.name not in reserved]

    def free_columns(self):
        return self.columns(but=("p", "code", "label"))


def paths(fields, prefix=""):
    """Every column and every field of a struct, named by its path."""
    for field in fields:
        yield StructField(prefix + field.name, field.dataType)
        if isinstance(field.dataType, StructType):
            yield from paths(field.dataType, f"{prefix}{field.name}.")
