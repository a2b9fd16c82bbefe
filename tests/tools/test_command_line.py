"""The `ochre` command."""

import json
import os
import shlex
import shutil
import subprocess
from datetime import date, datetime, timezone
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from support.checks import rows
from support.command import OCHRE, drawn, objects, ochre
from support.logs import add_action, write_commit
from support.processes import finish, start
from support.sessions import ROOT


def findings(table):
    return objects("doctor", table, code=1)[0]["findings"]


def append(table, ids, **options):
    write_deltalake(table, pa.table({"id": ids}), mode="append", **options)


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    """Three commits of one file each, the partitions 1, 2 and 3."""
    table = tmp_path_factory.mktemp("days") / "a table"
    for n, name in enumerate(["it's", "oak", None], start=1):
        row = {
            "part": n,
            "id": n * 10,
            "name": name,
            "day": date(2031, 1, n),
            "at": datetime(2031, 1, n, 12, tzinfo=timezone.utc),
            "price": Decimal(f"{n}.50"),
            "geo": {"a.b": -n},
        }
        data = pa.Table.from_pylist([row])
        data = data.set_column(2, "name", data["name"].cast(pa.string()))
        write_deltalake(table, data, mode="append", partition_by=["part"], description="a\x1b[2Jb")
    return table


def test_history(days):
    assert [entry["version"] for entry in objects("history", days)] == [2, 1, 0]
    assert [entry["version"] for entry in objects("history", days, "--version=1", "-n1")] == [1]
    header, newest, *_ = ochre("history", days).splitlines()
    assert header.index("OPERATION") == newest.index("WRITE") and "mode=Append" in newest


def test_detail_by_any_name_of_the_table(days):
    (detail,) = objects("detail", days)
    assert (detail["version"], detail["numFiles"], detail["partitionColumns"]) == (2, 3, ["part"])
    assert detail["sizeInBytes"] == sum(file.stat().st_size for file in days.glob("part=*/*"))
    assert detail["schema"] == json.loads(DeltaTable(days).schema().to_json())
    assert objects("detail", "./a table/", cwd=days.parent) == [detail]
    assert objects("detail", f"file://{days}") == [detail]
    text = ochre("detail", days, "--version", 0)
    assert " in 1 file\n" in text and "a\\u{1b}[2Jb" in text


def test_files(days):
    listed = objects("files", days)
    assert {file["location"] for file in listed} == set(map(str, days.glob("part=*/*")))
    assert [(file["liveRows"], file["deletedRows"]) for file in listed] == [(1, 0)] * 3
    assert ochre("files", days, "--version=1").endswith(" in 2 files\n")


@pytest.mark.parametrize(
    "predicate, parts",
    {
        "ID = 20": "2",
        "part <> 2": "13",
        "id < 20 or id > 20 AND part = 2": "1",
        "(id < 20 OR id > 20) AND part = 3": "3",
        "NOT id <= 20": "3",
        "id NOT BETWEEN 15 AND 25": "13",
        "id IN (10, 25, 30)": "13",
        "name = 'it''s'": "1",
        "name LIKE 'oa%'": "2",
        "name IS NULL": "3",
        "name IS NOT NULL": "12",
        "day >= DATE '2031-01-02'": "23",
        "at > '2031-01-02 13:00:00'": "3",
        "at > TIMESTAMP '2031-01-02T13:00:00+02:00'": "23",
        "price = 3.5": "3",
        "geo.`a.b` = -1": "1",
    }.items(),
)
def test_files_where(days, predicate, parts):
    listed = objects("files", days, "--where", predicate)
    assert "".join(sorted(file["partitionValues"]["part"] for file in listed)) == parts


@pytest.mark.parametrize(
    "predicate, cause",
    [
        ("", "Expected: an expression"),
        ("absent = 1", "DELTA_COLUMN_NOT_FOUND_IN_SCHEMA"),
        ("id = 1.5", "'1.5' is not a value of id"),
        ("name = 5", "a value of type string"),
        ("name = 'open", "Unterminated string"),
        ("name LIKE '%a'", "plain prefix"),
        ("id + 1 = 2", "unexpected '+'"),
        ('name = "oak"', "single quotes"),
        ("id = 1; DROP TABLE t", "AND, OR or the end"),
        ("id = 1 id", "AND, OR or the end"),
    ],
)
def test_a_predicate_that_is_not_understood_is_refused(days, predicate, cause):
    assert cause in ochre("files", days, "--where", predicate, code=2)


def test_deep_predicates_are_refused_and_long_ones_work(days):
    assert "OCHRE_LIMIT_EXCEEDED" in ochre("files", days, "--where", "(" * 100_000, code=5)
    chain = " OR ".join(f"id = {n}" for n in range(25, 5000))
    assert len(objects("files", days, "--where", chain)) == 1


def test_exit_codes(days, tmp_path):
    assert "PATH_NOT_FOUND" in ochre("detail", tmp_path / "absent", code=3)
    assert objects("doctor", tmp_path, code=3)[0]["error"]["class"] == "DELTA_TABLE_NOT_FOUND"
    assert "[0, 2]" in ochre("files", days, "--version=9", code=2)
    append(tmp_path, [1])
    second = tmp_path / "_delta_log" / f"{1:020}.json"
    second.write_text("{cut")
    assert second.name in ochre("history", tmp_path, code=4)
    assert [(it["check"], it["severity"]) for it in findings(tmp_path)] == [("log", "error")]
    features = {"readerFeatures": ["novel"], "writerFeatures": ["novel"]}
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7, **features}
    second.write_text(json.dumps({"protocol": protocol}))
    assert "novel" in ochre("files", tmp_path, code=5)


