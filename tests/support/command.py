"""Runs the `ochre` command."""

import json
import os
import pty
import subprocess
from contextlib import suppress

from support.sessions import NATIVE

OCHRE = NATIVE / "ochre"


def ochre(*words, code=0, **options):
    done = subprocess.run([OCHRE, *map(str, words)], capture_output=True, text=True, **options)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout if code < 2 else done.stderr


def objects(*words, **options):
    return [json.loads(line) for line in ochre(*words, "--json", **options).splitlines()]


def drawn(*words):
    """What it writes to a terminal on standard error."""
    screen, terminal = pty.openpty()
    options = {"stdout": subprocess.DEVNULL, "stderr": terminal, "env": {"TERM": "xterm"}}
    with subprocess.Popen([OCHRE, *map(str, words)], **options):
        os.close(terminal)
        text = b""
        with open(screen, "rb", buffering=0) as stream, suppress(OSError):
            while chunk := stream.read(4096):
                text += chunk
    return text.decode()
