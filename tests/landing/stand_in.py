"""A stand-in for GitHub on loopback, which gives the answers that a test has set."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

from git_lot.landing.forges.address import Address

TOKEN, ROOT = "a-token-for-tests", "/api/v3/repos/o/r"


class StandIn(BaseHTTPRequestHandler):
    def answer(self):
        url, size = urlsplit(self.path), int(self.headers["Content-Length"] or 0)
        query, body = dict(parse_qsl(url.query)), json.loads(self.rfile.read(size) or "null")
        self.server.requests.append((self.command, url.path, query, body, self.headers["Authorization"]))
        key = (self.command, url.path.removeprefix(ROOT), int(query.get("page", 1)))
        answer = self.server.answers.get(key, (404, {"message": "Not Found"}, {}))
        status, content, headers = answer(body) if callable(answer) else answer
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value.format(port=self.server.server_port))
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *_):
        pass


@contextmanager
def stand_in():
    with HTTPServer(("127.0.0.1", 0), StandIn) as server:
        server.requests, server.answers = [], {}
        server.address = Address(f"http://127.0.0.1:{server.server_port}", "o", "r")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()
