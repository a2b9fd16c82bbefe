"""An HTTP relay in front of a test's own server, which records requests and can spoil some."""

import http.client
import threading
import time
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


@dataclass
class Request:
    method: str
    path: str
    query: str
    headers: Message

    @property
    def is_native(self):
        return self.headers.get("User-Agent", "").startswith("object_store")

    @property
    def is_commit(self):
        return self.method == "PUT" and "/_delta_log/0" in self.path and self.path.endswith(".json")


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: tuple = ()


def refusal(status, code):
    """An error as S3 words it."""
    return Reply(status, f"<Error><Code>{code}</Code><Message>Not now.</Message></Error>".encode())


class Relay(ThreadingHTTPServer):
    """`handle(request, forward)` returns a `Reply`, or None to hang up without one."""

    request_queue_size = 128

    def __init__(self, upstream_port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream_port = upstream_port
        self.port = self.server_address[1]
        self.reset()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def reset(self):
        self.requests = []
        self.handle = lambda request, forward: forward()

    def once(self, is_wanted, handle):
        """Handles the first wanted request in this way. Returns a list that will hold it."""
        met = []

        def handle_first(request, forward):
            if met or not is_wanted(request):
                return forward()
            met.append(request)
            return handle(forward)

        self.handle = handle_first
        return met

    def delay(self, seconds):
        """Holds up each request. Returns a list that will have each wait's end and start."""
        waits = []

        def handle_later(request, forward):
            start = time.monotonic()
            time.sleep(seconds)
            waits.append((time.monotonic(), start, request))
            return forward()

        self.handle = handle_later
        return waits

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        path, _, query = self.path.partition("?")
        request = Request(self.command, unquote(path), unquote(query), self.headers)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(request)
        reply = self.server.handle(request, lambda: self.forward(body))
        if reply is None:
            self.close_connection = True
            return
        self.send_response_only(reply.status)
        for name, value in {"Content-Length": len(reply.body), **dict(reply.headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else reply.body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def forward(self, body):
        upstream = http.client.HTTPConnection("127.0.0.1", self.server.upstream_port)
        try:
            # The Host header stays, since the signature covers it.
            headers = {name: value for name, value in self.headers.items() if name != "Expect"}
            upstream.request(self.command, self.path, body or None, headers)
            reply = upstream.getresponse()
            hop_by_hop = ("Transfer-Encoding", "Connection")
            kept = tuple(header for header in reply.getheaders() if header[0] not in hop_by_hop)
            return Reply(reply.status, reply.read(), kept)
        finally:
            upstream.close()

    def log_message(self, *_):
        pass
