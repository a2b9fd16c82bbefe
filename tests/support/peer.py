"""A Spark session in another process, since Ochre and delta-spark cannot share a JVM."""

import contextlib
import json
import os
import re
import subprocess
import sys
import traceback
from multiprocessing.connection import Connection, Pipe

import psutil
from pyspark import cloudpickle

from support.sessions import (
    DELTA_SPARK,
    FIND_SUPPORT,
    environment_for,
    replace_settings,
    start_session,
)


class PeerError(Exception):
    """A failure in the peer. `condition` is its error class, or None if it has none."""

    def __init__(self, message, condition):
        super().__init__(message)
        self.condition = condition


class Peer:
    """Starts on first use and serves calls until it is closed."""

    def __init__(self, engine=DELTA_SPARK, conf=None, environment=None):
        self._arguments = [engine, json.dumps(conf or {})]
        self._environment = environment_for(engine) | (environment or {})
        self._connection = None
        self.process = None

    def sql(self, text):
        """Runs a statement and returns its rows as tuples."""
        return self.run(lambda spark: [tuple(row) for row in spark.sql(text).collect()])

    def run(self, function, *args):
        """Returns `function(spark, *args)`, called in the peer."""
        if self.process is None:
            self._start()
        self._connection.send((sys.path, cloudpickle.dumps((function, args))))
        try:
            failure, result = cloudpickle.loads(self._connection.recv_bytes())
        except (EOFError, ConnectionError):
            self.close()
            raise PeerError("The peer's process ended; its output says why.", None) from None
        if failure:
            raise PeerError(*failure)
        return result

    @contextlib.contextmanager
    def conf(self, settings):
        """Changes session settings for the length of a block."""
        before = self.run(replace_settings, settings)
        try:
            yield
        finally:
            self.run(replace_settings, before)

    def close(self):
        """Ends the peer, and waits for its JVM so that nothing outlives the call."""
        if self.process is None:
            return
        children = self.process.children(recursive=True) if self.process.poll() is None else []
        self._connection.close()
        for straggler in psutil.wait_procs([self.process, *children], timeout=60)[1]:
            with contextlib.suppress(psutil.NoSuchProcess):
                straggler.kill()
        self.process = None

    def _start(self):
        program = f"{FIND_SUPPORT}; from support import peer; peer.main(*sys.argv[1:])"
        self._connection, theirs = Pipe()
        with theirs:
            self.process = psutil.Popen(
                [sys.executable, "-c", program, str(theirs.fileno()), *self._arguments],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                env={**os.environ, **self._environment},
            )


def describe_failure(error):
    """The error's text and class. Spark may wrap Delta's class in its own, so Delta's wins."""
    message = "".join(traceback.format_exception(error))
    # PySpark fails to word some of delta-spark's errors, and then only names their class.
    text = re.sub(r"(?s).*Cannot find main error class '(\w+)'", r"[\1]", str(error))
    conditions = re.findall(r"\[([A-Z][A-Z0-9_.]{4,})\]", text)
    delta_conditions = [condition for condition in conditions if condition.startswith("DELTA_")]
    return message, next(iter(delta_conditions + conditions), None)


def serve(connection, spark):
    while True:
        try:
            search_path, call = connection.recv()
        except EOFError:
            return
        # A function at the top level of a module travels by name and is imported here.
        sys.path.extend(entry for entry in search_path if entry not in sys.path)
        try:
            function, args = cloudpickle.loads(call)
            reply = cloudpickle.dumps((None, function(spark, *args)))
        except Exception as error:
            reply = cloudpickle.dumps((describe_failure(error), None))
        connection.send_bytes(reply)


def main(descriptor, engine, conf):
    session = start_session(engine, json.loads(conf))
    session.sparkContext.setLogLevel("ERROR")
    serve(Connection(int(descriptor)), session)
    session.stop()
