"""A stand-in for an API server, on loopback, for answers that a real one gives on no cue."""

import json
import select
import socket
import socketserver
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

HANG, DROP = "hang", "drop"


def status(code, message="", reason="", **headers):
    return code, {"kind": "Status", "message": message, "reason": reason}, headers


class ApiServer:
    """Gives its `answers` in turn, and the last one for ever. One may be a function."""

    def __init__(self):
        self.answers, self.requests = [(200, {}, {})], []
        self._closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def kubeconfig(self, path, namespace="team", **user):
        config = {
            "current-context": "lab",
            "contexts": [
                {"name": "lab", "context": {"cluster": "c", "user": "u", "namespace": namespace}}
            ],
            "clusters": [{"name": "c", "cluster": {"server": self.url}}],
            "users": [{"name": "u", "user": user}],
        }
        path.write_text(json.dumps(config))
        return str(path)

    def _handler(self):
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                url, size = urlsplit(self.path), int(self.headers.get("Content-Length", 0))
                request = SimpleNamespace(method=self.command, path=url.path, headers=self.headers)
                request.query, request.body = dict(parse_qsl(url.query)), self.rfile.read(size)
                outer.requests.append(request)
                given = outer.answers.pop(0) if outer.answers[1:] else outer.answers[0]
                given = given(request) if callable(given) else given
                if given == HANG:
                    outer._closing.wait()
                if given in (HANG, DROP):
                    return
                code, body, headers = given
                self.send_response(code)
                for name, value in headers.items():
                    self.send_header(name.replace("_", "-"), value)
                self.end_headers()
                self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

            do_GET = do_POST = do_PATCH = do_DELETE = answer  # noqa: N815

            def log_message(self, *_):
                pass

        return Handler


class Relay:
    """In front of a real server on loopback, so that its connections can be cut."""

    def __init__(self, url):
        self._port, self._is_cut = urlsplit(url).port, False
        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), self._carry)
        self._server.daemon_threads = True
        self.url = f"https://127.0.0.1:{self._server.server_address[1]}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.cut()
        self._server.shutdown()
        self._server.server_close()

    def cut(self):
        self._is_cut = True

    def mend(self):
        self._is_cut = False

    def _carry(self, near, *_):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._port)) as far:
            while not self._is_cut:
                for source in select.select([near, far], [], [], 0.02)[0]:
                    if not (data := source.recv(1 << 16)):
                        return
                    (far if source is near else near).sendall(data)
