"""Installs the servers, libraries and tools that tests use, and starts the servers on loopback."""

import base64
import hashlib
import hmac
import http.client
import re
import shutil
import socket
import sys
import time
import urllib.request
from contextlib import closing, contextmanager, suppress
from email.utils import formatdate
from pathlib import Path

import pytest
from filelock import FileLock

from support.processes import finish, kill, start
from support.sessions import DELTA_SPARK_PACKAGE, FIXTURES, ROOT, SPARK_HOME

INSTALLED = ROOT / ".build" / "servers"

MINIO = "minio-server=2025.01.20.14.49.07"
AZURITE = "azurite@3.35.0"
# Its clients run on Spark's own Hadoop jars, and so must be of their version.
HADOOP_VERSION = next(SPARK_HOME.glob("jars/hadoop-client-api-*.jar")).stem.rpartition("-")[2]
ACCELERATOR = "software.amazon.s3.analyticsaccelerator:analyticsaccelerator-s3"
AWS_SDKS = {
    "3.3.4": ["com.amazonaws:aws-java-sdk-bundle:1.12.262"],
    "3.4.1": ["software.amazon.awssdk:bundle:2.24.6"],
    "3.4.2": ["software.amazon.awssdk:bundle:2.29.52", f"{ACCELERATOR}:1.2.1"],
    "3.5.0": ["software.amazon.awssdk:bundle:2.35.4", f"{ACCELERATOR}:1.3.1"],
}
AWS_SDK = 1 if HADOOP_VERSION < "3.4" else 2
S3_CLIENT = [f"org.apache.hadoop:hadoop-aws:{HADOOP_VERSION}", *AWS_SDKS[HADOOP_VERSION]]
AZURE_CLIENT = [f"org.apache.hadoop:hadoop-azure:{HADOOP_VERSION}"]
LOG_STORE_API = [f"io.delta:delta-storage:{DELTA_SPARK_PACKAGE.rpartition(':')[2]}"]
MINICLUSTER = [f"org.apache.hadoop:hadoop-client-minicluster:{HADOOP_VERSION}"]

# Made up, and known only to the servers that these tests start.
S3_KEY, S3_SECRET, REGION = "test-key-id", "test-secret-value", "us-east-1"
KEYS_ONLY = "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider"
KMS_KEY = "test-kms-key"
BUCKETS = ["lake", "other"]
AZURE_ACCOUNT, AZURE_KEY = "acme", base64.b64encode(b"test-account-key").decode()


def _tool(name):
    return shutil.which(name) or pytest.skip(f"installing this server needs {name}")


def _installed(name, command):
    """The directory that `command(directory)` filled, now or in an earlier run."""
    directory = INSTALLED / re.sub("[:=@]", "-", name)
    marker = directory / ".complete"
    INSTALLED.mkdir(parents=True, exist_ok=True)
    with FileLock(INSTALLED / "lock"):
        if not marker.exists():
            shutil.rmtree(directory, ignore_errors=True)
            finish(start(command(directory), cwd=INSTALLED), timeout=1800)
            marker.touch()
    return directory


def class_path(artifacts):
    def jar(artifact):
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy"
        copy = ["mvn", "--batch-mode", "--quiet", goal, f"-Dartifact={artifact}"]
        return next(
            _installed(artifact, lambda to: [*copy, f"-DoutputDirectory={to}"]).glob("*.jar")
        )

    return ":".join(str(jar(artifact)) for artifact in artifacts)


