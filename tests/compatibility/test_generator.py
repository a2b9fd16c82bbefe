"""Drawn statements give the same outcomes with fast paths, without them, and on delta-spark."""

import pytest

from generator import references
from generator.comparing import REFUSED_BY_DELTA_SPARK, compare
from support.sessions import PROFILE


def test_fast_paths_change_no_outcome(spark):
    before = references.fast_path_counts(spark)
    # From this seed on, three cases have each kind of table and meet each fast path.
    report = compare(spark, references.without_fast_paths(spark), statements=135, first_seed=3)
    counts = references.fast_path_counts(spark, since=before)
    print(report, references.as_table(counts), sep="\n")
    assert not report.differences, "\n\n".join(report.differences)
    # The cluster's calendar keeps these tables from the core's reader.
    if PROFILE == "default":
        assert references.never_seen(counts) == []
    # A statement that fails on both sides shows little.
    assert report.failed_alike < report.statements / 4


@pytest.mark.slow
def test_outcomes_are_those_of_delta_spark(spark, peer):
    reference = references.delta_spark(peer)
    report = compare(spark, reference, statements=300, refused=REFUSED_BY_DELTA_SPARK)
    assert not report.differences, "\n\n".join(report.differences)
    assert report.failed_alike < report.statements / 4
