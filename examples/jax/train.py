"""Fit a linear model with JAX, on one array that is sharded over the devices of every process."""

import argparse
import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

# JAX wants equal shards, and this many rows divide evenly over 1 to 10, 12, 16 or 32 devices.
SAMPLES, FEATURES = 10080, 8


def make_data() -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(SAMPLES, FEATURES))
    y = x @ rng.normal(size=FEATURES) + rng.normal(scale=0.3, size=SAMPLES)
    return x.astype(np.float32), y.astype(np.float32)


def shard_rows(array: np.ndarray, mesh: Mesh) -> jax.Array:
    sharding = NamedSharding(mesh, PartitionSpec("data"))
    return jax.make_array_from_callback(array.shape, sharding, lambda rows: array[rows])


@jax.jit
def train_step(weights: jax.Array, x: jax.Array, y: jax.Array) -> tuple[jax.Array, jax.Array]:
    # The mean spans every shard, so the compiler adds the all-reduce.
    loss, gradient = jax.value_and_grad(lambda w: jnp.mean((x @ w - y) ** 2))(weights)
    return weights - 0.05 * gradient, loss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--out", type=Path, default=Path("model.json"))
    args = parser.parse_args()

    jax.distributed.initialize()
    is_leader = jax.process_index() == 0
    mesh = Mesh(np.array(jax.devices()), ("data",))
    x, y = make_data()
    sharded_x, sharded_y = shard_rows(x, mesh), shard_rows(y, mesh)

    weights = np.zeros(FEATURES, np.float32)
    for step in range(1, args.steps + 1):
        weights, loss = jax.block_until_ready(train_step(weights, sharded_x, sharded_y))
        if is_leader and step % max(1, args.steps // 5) == 0:
            print(f"step {step}: loss {float(loss):.4f}", flush=True)

    if is_leader:
        trained = np.asarray(weights)
        result = {
            "weights": trained.tolist(),
            "loss": float(np.mean((x @ trained - y) ** 2)),
            "workers": jax.process_count(),
        }
        args.out.write_text(json.dumps(result))
    jax.distributed.shutdown()


if __name__ == "__main__":
    main()
