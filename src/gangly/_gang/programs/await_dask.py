"""COUNT: ends once that many workers have joined the scheduler."""

import sys

PATIENCE = 600


def main(count: str) -> None:
    from distributed import Client

    with Client(timeout=PATIENCE) as client:
        client.wait_for_workers(int(count), timeout=PATIENCE)


if __name__ == "__main__":
    main(*sys.argv[1:])
