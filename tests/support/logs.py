"""Reads and tampers with the log of a table on local disk."""

import json
from pathlib import Path

from pyspark.sql import functions


def commits(path):
    """The actions of each commit in the log, oldest commit first."""
    files = sorted(Path(path, "_delta_log").glob("[0-9]" * 20 + ".json"))
    return [[json.loads(line) for line in file.read_bytes().splitlines()] for file in files]


def log_file(path, version, suffix="json"):
    return Path(path, "_delta_log", f"{version:020}.{suffix}")


def actions(path, kind, version=-1):
    return [action[kind] for action in commits(path)[version] if kind in action]


def write_commit(path, version, *lines):
    file = log_file(path, version)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(json.dumps(line) + "\n" for line in lines))


def edit_commit(path, version, edit):
    """Rewrites a commit as another writer might have left it. `edit` changes an action in place."""
    lines = [json.loads(line) for line in log_file(path, version).read_text().splitlines()]
    for line in lines:
        edit(line)
    write_commit(path, version, *lines)
    for checksum in Path(path, "_delta_log").glob("*.crc"):
        checksum.unlink()


def plant_property(path, name, value):
    """Gives the first version a property, with none of the checks that a writer would make."""

    def plant(action):
        if metadata := action.get("metaData"):
            metadata["configuration"][name] = value

    edit_commit(path, 0, plant)


def add_action(path, name, **fields):
    size = Path(path, name).stat().st_size
    add = {"path": name, "partitionValues": {}, "size": size, "modificationTime": 0}
    return {"add": {**add, "dataChange": True, **fields}}


def landing_later(path, version):
    """Takes the last commit out of the log. A task that runs the returned UDF puts it back."""
    commit, held = log_file(path, version), Path(f"{path}-held")
    commit.rename(held)
    commit.with_suffix(".crc").unlink(missing_ok=True)
    return functions.udf(lambda number: held.rename(commit) and number, "long")
