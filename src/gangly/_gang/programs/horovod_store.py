"""HOST PORT: the key-value store at which Horovod's ranks exchange their addresses."""

from __future__ import annotations

import socketserver
import sys
from http.server import BaseHTTPRequestHandler

_values: dict[str, bytes] = {}


class _Store(BaseHTTPRequestHandler):
    def do_PUT(self) -> None:
        _values[self.path] = self.rfile.read(int(self.headers["Content-Length"]))
        self._answer(b"")

    def do_GET(self) -> None:
        self._answer(_values.get(self.path))

    def do_DELETE(self) -> None:
        self._answer(b"")  # the key stays, for a slower rank

    def _answer(self, body: bytes | None) -> None:
        self.send_response_only(404 if body is None else 200)
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        self.wfile.write(body or b"")

    def log_message(self, format: str, *args: object) -> None:
        """Ranks poll, which is not worth a line each time."""


class _Server(socketserver.ThreadingTCPServer):  # HTTPServer would ask DNS for its own name
    allow_reuse_address = daemon_threads = True
    request_queue_size = 1024


if __name__ == "__main__":
    _Server((sys.argv[1], int(sys.argv[2])), _Store).serve_forever()
