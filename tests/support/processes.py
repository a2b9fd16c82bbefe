"""Starts programs and Spark scripts, and ends them with their children."""

import os
import signal
import subprocess
import sys
import textwrap
from contextlib import suppress

from support.sessions import FIND_SUPPORT, OCHRE, environment_for


def start(command, *, env=None, **options):
    """Starts a program in a process group of its own, so that `kill` reaches its JVM too."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(
        [str(word) for word in command],
        env={**os.environ, **(env or {})},
        text=True,
        start_new_session=True,
        **{**streams, **options},
    )


def kill(process):
    """Kills a program from `start` and its children, giving none a chance to clean up."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def finish(process, timeout=600):
    """Waits for a program from `start` to succeed, and returns its standard output."""
    try:
        output, errors = process.communicate(timeout=timeout)
    finally:
        kill(process)
    assert process.returncode == 0, f"exit code {process.returncode}\n{output}\n{errors}"
    return output


def start_script(code, *args, engine=OCHRE, conf=None, launcher=(), **options):
    """Starts Python source in a fresh process, with `spark` made and `args` in `sys.argv[1:]`.

    `engine` and `conf` are those of `sessions.start_session`, and `launcher` is a command to run
    Python under. Other options go to `start`.
    """
    settings = {key: None if value is None else str(value) for key, value in (conf or {}).items()}
    prologue = (
        f"{FIND_SUPPORT}; from support import sessions; "
        f"spark = sessions.start_session({engine!r}, {settings!r})\n"
    )
    source = prologue + textwrap.dedent(code)
    env = {**environment_for(engine), **(options.pop("env", None) or {})}
    return start([*launcher, sys.executable, "-c", source, *args], env=env, **options)


def run_script(code, *args, timeout=600, **options):
    """Runs `start_script` to a successful end, and returns what the source printed."""
    return finish(start_script(code, *args, **options), timeout)
