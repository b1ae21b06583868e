"""Train logistic regression with Dask: each worker at DASK_SCHEDULER_ADDRESS keeps one shard."""

import argparse
import json
import os
from pathlib import Path

import numpy as np
from dask.distributed import Client, get_worker

SAMPLES, FEATURES = 20_000, 20


def sigmoid(z: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-z))


def make_data() -> tuple[np.ndarray, np.ndarray]:
    """Correlated features, a constant column and noisy labels, so no model is right every time."""
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(FEATURES, FEATURES)) / np.sqrt(FEATURES)
    x = np.column_stack([rng.normal(size=(SAMPLES, FEATURES)) @ mixing, np.ones(SAMPLES)])
    return x, (rng.random(SAMPLES) < sigmoid(x @ rng.normal(size=FEATURES + 1))).astype(float)


def gradient(shard: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, str]:
    """Return this shard's part of the gradient, and the worker that computed it."""
    x, y = shard[:, :-1], shard[:, -1]
    return x.T @ (sigmoid(x @ weights) - y) / SAMPLES, get_worker().address


def evaluate(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    logits = x @ weights
    return float(np.mean(np.logaddexp(0, logits) - y * logits)), float(np.mean((logits > 0) == y))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument(
        "--out", type=Path, default=Path(os.environ.get("OCI__SYNC_DIR", "."), "model.json")
    )
    args = parser.parse_args()

    x, y = make_data()
    rows = np.column_stack([x, y])
    weights = np.zeros(FEATURES + 1)
    computed_on: set[str] = set()
    with Client() as client:
        client.wait_for_workers(1)
        workers = sorted(client.nthreads())
        print(f"training on {SAMPLES} rows, Dask workers: {len(workers)}", flush=True)
        shards = {
            worker: client.scatter(rows[i :: len(workers)], workers=[worker])
            for i, worker in enumerate(workers)
        }
        for step in range(1, args.steps + 1):
            futures = [client.submit(gradient, shards[w], weights, workers=[w]) for w in workers]
            for part, worker in client.gather(futures):
                weights = weights - part
                computed_on.add(worker)
            if step % max(1, args.steps // 5) == 0:
                loss, accuracy = evaluate(x, y, weights)
                print(f"step {step}: loss {loss:.4f}, accuracy {accuracy:.1%}", flush=True)

    loss, accuracy = evaluate(x, y, weights)
    result = {"weights": weights.tolist(), "loss": loss, "workers": len(computed_on)}
    args.out.parent.mkdir(parents=True, exist_ok=True)
    args.out.write_text(json.dumps({**result, "accuracy": accuracy}))
    print(f"wrote {args.out}", flush=True)


if __name__ == "__main__":
    main()
