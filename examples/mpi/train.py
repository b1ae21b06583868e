"""Fit a linear model with mpi4py, summing the gradient of every rank's shard.

Start it with `python -m mpi4py train.py`: an exception in one rank then ends the others too.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from mpi4py import MPI

SAMPLES, FEATURES = 1000, 8


def make_data() -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(SAMPLES, FEATURES))
    return x, x @ rng.normal(size=FEATURES) + rng.normal(scale=0.3, size=SAMPLES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--out", type=Path, default=Path("model.json"))
    args = parser.parse_args()

    world = MPI.COMM_WORLD
    x, y = (array[world.rank :: world.size] for array in make_data())
    weights = np.zeros(FEATURES)

    def total_loss() -> float:
        return world.allreduce(float(np.sum((x @ weights - y) ** 2))) / SAMPLES

    for step in range(1, args.steps + 1):
        gradient = 2 * x.T @ (x @ weights - y) / SAMPLES
        world.Allreduce(MPI.IN_PLACE, gradient)
        weights -= 0.05 * gradient
        if step % max(1, args.steps // 5) == 0:
            loss = total_loss()
            if world.rank == 0:
                print(f"step {step}: loss {loss:.4f}", flush=True)

    result = {"weights": weights.tolist(), "loss": total_loss(), "workers": world.size}
    if world.rank == 0:
        args.out.write_text(json.dumps(result))


if __name__ == "__main__":
    main()
