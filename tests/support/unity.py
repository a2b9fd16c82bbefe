"""A stand-in for Unity Catalog's server, which Maven does not have.

It serves the Delta API of version 0.6.0 and two listings, and refuses what that API forbids.
"""

import copy
import json
import re
import threading
import time
import uuid
from base64 import b64encode
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

# Unity Catalog's own client, with what it needs beyond Spark's jars.
CLIENT = [
    "io.unitycatalog:unitycatalog-client:0.6.0",
    "org.openapitools:jackson-databind-nullable:0.2.6",
]
ROOT = "/api/2.1/unity-catalog"
TOKEN = "dummy-token-of-the-catalog"
CLIENT_ID, CLIENT_SECRET = "dummy-client", "dummy-secret-of-the-client"
MAX_UNPUBLISHED = 10
READER_FEATURES = ["catalogManaged", "deletionVectors", "v2Checkpoint", "vacuumProtocolCheck"]
WRITER_FEATURES = [*READER_FEATURES, "inCommitTimestamp"]
REQUIRED_PROPERTIES = {
    "delta.checkpointPolicy": "v2",
    "delta.enableDeletionVectors": "true",
    "delta.enableInCommitTimestamps": "true",
    "delta.checkpoint.writeStatsAsStruct": "true",
    "delta.checkpoint.writeStatsAsJson": "true",
}
SUGGESTED_PROPERTIES = {
    "delta.columnMapping.mode": "name",
    "delta.columnMapping.maxColumnId": None,
    "delta.enableRowTracking": "true",
    "delta.randomizeFilePrefixes": "true",
    "delta.rowTracking.materializedRowIdColumnName": None,
}
STATUSES = {
    "BadRequest": 400,
    "InvalidParameterValue": 400,
    "NotAuthorized": 401,
    "PermissionDenied": 403,
    "NotFound": 404,
    "NoSuchTable": 404,
    "AlreadyExists": 409,
    "CommitVersionConflict": 409,
    "UpdateRequirementConflict": 409,
    "ResourceExhausted": 429,
    "TooManyRequests": 429,
    "InternalServerError": 500,
    "ServiceUnavailable": 503,
}


def own_catalog(port, **options):
    """The settings that make Ochre's own class the catalog `uc`."""
    options = {"uri": f"http://127.0.0.1:{port}", "token": TOKEN} | options
    settings = {f"spark.sql.catalog.uc.{key}": it for key, it in options.items() if it is not None}
    return settings | {"spark.sql.catalog.uc": "org.apache.spark.sql.ochre.catalog.UnityCatalog"}


class Refusal(Exception):
    def __init__(self, kind, message="Not now."):
        self.status = STATUSES[kind]
        self.body = {"error": {"type": f"{kind}Exception", "code": self.status, "message": message}}


def require(condition, message, kind="InvalidParameterValue"):
    if not condition:
        raise Refusal(kind, message)


