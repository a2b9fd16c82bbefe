"""Where the `ochre` command gets a store's address and credentials from."""

import json
import uuid
from contextlib import closing

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from support import servers
from support.command import objects, ochre
from support.relay import Relay, Reply

KEYS = {"AWS_ACCESS_KEY_ID": servers.S3_KEY, "AWS_SECRET_ACCESS_KEY": servers.S3_SECRET}


@pytest.fixture
def table(s3_port):
    location, options = f"s3://lake/{uuid.uuid4()}", servers.delta_rs_options(s3_port)
    for number in (1, 2):
        write_deltalake(
            location, pa.table({"id": [number]}), mode="append", storage_options=options
        )
    return location


@pytest.fixture
def machine(s3_port):
    """A metadata service on loopback, whose role has the keys."""
    role = {
        "AccessKeyId": servers.S3_KEY,
        "SecretAccessKey": servers.S3_SECRET,
        "Token": "",
        "Expiration": "2999-01-01T00:00:00Z",
    }
    with closing(Relay(s3_port)) as service:
        service.handle = lambda request, _: Reply(
            200, json.dumps(role).encode() if request.path.endswith("/role") else b"role"
        )
        yield service


@pytest.fixture
def address(s3_port, machine):
    """Variables that keep every request on this machine."""
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{s3_port}",
        "AWS_REGION": servers.REGION,
        "AWS_EC2_METADATA_SERVICE_ENDPOINT": f"http://127.0.0.1:{machine.port}",
    }


def ids(table, *words, **options):
    return sorted(row["id"] for row in objects("head", table, *words, **options))


def test_upkeep_with_the_standard_variables(table, address, machine):
    assert objects("optimize", table, env=address | KEYS)[0]["removed"]["files"] == 2
    assert ids(table, env=address | KEYS) == [1, 2]
    assert machine.requests == []


def test_the_settings_win_over_the_variables(table, address, s3_port, tmp_path):
    file, wrong = (
        tmp_path / "spark-defaults.conf",
        address | KEYS | {"AWS_SECRET_ACCESS_KEY": "mistaken"},
    )
    settings = servers.s3_settings(s3_port, "spark.hadoop.fs.s3a.")
    file.write_text(
        "# The lake\n" + "".join(f"{key}  {value}\n" for key, value in settings.items())
    )
    assert ids(table, "--settings", file, env=wrong) == [1, 2]
    assert "mistaken" not in ochre("head", table, env=wrong, code=6)
    assert "absent" in ochre("head", table, "--settings", tmp_path / "absent", env=wrong, code=2)


def test_the_metadata_service_is_asked_only_on_request(table, address, machine):
    assert "--instance-credentials" in ochre("head", table, env=address, code=5)
    assert machine.requests == []
    assert ids(table, "--instance-credentials", env=address) == [1, 2]
    assert machine.requests[-1].path.endswith("/security-credentials/role")


def test_an_azure_key_from_a_variable(tmp_path):
    with servers.azurite(tmp_path) as port:
        servers.create_container(port, "lake")
        options = {
            "account_name": servers.AZURE_ACCOUNT,
            "account_key": servers.AZURE_KEY,
            "endpoint": f"http://127.0.0.1:{port}/{servers.AZURE_ACCOUNT}",
            "allow_http": "true",
        }
        write_deltalake("az://lake/t", pa.table({"id": [1]}), storage_options=options)
        where = {key: it for key, it in servers.azure_settings(port).items() if ".key." not in key}
        file = tmp_path / "settings"
        file.write_text("".join(f"{key}={value}\n" for key, value in where.items()))
        table = f"abfs://lake@{servers.AZURE_ACCOUNT}.blob.core.windows.net/t"
        assert ids(table, "--settings", file, env={"AZURE_STORAGE_KEY": servers.AZURE_KEY}) == [1]


def test_googles_variable_names_the_file_of_credentials(tmp_path):
    absent = tmp_path / "absent.json"
    variables = {"GOOGLE_APPLICATION_CREDENTIALS": str(absent)}
    assert str(absent) in ochre("head", "gs://lake/t", env=variables, code=5)
