"""A stand-in for an API server, on loopback, for answers that a real one gives on no cue."""

import json
import threading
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