@dataclass
class Table:
    id: str
    # The request that created it, with every later change.
    definition: dict
    latest: int = 0
    unpublished: list = field(default_factory=list)
    etag: int = 0

    @property
    def location(self):
        return self.definition["location"]

    @property
    def directory(self):
        """None unless the table is on local disk."""
        parts = urlsplit(self.location)
        return Path(unquote(parts.path)) if parts.scheme in ("", "file") else None

    @property
    def is_managed(self):
        return self.definition["table-type"] == "MANAGED"

    def describe(self):
        protocol = self.definition["protocol"]
        derived = {
            "delta.minReaderVersion": str(protocol["min-reader-version"]),
            "delta.minWriterVersion": str(protocol["min-writer-version"]),
            **{f"delta.feature.{it}": "supported" for it in protocol.get("writer-features") or []},
        }
        kept = ("table-type", "location", "columns", "partition-columns")
        reply = {
            "metadata": {
                **{key: self.definition.get(key) for key in kept},
                "etag": str(self.etag),
                "table-uuid": self.id,
                "created-time": 1,
                "updated-time": 1,
                "properties": self.definition["properties"] | derived,
            },
            "uniform": self.definition.get("uniform"),
        }
        ledger = {"commits": self.unpublished[::-1], "latest-table-version": self.latest}
        return reply | ledger if self.is_managed else reply

    def apply(self, update):
        definition, properties = self.definition, self.definition["properties"]
        domains = definition["domain-metadata"] = definition.get("domain-metadata") or {}
        match update["action"]:
            case "add-commit":
                self.add_commit(update["commit"])
                definition["uniform"] = update.get("uniform")
            case "set-latest-backfilled-version":
                self.forget_through(update["latest-published-version"])
            case "set-properties":
                properties.update(update["updates"])
            case "remove-properties":
                definition["properties"] = without(properties, update["removals"])
            case "set-domain-metadata":
                domains.update(update["updates"])
            case "remove-domain-metadata":
                definition["domain-metadata"] = without(domains, update["domains"])
            case "set-columns" | "set-protocol" | "set-partition-columns" as action:
                key = action.removeprefix("set-")
                definition[key] = update[key]
            case "set-table-comment":
                definition["comment"] = update["comment"]
            case "update-metadata-snapshot-version":
                require(not self.is_managed, "Only for an external table.")
            case other:
                raise Refusal("BadRequest", f"There is no action {other}.")

    def add_commit(self, commit):
        require(self.is_managed, "Only for a managed table.")
        require(commit["version"] > self.latest, "The version is taken.", "CommitVersionConflict")
        require(commit["version"] == self.latest + 1, "The version leaves a gap.")
        require(len(self.unpublished) < MAX_UNPUBLISHED, "Publish first.", "ResourceExhausted")
        if self.directory:
            size = self.staged_file(commit).stat().st_size
            require(size == commit["file-size"], "The staged file has another size.")
        self.unpublished.append(commit)
        self.latest += 1

    def staged_file(self, commit):
        return self.directory / "_delta_log" / "_staged_commits" / commit["file-name"]

    def forget_through(self, version):
        require(version <= self.latest, "There is no such version.")
        # A real server takes the client's word, and would lose the commit.
        for commit in self.unpublished if self.directory else []:
            if commit["version"] <= version:
                published = self.directory / "_delta_log" / f"{commit['version']:020}.json"
                assert published.read_bytes() == self.staged_file(commit).read_bytes()
        self.unpublished = [it for it in self.unpublished if it["version"] > version]

    def check(self):
        definition, properties = self.definition, self.definition["properties"]
        if self.is_managed:
            required = REQUIRED_PROPERTIES | {"io.unitycatalog.tableId": self.id}
            require(required.items() <= properties.items(), "A required property is missing.")
            features = set(definition["protocol"]["writer-features"])
            require(features >= set(WRITER_FEATURES), "A required feature is missing.")
            is_uniform = "iceberg" in properties.get("delta.universalFormat.enabledFormats", "")
            require(is_uniform == bool(definition.get("uniform")), "UniForm needs its pointer.")
        columns = {column["name"].lower() for column in definition["columns"]["fields"]}
        partitions = {name.lower() for name in definition.get("partition-columns") or []}
        require(partitions <= columns, "A partition column is missing.")


def without(mapping, keys):
    return {key: value for key, value in mapping.items() if key not in keys}


