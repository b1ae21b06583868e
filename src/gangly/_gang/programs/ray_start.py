"""CLIENT_PORT OPTIONS...: `ray start`, in whichever edition of Ray is installed."""

import os
import sys
from importlib.util import find_spec


def main(client_port: str, *options: str) -> None:
    from ray.scripts import scripts

    # With gRPC a head serves clients on a fixed port unless told; without, being told is an error.
    serves_clients = "--head" in options and find_spec("grpc") is not None
    moved = [f"--ray-client-server-port={client_port}"] if serves_clients else []
    sys.argv = ["ray", "start", *moved, *options]
    # Its standard output is advice on starting nodes by hand. Warnings and errors go elsewhere.
    with open(os.devnull, "w") as sys.stdout:
        scripts.main()


if __name__ == "__main__":
    main(*sys.argv[1:])
