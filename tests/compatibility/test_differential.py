"""The scripts in sql/ give the rows, schemas, logs and errors that delta-spark is known to give."""

import json
import re
from collections import Counter

import pytest

from support.differential import SCRIPTS, observe, recorded, thrown_by_task, without_remarks
from support.sessions import DEFAULT_LINE, IS_SPARK_3, PEER_LINE, PROFILE, SPARK_LINE

pytestmark = pytest.mark.skipif(
    PROFILE != "default" and PEER_LINE != DEFAULT_LINE,
    reason="this profile is recorded on one Spark",
)
each_script = pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)

# The differences that docs/moving.md lists, each with the class of Ochre's error, if any.
MALFORMED_PROPERTIES = [
    "'delta.appendOnly' = 'perhaps'",
    "'delta.checkpointInterval' = '0'",
    "'delta.columnMapping.mode' = 'unheardOf'",
    "'delta.minReaderVersion' = 'one'",
    "'delta.minWriterVersion' = '99'",
]
OWN_ERRORS = {
    **{
        f"ALTER TABLE t SET TBLPROPERTIES ({pair})": "OCHRE_INVALID_TABLE_PROPERTY"
        for pair in MALFORMED_PROPERTIES
    },
    "INSERT INTO t (v, p) VALUES ('a', 1)": "DELTA_MISSING_NOT_NULL_COLUMN_VALUE",
    "ALTER TABLE plain ADD CONSTRAINT positive CHECK (id > 0)": (
        "UNSUPPORTED_FEATURE.TABLE_OPERATION" if SPARK_LINE >= "4.1" else "DELTA_ONLY_OPERATION"
    ),
    "RESTORE plain TO VERSION AS OF 0": "DELTA_ONLY_OPERATION",
    "DELETE FROM t WHERE rand() > 2": None,
}

# What delta-spark 3.3 refuses and Ochre carries out, as docs/spark-versions.md lists, and what then
# differs. Tables g and mapped have a generated column.
BEYOND_DELTA_SPARK_3 = re.compile(
    r"^(TRUNCATE TABLE|SHOW PARTITIONS) |^SELECT count\(\*\) FROM [au]$"
    r"|^(a, version 2|u, version 1)$|^(g|mapped), version|(TABLE|INTO|UPDATE|FROM) (g|mapped)\b"
)
if IS_SPARK_3:
    # Spark's own checks of a generated column, and the narrower widening.
    OWN_ERRORS |= {
        "CREATE TABLE bad15 (id INT, g INT GENERATED ALWAYS AS (max(id))) USING delta": None,
        **dict.fromkeys(
            [
                "CREATE TABLE bad16 (id INT, g DOUBLE GENERATED ALWAYS AS (rand())) USING delta",
                "CREATE TABLE bad18 (id BIGINT, g INT GENERATED ALWAYS AS (id)) USING delta",
                "CREATE TABLE bad (id INT, r DOUBLE GENERATED ALWAYS AS (rand())) USING delta",
            ],
            "UNSUPPORTED_EXPRESSION_GENERATED_COLUMN",
        ),
        **dict.fromkeys(
            [f"ALTER TABLE mapped ALTER COLUMN {name} TYPE BIGINT" for name in "ck"],
            "DELTA_UNSUPPORTED_ALTER_TABLE_CHANGE_COL_OP",
        ),
    }

# The wording of errors differs, so these parameters must be there but may say anything.
PROSE = {"advice", "details", "message", "reason", "schemaDifferences"}
# So may those that hold one of these in the recording.
NOT_PLAIN_VALUES = {
    "a path, an id, a time or a link": r"\$dir|<id>|<time>|https://",
    "a time to which delta-spark has added the zone's offset twice": r"^2[01]01-01-01 16:00",
    "a printed schema": r"^root\n|^\{\n",
    "a printed plan": r"Relation spark_catalog",
    "a type as Scala prints it": r"[a-z]Type\b(?!,)",
    "a nested field's limit": r"^\(\(\w+\.`",
    "the bytes of a row": r"^\[0(,[0-9a-f]+)+\]$",
    "prose in place of a column's name": r"^not enough ",
}
NOT_A_PLAIN_VALUE = re.compile("|".join(NOT_PLAIN_VALUES.values()))
WITH_PLAN = "org.apache.spark.sql.catalyst.ExtendedAnalysisException"