class Unity(ThreadingHTTPServer):
    """Any catalog has the one schema `default`. A test may change the public attributes."""

    def __init__(self, warehouse):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port = self.server_address[1]
        self.warehouse = warehouse
        self.tables = {}
        self.tokens = {TOKEN}
        self.allowed_upkeep = []
        # Gives the `config` of a credential for a location.
        self.vend = lambda location: {}
        self.credential_seconds = 3600
        # What a client did that a real server would not have noticed.
        self.faults = []
        self._staged, self._lock = {}, threading.Lock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def table(self, name):
        return self.tables[name.split(".")[-1]]

    def close(self):
        self.shutdown()
        self.server_close()

    def answer(self, method, target, authorization, body):
        address = urlsplit(target)
        if address.path == "/token":
            return self._issue_token(authorization)
        is_known = authorization.removeprefix("Bearer ") in self.tokens
        # Some proxies quote the header.
        require(is_known, f"'{authorization}' is not valid.", "NotAuthorized")
        path = re.sub(
            r"^/delta/v1(/catalogs/[^/]+/schemas/default)?", "", address.path[len(ROOT) :]
        )
        parts, query = [unquote(it) for it in path.split("/")[1:]], dict(parse_qsl(address.query))
        with self._lock:
            return self._route(method, parts, query, json.loads(body or "{}"))

    def _route(self, method, parts, query, request):
        match method, *parts:
            case "GET", "config":
                return {"endpoints": ENDPOINTS, "protocol-version": "1.0"}
            case "GET", "schemas":
                return {"schemas": [{"name": "default"}]}
            case "GET", "tables":
                return self._page_of_tables(int(query.get("page_token", 0)))
            case "POST", "staging-tables":
                return self._stage(request["name"].lower())
            case "POST", "tables":
                return self._create(request["name"].lower(), request)
            case "GET", "staging-tables", table_id, "credentials":
                require(table_id in self._staged.values(), "It is not staged.", "NotFound")
                return self._credentials(f"{self.warehouse}/{table_id}")
            case "GET", "temporary-path-credentials":
                return self._credentials(query["location"])
            case _, "tables", name, *rest:
                require(name.lower() in self.tables, f"There is no table {name}.", "NoSuchTable")
                return self._use(method, name.lower(), rest, request)
        raise Refusal("NotFound", f"There is nothing at {parts}.")

    def _use(self, method, name, rest, request):
        match method, *rest:
            case ("GET",):
                return self._load(name)
            case ("POST",):
                return self._update(name, request)
            case ("DELETE",):
                del self.tables[name]
            case "POST", "rename":
                self._check_is_free(request["new-name"].lower())
                self.tables[request["new-name"].lower()] = self.tables.pop(name)
            case "GET", "credentials":
                return self._credentials(self.tables[name].location)
            case other:
                require(other in [("HEAD",), ("POST", "metrics")], "No such call.", "NotFound")

    def _issue_token(self, authorization):
        expected = b64encode(f"{CLIENT_ID}:{CLIENT_SECRET}".encode()).decode()
        require(authorization == f"Basic {expected}", "Unknown client.", "NotAuthorized")
        self.tokens.add(token := f"{TOKEN}-{uuid.uuid4()}")
        return {"access_token": token, "token_type": "Bearer", "expires_in": 3600}

    def _page_of_tables(self, start, size=3):
        names = sorted(self.tables)
        return {
            "tables": [{"name": name} for name in names[start : start + size]],
            "next_page_token": str(start + size) if start + size < len(names) else None,
        }

    def _check_is_free(self, name):
        require(name not in self.tables, f"The table {name} exists.", "AlreadyExists")

    def _credentials(self, location):
        credential = {
            "prefix": location,
            "operation": "READ_WRITE",
            "expiration-time-ms": int(1000 * (time.time() + self.credential_seconds)),
            "config": self.vend(location),
        }
        return {"storage-credentials": [credential]}

    def _stage(self, name):
        self._check_is_free(name)
        table_id = str(uuid.uuid4())
        location = f"{self.warehouse}/{table_id}"
        self._staged[location] = table_id
        return self._credentials(location) | {
            "table-id": table_id,
            "table-type": "MANAGED",
            "location": location,
            "required-protocol": {
                "min-reader-version": 3,
                "min-writer-version": 7,
                "reader-features": READER_FEATURES,
                "writer-features": WRITER_FEATURES,
            },
            "suggested-protocol": {
                "reader-features": ["columnMapping"],
                "writer-features": ["columnMapping", "domainMetadata", "rowTracking"],
            },
            "required-properties": REQUIRED_PROPERTIES | {"io.unitycatalog.tableId": table_id},
            "suggested-properties": SUGGESTED_PROPERTIES,
        }

    def _create(self, name, request):
        self._check_is_free(name)
        require("last-commit-timestamp-ms" in request, "The first commit's time is missing.")
        table, location = Table(str(uuid.uuid4()), request), normalized(request["location"])
        if table.is_managed:
            require(location in self._staged, f"{location} is not staged.")
            table.id = self._staged[location]
        table.check()
        self._staged.pop(location, None)
        request["location"] = location
        self.tables[name] = table
        return self._load(name)

    def _load(self, name):
        return self.tables[name].describe() | {
            "allowed-maintenance-operations": self.allowed_upkeep
        }

    def _update(self, name, request):
        table, updates = copy.deepcopy(self.tables[name]), request["updates"]
        asserted = {it["type"]: it.get("uuid") or it.get("etag") for it in request["requirements"]}
        require("assert-table-uuid" in asserted, "The table's id must be asserted.")
        actual = {"assert-table-uuid": table.id, "assert-etag": str(table.etag)}
        require(asserted.items() <= actual.items(), "It changed.", "UpdateRequirementConflict")
        actions = {update["action"] for update in updates}
        require(0 < len(actions) == len(updates), "Each action may come once.", "BadRequest")
        # A report of publication makes room for the commit beside it.
        for update in sorted(updates, key=lambda it: it["action"] == "add-commit"):
            table.apply(update)
        table.check()
        table.etag += bool(actions - {"add-commit", "set-latest-backfilled-version"})
        self.tables[name] = table
        return self._load(name)


def normalized(location):
    return re.sub("^(file:/*|/)", "file:///", location.rstrip("/"))


TABLES = "/v1/catalogs/{catalog}/schemas/{schema}/tables"
ENDPOINTS = [
    "POST /v1/catalogs/{catalog}/schemas/{schema}/staging-tables",
    f"POST {TABLES}",
    *(f"{method} {TABLES}/{{table}}" for method in ("GET", "POST", "DELETE", "HEAD")),
    *(f"POST {TABLES}/{{table}}/{call}" for call in ("rename", "metrics")),
    f"GET {TABLES}/{{table}}/credentials",
    "GET /v1/staging-tables/{table_id}/credentials",
    "GET /v1/temporary-path-credentials",
]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        authorization = self.headers.get("Authorization", "")
        try:
            reply = self.server.answer(self.command, self.path, authorization, body)
            status = 204 if reply is None else 200
        except Refusal as refusal:
            status, reply = refusal.status, refusal.body
        except Exception as fault:
            self.server.faults.append(fault)
            status, reply = 400, Refusal("BadRequest", repr(fault)).body
        content = b"" if reply is None or self.command == "HEAD" else json.dumps(reply).encode()
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", len(content))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_DELETE = serve

    def log_message(self, *_):
        pass
