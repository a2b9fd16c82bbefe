"""Fixtures of the end-to-end tests, which drive the built jar."""

import json
from contextlib import ExitStack

import pytest

from support import servers
from support.peer import Peer
from support.sessions import (
    LOCAL_SETTINGS,
    PROFILE,
    STATED_SETTINGS,
    conf,
    prepare_environment,
    start_session,
)

prepare_environment()


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="run the tests marked slow as well")


def pytest_report_header():
    return f"profile: {PROFILE}"


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all"):
        slow = [item for item in items if item.get_closest_marker("slow")]
        config.hook.pytest_deselected(items=slow)
        items[:] = [item for item in items if item not in slow]


@pytest.fixture(scope="session")
def spark():
    """One session on Ochre, shared by every test."""
    session = start_session()
    session.sparkContext.setLogLevel("ERROR")
    yield session
    session.stop()


@pytest.fixture(scope="session")
def peer():
    """delta-spark, in a process of its own."""
    process = Peer()
    yield process
    process.close()


@pytest.fixture(autouse=True)
def stated_settings(request):
    """Gives every session of a test what its `settings` marks state, whatever the profile."""
    marks = reversed(list(request.node.iter_markers("settings")))
    settings = {key: value for mark in marks for key, value in mark.args[0].items()}
    with ExitStack() as stack:
        # The shared sessions start first, so that they do not keep these settings for good.
        if settings and "spark" in request.fixturenames:
            stack.enter_context(conf(request.getfixturevalue("spark"), settings))
        if settings and "peer" in request.fixturenames:
            stack.enter_context(request.getfixturevalue("peer").conf(settings))
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv(STATED_SETTINGS, json.dumps(settings))
        for key, value in settings.items():
            patch.setitem(LOCAL_SETTINGS, key, value)
        yield


@pytest.fixture
def path(tmp_path):
    """Where a test may create a table."""
    return str(tmp_path / "table")


@pytest.fixture(scope="session")
def s3_port(tmp_path_factory):
    with servers.minio(tmp_path_factory.mktemp("s3")) as port:
        yield port
