"""What some workloads need around an engine. Each yields the settings for a JVM of their own."""

import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from support import comet, servers
from support.relay import Relay
from support.sessions import OCHRE

S3_DELAY_SECONDS = 0.02


@contextmanager
def s3(_engine, route="native"):
    """An S3 server that is as far away as a real one."""
    with (
        tempfile.TemporaryDirectory() as directory,
        servers.minio(Path(directory)) as port,
        closing(Relay(port)) as relay,
    ):
        relay.delay(S3_DELAY_SECONDS)
        yield {
            **servers.s3_settings(relay.port, "spark.hadoop.fs.s3a."),
            "spark.driver.extraClassPath": servers.class_path(servers.S3_CLIENT),
            "spark.ochre.storage.route": route,
        }


def s3_through_hadoop(engine):
    return s3(engine, "hadoop")


@contextmanager
def comet_for_both(_engine):
    # This has Comet take over above delta-spark's scans, which it cannot run itself.
    yield {**comet.settings(off_heap="4g"), "spark.comet.convert.parquet.enabled": "true"}


@contextmanager
def comet_for_ochre(engine):
    yield comet.settings(off_heap="4g") if engine == OCHRE else {}
