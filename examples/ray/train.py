"""Fit a linear model with Ray: each node of the cluster at RAY_ADDRESS keeps one shard."""

import argparse
import json
from pathlib import Path

import numpy as np
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

SAMPLES, FEATURES = 1000, 8


def make_data() -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(SAMPLES, FEATURES))
    return x, x @ rng.normal(size=FEATURES) + rng.normal(scale=0.3, size=SAMPLES)


@ray.remote(num_cpus=1)
class Shard:
    def __init__(self, x: np.ndarray, y: np.ndarray) -> None:
        self.x, self.y = x, y

    def gradient(self, weights: np.ndarray) -> tuple[np.ndarray, str]:
        """Return this shard's part of the gradient, and the node that computed it."""
        part = 2 * self.x.T @ (self.x @ weights - self.y) / SAMPLES
        return part, ray.get_runtime_context().get_node_id()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--out", type=Path, default=Path("model.json"))
    args = parser.parse_args()

    ray.init()
    nodes = [n["NodeID"] for n in ray.nodes() if n["Alive"] and n["Resources"].get("CPU", 0) >= 1]
    if not nodes:
        raise SystemExit("No node of this Ray cluster has a CPU.")
    x, y = make_data()
    shards = []
    for i, node in enumerate(nodes):
        pinned = Shard.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False))
        shards.append(pinned.remote(x[i :: len(nodes)], y[i :: len(nodes)]))

    weights = np.zeros(FEATURES)
    computed_on: set[str] = set()
    for step in range(1, args.steps + 1):
        for part, node in ray.get([shard.gradient.remote(weights) for shard in shards]):
            weights = weights - 0.05 * part
            computed_on.add(node)
        if step % max(1, args.steps // 5) == 0:
            print(f"step {step}: loss {np.mean((x @ weights - y) ** 2):.4f}", flush=True)

    loss = float(np.mean((x @ weights - y) ** 2))
    result = {"weights": weights.tolist(), "loss": loss, "workers": len(computed_on)}
    args.out.write_text(json.dumps(result))


if __name__ == "__main__":
    main()
