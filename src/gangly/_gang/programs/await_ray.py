"""COUNT: ends once the cluster at RAY_ADDRESS has that many nodes."""

import sys
import time

PATIENCE = 600


def main(count: str) -> None:
    import ray

    deadline = time.monotonic() + PATIENCE
    ray.init(logging_level="error", log_to_driver=False)
    while (joined := sum(node["Alive"] for node in ray.nodes())) < int(count):
        if time.monotonic() > deadline:
            sys.exit(f"only {joined} of {count} Ray nodes joined within {PATIENCE} s")
        time.sleep(0.1)


if __name__ == "__main__":
    main(*sys.argv[1:])
