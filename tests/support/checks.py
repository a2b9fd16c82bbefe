"""What tests compare: rows and errors."""

import re

import pytest

from support.sessions import SHARED

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")


def rows(df):
    """The rows as sorted tuples, with nulls first and NaN last, as Spark sorts them."""
    return sorted((tuple(row) for row in df.collect()), key=_sort_key)


def _sort_key(value):
    if value is None:
        return (0,)
    if isinstance(value, dict):
        return (1, sorted(_sort_key(entry) for entry in value.items()))
    if isinstance(value, (tuple, list)):
        return (1, [_sort_key(item) for item in value])
    if value != value:
        return (2,)
    return (1, str(value) if type(value).__lt__ is object.__lt__ else value)


def raises(condition):
    """Expects an error of this class, whether or not Spark has wrapped it in another."""
    return pytest.raises(Exception, match=re.escape(f"[{condition}"))
