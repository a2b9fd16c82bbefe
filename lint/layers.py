"""Fails if the core or the shim uses its layers out of order. Usage: layers.py [REPOSITORY]"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

Name = tuple[str, ...]

# In each list, a layer may use only itself and those before it.
CORE = [
    "error",
    "parallel",
    "cache",
    "protocol",
    "environment",
    "storage",
    "skipping",
    "data",
    "log",
    "unity",
    "snapshot",
    "iceberg",
    "transaction",
    "jobs",
    "client",
    "operations.describe",
    "operations.maintenance",
    "operations.dml",
    "operations.write",
    "operations.ddl",
]
SHIM = [
    "dev.ochre",
    "org.apache.spark.sql.ochre.compat org.apache.spark.sql.execution",
    # delta-spark's exception types extend each other across these two packages.
    "org.apache.spark.sql.delta io.delta.exceptions",
    # Other tools know Ochre's tables and sinks by these base classes.
    "org.apache.spark.sql.delta.catalog.DeltaTableV2 org.apache.spark.sql.delta.sources.DeltaSink",
    "org.apache.spark.sql.ochre.bridge",
    "org.apache.spark.sql.ochre.storage",
    "org.apache.spark.sql.ochre.table",
    "org.apache.spark.sql.ochre.read",
    "org.apache.spark.sql.ochre.write",
    "org.apache.spark.sql.ochre.commands",
    "org.apache.spark.sql.ochre.lineage",
    "org.apache.spark.sql.ochre.syntax",
    "org.apache.spark.sql.ochre.catalog",
    "org.apache.spark.sql.delta.catalog",
    "org.apache.spark.sql.delta.sources",
    "org.apache.spark.sql.delta.Snapshot org.apache.spark.sql.delta.DeltaLog",
    "io.delta",
    "org.apache.spark.sql.connect.delta",
]
# In these, not even two files may use each other, and a type's methods stay in one file.
STRICT_FOLDERS = ["jobs", "client", "operations"]
# Spark has moved or changed these between its lines, so only `compat` may name them.
UNSTABLE_SPARK_APIS = re.compile(
    r"\b(sql\.classic|TableInfo|SupportsV1OverwriteWithSaveAsTable|FileStreamSink|AddCheckConstraint"
    r"|newCurrentDefault|parsePlanWithParameters|shouldIgnoreCorruptFileException|IdentityColumnSpec"
    r"|ColumnNodeToExpressionConverter|ClusterByTransform|CommonExpressionRef|getCondition"
    r"|DefaultValueExpression|isUTF8BinaryCollation|attachFilePath|parseRoutineParam)\b"
)
# Character literals too, since one may hold a quote.
TEXT_AND_COMMENTS = re.compile(
    r'""".*?"""|r#".*?"#|"(?:\\.|[^"\\])*"|\'\\?.\'|//[^\n]*|/\*.*?\*/', re.DOTALL
)


def code_of(file: Path) -> str:
    return TEXT_AND_COMMENTS.sub(" ", file.read_text())


def names_in(code: str, roots: str, separator: str) -> Iterator[Name]:
    """The qualified names that start with one of `roots`, with groups like `a::{b, c}` opened."""
    dot = re.escape(separator)
    group = re.compile(rf"((?:\w+{dot})+)\{{([^{{}}]*)\}}")

    def opened(found: re.Match[str]) -> str:
        return ",".join(found[1] + member.strip() for member in found[2].split(","))

    while group.search(code):
        code = group.sub(opened, code)
    for name in re.findall(rf"\b(?:{roots})(?:{dot}(?:\w+|\*))+", code):
        yield tuple(name.split(separator))


def layer_of(name: Name, order: Sequence[str]) -> str | None:
    layers = {package: layer for layer in order for package in layer.split()}
    holders = [package for package in layers if f"{'.'.join(name)}.".startswith(f"{package}.")]
    return layers.get(max(holders, key=len, default=""))


def misuses(file: Path, own: Name, used: set[Name], order: Sequence[str]) -> Iterator[str]:
    layer = layer_of(own, order)
    if layer is None:
        yield f"{file}: is in no layer"
        return
    for name in sorted(used):
        other = layer_of(name, order)
        if other is None:
            yield f"{file}: uses {'.'.join(name)}, which is in no single layer"
        elif order.index(other) > order.index(layer):
            yield f"{file}: {layer} uses {other}, which is above it"


def absolute(name: Name, module: Name, exported: dict[str, str]) -> Name:
    """`name` as seen from the crate's root, for `crate::…`, `self::…` and `super::…`."""
    if name[0] == "crate":
        return (exported[name[1]], *name[1:]) if name[1] in exported else name[1:]
    rest = tuple(part for part in name if part not in ("self", "super"))
    return absolute(("crate", *module[: len(module) - name.count("super")], *rest), (), exported)


