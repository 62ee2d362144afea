"""A proxy on loopback in front of the tests' own forge, which loses and delays replies."""

import http.client
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class Handler(BaseHTTPRequestHandler):
    def forward(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        fault = self.server.fault(self.command, self.path)
        if fault == "lose the request":
            return
        if fault == "hang up, then carry it out":
            self.connection.shutdown(2)
            time.sleep(1.5)
        upstream = http.client.HTTPConnection(self.server.upstream)
        upstream.request(self.command, self.path, body, dict(self.headers))
        reply = upstream.getresponse()
        content = reply.read()
        upstream.close()
        if fault == "delay the reply":
            time.sleep(0.7)
        elif fault:
            return
        with suppress(OSError):  # The queue was killed.
            self.send_response(reply.status)
            for name, value in reply.getheaders():
                if name.lower() not in ("transfer-encoding", "content-length", "connection"):
                    self.send_header(name, value)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = forward

    def log_message(self, *_):
        pass


@contextmanager
def proxy_for(url, fault):
    """Yield the proxy's URL. `fault(verb, path)` says what happens to each request; None is nothing."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.upstream, server.fault = urlsplit(url).netloc, fault
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
