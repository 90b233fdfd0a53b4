"""An HTTP server on loopback that serves ranges of one file, and counts."""

import http.server
import threading
from contextlib import contextmanager


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.respond()

    def do_GET(self):
        body = self.respond()
        self.server.sent.append(len(body))
        self.wfile.write(body)

    def respond(self):
        self.server.requests += 1
        body, status = (b"", 404) if "missing" in self.path else (self.server.content, 200)
        if status == 200 and "Range" in self.headers and "whole" not in self.path:
            first, last = self.headers["Range"].removeprefix("bytes=").split("-")
            body, status = body[int(first) : int(last or len(body)) + 1], 206
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if self.server.etag:
            self.send_header("ETag", self.server.etag)
        self.end_headers()
        return body

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(content=b""):
    """Serves `content` at any path under `url`. `sent` has the size of each body.

    A path with "missing" in it is not found, and one with "whole" in it ignores ranges.
    """
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.content, server.etag, server.requests, server.sent = content, None, 0, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=(0.005,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
