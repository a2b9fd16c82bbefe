"""The lint of the layers, on copies of the sources with one fault planted."""

import shutil
import subprocess
import sys

import pytest

from support.sessions import ROOT

CORE = "native/core/src"
SHIM = "jvm-shim/src/main/scala/org/apache/spark/sql/ochre"
OURS = "org.apache.spark.sql.ochre"
FAULTS = [
    (f"{CORE}/log/names.rs", "use crate::snapshot::Table;", "log uses snapshot"),
    (f"{CORE}/log/names.rs", "use crate::{Result, Table};", "log uses snapshot"),
    (f"{CORE}/log/names.rs", "fn f(_: super::super::jobs::Job) {}", "log uses jobs"),
    (
        f"{CORE}/operations/dml/delete.rs",
        "use crate::operations::{describe, write::{append, write}};",
        "operations.dml uses operations.write",
    ),
    (f"{CORE}/operations/dml/steps.rs", "use super::change::change_rows;", "a cycle"),
    (f"{CORE}/operations/dml/steps.rs", "use crate::operations::dml::delete;", "a cycle"),
    (f"{CORE}/operations/dml/change.rs", "impl Findings {}", "impl Findings is spread"),
    (f"{CORE}/utilities.rs", "fn f() {}", "in no layer"),
    (f"{SHIM}/read/Clock.scala", f"import {OURS}.write.Jobs", f"read uses {OURS}.write"),
    (f"{SHIM}/read/Clock.scala", f"import {OURS}.{{table, write}}", f"read uses {OURS}.write"),
    (f"{SHIM}/read/Clock.scala", f"import {OURS}._", "in no single layer"),
    (f"{SHIM}/read/Clock.scala", "import org.apache.spark.sql._", "several layers"),
    (f"{SHIM}/read/Clock.scala", "import io.delta.tables.DeltaTable", "read uses io.delta,"),
    (f"{SHIM}/read/Clock.scala", "import org.apache.spark.sql.classic.Dataset", "in compat"),
]


def lint_with(copy, file, line):
    for folder in (CORE, "jvm-shim/src/main"):
        shutil.copytree(ROOT / folder, copy / folder)
    source = copy / file
    source.write_text(f"{line}\n{source.read_text() if source.exists() else ''}")
    command = [sys.executable, ROOT / "lint/layers.py", copy]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize(("file", "line", "complaint"), FAULTS)
def test_a_planted_fault_is_named(tmp_path, file, line, complaint):
    result = lint_with(tmp_path, file, line)
    assert result.returncode == 1 and complaint in result.stderr


def test_a_comment_is_no_use(tmp_path):
    result = lint_with(tmp_path, f"{CORE}/log/names.rs", "/// See [`crate::snapshot::Table`].")
    assert (result.returncode, result.stderr) == (0, "")
