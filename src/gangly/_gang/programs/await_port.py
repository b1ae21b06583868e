"""HOST PORT: ends once something listens there."""

import socket
import sys
import time

PATIENCE = 600


def main(host: str, port: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        try:
            socket.create_connection((host, int(port)), timeout=5).close()
            return
        except OSError:
            time.sleep(0.02)
    sys.exit(f"nothing listened on {host}:{port} within {PATIENCE} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