# The answers are from Spark 4.2. Spark 4.3 refuses these itself, before any catalog sees them.
GENERATED = "CREATE TABLE {} GENERATED ALWAYS AS ({})) USING delta"
AGGREGATE = {"invalidExprSqls": '"max(id)"'}
CHANGED_BY_SPARK_4_3 = {
    GENERATED.format("bad14 (id INT, g INT", "absent + 1"): {
        "parameters": {"objectName": "`absent`", "proposal": "`g`, `id`"}
    },
    GENERATED.format("bad15 (id INT, g INT", "max(id)"): {
        "error": "UNSUPPORTED_EXPR_FOR_OPERATOR",
        "type": WITH_PLAN,
        "sqlState": "42K0E",
        "parameters": {**AGGREGATE, "operator": "CreateTable"},
    },
    GENERATED.format("bad16 (id INT, g DOUBLE", "rand()"): {"type": WITH_PLAN},
    GENERATED.format("bad18 (id BIGINT, g INT", "id"): {"type": WITH_PLAN},
    GENERATED.format("bad (id INT, r DOUBLE", "rand()"): {"type": WITH_PLAN},
    "DELETE FROM t WHERE max(id) > 1": {"parameters": {**AGGREGATE, "operator": "DeleteFromTable"}},
}


def free_parameters(answer):
    given = thrown_by_task(answer).get("parameters", {}) if "error" in answer else {}
    return {name for name in given if name in PROSE or NOT_A_PLAIN_VALUE.search(given[name])}


def comparable(answer, free):
    facts = {**thrown_by_task(answer), "of": answer["of"], "remark": None}
    if "parameters" in facts:
        given = facts["parameters"]
        facts["parameters"] = {name: "any" if name in free else given[name] for name in given}
    return facts


def difference(ours, theirs):
    """Words what differs, or returns None."""
    if SPARK_LINE >= "4.3":
        theirs = theirs | CHANGED_BY_SPARK_4_3.get(ours["of"], {})
    if ours["of"] in OWN_ERRORS:
        own, other = {"error": ours.get("error")}, {"error": OWN_ERRORS[ours["of"]]}
    else:
        own, other = (comparable(it, free_parameters(theirs)) for it in (ours, theirs))
    if other.get("type") == WITH_PLAN and own.get("type", "").endswith("AnalysisException"):
        # Spark's wrapper hides the type, and knows the SQLSTATE of its own classes only.
        other |= {"type": own["type"], "sqlState": other["sqlState"] or own["sqlState"]}
    keys = [key for key in {**own, **other} if own.get(key) != other.get(key)]
    if not keys:
        return None
    lines = [f"  {key}: {own.get(key)}\n    expected: {other.get(key)}" for key in keys]
    remark = [f"  ({ours['remark']})"] if "remark" in ours else []
    return "\n".join([ours["of"], *lines, *remark])


def by_label(answers):
    """So that a missing commit does not shift the answers after it. A statement may come twice."""
    seen = Counter()
    return {(it["of"], seen.update([it["of"]]) or seen[it["of"]]): it for it in answers}


def acceptable_answers(script):
    """By label. On Spark 3.5, Ochre's errors and its further statements are those of 4.4.1."""
    answers = {label: [it] for label, it in by_label(recorded(script)).items()}
    if IS_SPARK_3:
        for label, newer in by_label(recorded(script, DEFAULT_LINE)).items():
            both_fail = "error" in newer and "error" in answers.get(label, [{}])[0]
            if BEYOND_DELTA_SPARK_3.search(label[0]) or both_fail:
                preview = json.dumps(newer).replace('"typeWidening"', '"typeWidening-preview"')
                answers.setdefault(label, []).append(json.loads(preview))
    return answers


@each_script
def test_script_gives_the_recorded_answers(spark, script, tmp_path):
    ours, theirs = by_label(observe(spark, script, str(tmp_path))), acceptable_answers(script)
    found = [f"only on Ochre: {label}" for label, _ in ours.keys() - theirs.keys()]
    found += [f"only in the recording: {label}" for label, _ in theirs.keys() - ours.keys()]
    for label in filter(theirs.get, ours):
        differences = [difference(ours[label], it) for it in theirs[label]]
        found += differences * all(differences)
    if found:
        pytest.fail("\n".join(found), pytrace=False)


@pytest.mark.slow
@each_script
def test_the_recording_is_current(peer, script, tmp_path):
    assert without_remarks(peer.run(observe, script, str(tmp_path))) == recorded(script)


def test_every_listed_difference_is_one():
    answers = [it for script in SCRIPTS for it in recorded(script) if it["of"] in OWN_ERRORS]
    assert {answer["of"] for answer in answers} == set(OWN_ERRORS)
    assert [it for it in answers if it.get("error") == OWN_ERRORS[it["of"]]] == []