def environment_with(packages):
    """Installs Python packages on first use, and puts them in front of those in .venv."""
    if not packages:
        return {}
    install = [sys.executable, "-m", "pip", "install", "--no-compile", *packages, "--target"]
    return {"PYTHONPATH": str(_installed("+".join(packages), lambda to: [*install, to]))}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def _running(command, directory, is_ready, env=None):
    log = Path(directory, "server.log")
    with log.open("w") as output:
        process = start(command, env=env, cwd=directory, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 300
        while True:
            with suppress(OSError):
                if is_ready():
                    break
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()[-5000:]
            time.sleep(0.1)
        yield
    finally:
        kill(process)


@contextmanager
def minio(directory):
    """An S3 server with empty `BUCKETS`. Yields its port."""
    create = ["create", "--quiet", "--yes", "--override-channels", "--channel", "conda-forge"]
    home = _installed(MINIO, lambda to: [_tool("micromamba"), *create, "--prefix", to, MINIO])
    for bucket in BUCKETS:
        (directory / "data" / bucket).mkdir(parents=True)
    port = free_port()
    command = [home / "bin" / "minio", "server", "data", "--address", f"127.0.0.1:{port}"]
    env = {
        "MINIO_ROOT_USER": S3_KEY,
        "MINIO_ROOT_PASSWORD": S3_SECRET,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        "MINIO_KMS_SECRET_KEY": f"{KMS_KEY}:{base64.b64encode(bytes(32)).decode()}",
        "HOME": str(directory),
    }
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    health = f"http://127.0.0.1:{port}/minio/health/cluster"
    with _running(command, directory, lambda: direct.open(health).status == 200, env):
        yield port


def _put(port, target, headers):
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("PUT", target, headers=headers)
        return connection.getresponse().status


def _signature(key, text, algorithm):
    return base64.b64encode(hmac.digest(key, text.encode(), algorithm)).decode()


def put_if_absent(port, key):
    """The status of a conditional put of an empty object, made without any S3 client."""
    date = formatdate(usegmt=True)
    signature = _signature(S3_SECRET.encode(), f"PUT\n\n\n{date}\n/{key}", hashlib.sha1)
    headers = {"Date": date, "Authorization": f"AWS {S3_KEY}:{signature}", "If-None-Match": "*"}
    return _put(port, f"/{key}", headers)


def s3_settings(port, prefix="fs.s3a."):
    return {
        f"{prefix}endpoint": f"http://127.0.0.1:{port}",
        f"{prefix}endpoint.region": REGION,
        f"{prefix}path.style.access": "true",
        f"{prefix}access.key": S3_KEY,
        f"{prefix}secret.key": S3_SECRET,
        # The default providers would go on to ask an instance metadata service.
        f"{prefix}aws.credentials.provider": KEYS_ONLY,
    }


def delta_rs_options(port):
    return {
        "aws_endpoint_url": f"http://127.0.0.1:{port}",
        "aws_region": REGION,
        "aws_access_key_id": S3_KEY,
        "aws_secret_access_key": S3_SECRET,
        "aws_allow_http": "true",
        "aws_conditional_put": "etag",
    }


@contextmanager
def hdfs(directory):
    """Hadoop's minicluster. Yields its address."""
    port = free_port()
    classes = f"{class_path(MINICLUSTER)}:{SPARK_HOME}/jars/*"
    source = FIXTURES / "MiniHdfs.java"
    command = [
        "java",
        "-XX:TieredStopAtLevel=1",
        "-Xmx512m",
        "-cp",
        classes,
        source,
        directory,
        port,
    ]
    with _running(command, directory, (directory / "ready").exists):
        yield f"hdfs://127.0.0.1:{port}"


@contextmanager
def azurite(directory):
    """Microsoft's emulator of Blob Storage, with no container yet. Yields its port."""
    install = ["install", "--no-audit", "--no-fund", "--ignore-scripts"]
    home = _installed(AZURITE, lambda to: [_tool("npm"), *install, "--prefix", to, AZURITE])
    port = free_port()
    command = [home / "node_modules" / ".bin" / "azurite-blob", "--disableTelemetry", "--silent"]
    command += ["--blobHost", "127.0.0.1", "--blobPort", port, "--skipApiVersionCheck"]

    def is_listening():
        socket.create_connection(("127.0.0.1", port)).close()
        return True

    accounts = {"AZURITE_ACCOUNTS": f"{AZURE_ACCOUNT}:{AZURE_KEY}"}
    with _running(command, directory, is_listening, accounts):
        yield port


def create_container(port, name):
    headers = {"x-ms-date": formatdate(usegmt=True), "x-ms-version": "2021-08-06"}
    own = "".join(f"{key}:{value}\n" for key, value in headers.items())
    text = "PUT" + "\n" * 12 + f"{own}/{AZURE_ACCOUNT}/{AZURE_ACCOUNT}/{name}\nrestype:container"
    signature = _signature(base64.b64decode(AZURE_KEY), text, hashlib.sha256)
    headers["Authorization"] = f"SharedKey {AZURE_ACCOUNT}:{signature}"
    assert _put(port, f"/{AZURE_ACCOUNT}/{name}?restype=container", headers) == 201


def azure_settings(port):
    return {
        "fs.azure.abfs.endpoint": f"127.0.0.1:{port}",
        "fs.azure.always.use.https": "false",
        "fs.azure.account.hns.enabled": "false",
        f"fs.azure.account.key.{AZURE_ACCOUNT}.blob.core.windows.net": AZURE_KEY,
    }