def check_core(source: Path) -> Iterator[str]:
    root = code_of(source / "lib.rs")
    exported = {name[-1]: name[0] for name in names_in(root, r"\w+", "::")}
    modules = {
        file.relative_to(source).with_suffix("").parts: file for file in source.rglob("*.rs")
    }
    modules = {name[:-1] if name[-1] == "mod" else name: file for name, file in modules.items()}
    uses: dict[Path, set[Path]] = {}
    implemented: dict[tuple[Path, str], set[str]] = defaultdict(set)
    for module, file in sorted(modules.items()):
        # Unit tests come last in a file, and may use anything.
        code = code_of(file).split("#[cfg(test)]\nmod ")[0]
        # `pub(super)` and `pub(in crate::a)` say who may use an item, not what it uses.
        code = re.sub(r"pub\([^)]*\)", "pub", code)
        used = {absolute(name, module, exported) for name in names_in(code, "crate|super", "::")}
        used -= {("VERSION",)}
        if module != ("lib",) and (used or module != ("operations",)):
            yield from misuses(file, module, used, CORE)
        if module[0] in STRICT_FOLDERS:
            children = (name[0] for name in names_in(code, r"\w+", "::"))
            used |= {(*module, child) for child in children if (*module, child) in modules}
            owners = (max((m for m in modules if m == n[: len(m)]), default=()) for n in used)
            uses[file] = {modules[owner] for owner in owners if owner} - {file}
            for type_name in re.findall(r"^impl(?:<.*?>)? (\w+)(?:<.*>)? \{", code, re.MULTILINE):
                implemented[file.parent, type_name].add(file.name)
    for (folder, type_name), files in implemented.items():
        if len(files) > 1:
            yield f"{folder}: impl {type_name} is spread over {', '.join(sorted(files))}"
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as cycle:
        yield f"a cycle: {' is used by '.join(map(str, cycle.args[1]))}"


def check_shim(source: Path) -> Iterator[str]:
    ours = r"org\.apache\.spark\.sql\.(?:ochre|delta)|io\.delta|dev\.ochre"
    for file in sorted([*source.rglob("*.scala"), *source.rglob("*.java")]):
        code = code_of(file)
        clause = re.compile(r"^package (?:object )?([\w.]+)", re.MULTILINE)
        package = tuple(".".join(clause.findall(code)).split("."))
        code = clause.sub("", code)
        yield from misuses(file, (*package, file.stem), set(names_in(code, ours, ".")), SHIM)
        # It would let `ochre.write.X` or `delta.catalog.X` go unseen.
        if re.search(r"import org\.apache\.spark\.sql\.(_|ochre$|delta$)", code, re.MULTILINE):
            yield f"{file}: imports a package that holds several layers"
        if package[-1] != "compat":
            for api in sorted(set(UNSTABLE_SPARK_APIS.findall(code))):
                yield f"{file}: {api} differs between Sparks, so it belongs in compat"


def main() -> None:
    repository = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
    faults = [
        *check_core(repository / "native/core/src"),
        *check_shim(repository / "jvm-shim/src/main"),
    ]
    sys.exit("\n".join(dict.fromkeys(faults)) or None)


if __name__ == "__main__":
    main()