def test_a_closed_pipe_is_no_failure(days):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([OCHRE, "files", days], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_progress_is_drawn_only_on_a_terminal(days):
    assert subprocess.run([OCHRE, "doctor", days], capture_output=True).stderr == b""
    assert "Reading the file list" in drawn("doctor", days)


def test_doctor_and_checkpoint_mend_a_log(tmp_path):
    table = tmp_path / "it's"
    log = table / "_delta_log"
    for n in range(5):
        append(table, [n], configuration={"delta.checkpointInterval": "2"})

    def mend(problem):
        (finding,) = findings(table)
        assert problem in finding["problem"]
        assert ochre(*shlex.split(finding["run"])[1:]).startswith("Checkpointed version 4.\n")
        assert objects("doctor", table) == [{"findings": []}]

    for file in log.glob("*checkpoint*"):
        file.unlink()
    mend("4 commits that no checkpoint covers")
    (log / "_last_checkpoint").write_text('{"version": 2, "size": 1}')
    mend("_last_checkpoint names version 2")
    (log / f"{4:020}.checkpoint.parquet").write_text("damaged")
    mend(f"{4:020}.checkpoint.parquet")
    (log / f"{2:020}.json").unlink()
    assert "between versions 1 and 3" in findings(table)[0]["problem"]
    assert sorted(DeltaTable(table).to_pyarrow_dataset().to_table()["id"].to_pylist()) == list(
        range(5)
    )


@pytest.fixture
def neglected(path):
    """Twelve small files: the one with id 0 is gone, and the one with id 11 has no statistics."""
    append(path, [0])
    lost = next(Path(path).glob("*.parquet"))
    for n in range(1, 12):
        append(path, [n])
    last = Path(path, "_delta_log", f"{11:020}.json")
    actions = [json.loads(line) for line in last.read_text().splitlines()]
    next(action for action in actions if "add" in action)["add"].pop("stats")
    last.write_text("\n".join(map(json.dumps, actions)))
    lost.unlink()
    return lost


def test_doctor_reports_missing_and_small_files_and_missing_statistics(neglected, path):
    missing, small, statistics = findings(path)
    assert (missing["check"], missing["files"]) == ("missingFiles", [str(neglected)])
    assert "12 small files" in small["problem"]
    assert (statistics["check"], len(statistics["files"])) == ("missingStatistics", 1)
    neglected.write_text("cut short")
    assert "error: Data has changed size: 1 file.\n" in ochre("doctor", path, code=1)


def test_doctor_lists_the_files_of_an_overwritten_commit(path):
    append(path, [1])
    kept = set(Path(path).glob("*.parquet"))
    append(path, [2])
    (lost,) = set(Path(path).glob("*.parquet")) - kept
    Path(path, "_delta_log", f"{1:020}.json").write_text('{"commitInfo": {}}')
    assert [(it["check"], it["files"]) for it in findings(path)] == [("unnamedFiles", [str(lost)])]


@pytest.mark.parametrize("is_ochres", [True, False])
def test_doctor_finds_our_files_with_a_float_order_that_readers_refuse(path, is_ochres):
    append(path, [0.5])
    file = Path(path, "ordered.parquet")
    data = pa.table({"id": [1.5]}, metadata={"ochre.version": "0.1.0"} if is_ochres else None)
    pq.write_table(data, file)
    # A footer ends in its list of column orders, each a Thrift union.
    by_type, by_ieee_754 = b"\x19\x1c\x1c\0\0\0", b"\x19\x1c\x2c\0\0\0"
    file.write_bytes(file.read_bytes().replace(by_type, by_ieee_754))
    add = add_action(path, file.name, stats=json.dumps({"nullCount": {"id": 0}}))
    write_commit(path, 1, add)
    (report,) = objects("doctor", path, code=int(is_ochres))
    advice = ("unportableFiles", [str(file)], f"REORG TABLE delta.`{path}` APPLY (PURGE)")
    found = [(it["check"], it["files"], it["run"]) for it in report["findings"]]
    assert found == ([advice] if is_ochres else [])


@pytest.mark.parametrize("remedy", ["smallFiles", "missingStatistics"])
def test_doctors_advice_cures(neglected, path, spark, remedy):
    advice = {finding["check"]: finding["run"] for finding in findings(path)}
    for check in ["missingFiles", remedy]:
        spark.sql(advice[check]).collect()
    assert objects("doctor", path) == [{"findings": []}]
    assert rows(spark.read.format("delta").load(path)) == [(n,) for n in range(1, 12)]


@pytest.mark.slow
def test_cargo_install(days, tmp_path):
    command = ["cargo", "install", "--locked", "--path", ROOT / "native/cli", "--root", tmp_path]
    finish(start(command), timeout=3600)
    assert finish(start([tmp_path / "bin/ochre", "files", days])) == ochre("files", days)


@pytest.mark.parametrize(
    ("machine", "emulator"),
    [("aarch64", ["-L", "/usr/aarch64-linux-gnu"]), ("x86_64", ["-cpu", "qemu64"])],
)
def test_the_portable_core_on_an_emulated_baseline_cpu(machine, emulator, path):
    program, qemu = ROOT / f"dist/portable/linux-{machine}/ochre", shutil.which(f"qemu-{machine}")
    if not (program.exists() and qemu):
        pytest.skip("needs ./build.sh dist --portable and qemu-user")
    append(path, [1, 2])
    append(path, [10])
    finish(start([qemu, *emulator, program, "checkpoint", path]))
    for commit in Path(path, "_delta_log").glob("*.json"):
        commit.unlink()
    found = finish(start([qemu, *emulator, program, "files", path, "--where", "id < 5", "--json"]))
    assert json.loads(found)["liveRows"] == 2
