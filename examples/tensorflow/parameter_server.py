"""Fit a linear model with ParameterServerStrategy. Run it as the chief, each worker and each ps."""

import argparse
import json
import os
from pathlib import Path

import numpy as np
import tensorflow as tf

SAMPLES, FEATURES = 1000, 8


def make_data() -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(SAMPLES, FEATURES))
    y = x @ rng.normal(size=(FEATURES, 1)) + 0.5 + rng.normal(scale=0.3, size=(SAMPLES, 1))
    return x.astype(np.float32), y.astype(np.float32)


def train(cluster: tf.distribute.cluster_resolver.ClusterResolver, steps: int, out: Path) -> None:
    strategy = tf.distribute.ParameterServerStrategy(cluster)
    coordinator = tf.distribute.coordinator.ClusterCoordinator(strategy)
    workers = cluster.cluster_spec().num_tasks("worker")
    x, y = make_data()
    with strategy.scope():
        kernel, bias = tf.Variable(tf.zeros((FEATURES, 1))), tf.Variable(tf.zeros(1))

    @tf.function
    def gradients(shard: tf.Tensor) -> list[tf.Tensor]:
        inputs, targets = tf.constant(x)[shard::workers], tf.constant(y)[shard::workers]
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum((inputs @ kernel + bias - targets) ** 2) / SAMPLES
        return [loss, *tape.gradient(loss, [kernel, bias])]

    for step in range(1, steps + 1):
        # Waiting for every shard before the update makes the result repeatable.
        pending = [coordinator.schedule(gradients, args=(tf.constant(i),)) for i in range(workers)]
        loss, kernel_grad, bias_grad = map(sum, zip(*coordinator.fetch(pending), strict=True))
        kernel.assign_sub(0.05 * kernel_grad)
        bias.assign_sub(0.05 * bias_grad)
        if step % max(1, steps // 5) == 0:
            print(f"step {step}: loss {loss:.4f}", flush=True)

    result = {
        "weights": np.append(kernel.numpy(), bias.numpy()).tolist(),
        "loss": float(np.mean((x @ kernel.numpy() + bias.numpy() - y) ** 2)),
        "workers": workers,
        "variable_devices": sorted({kernel.device, bias.device}),
    }
    out.write_text(json.dumps(result))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--out", type=Path, default=Path("model.json"))
    args = parser.parse_args()

    # Lets the coordinator hear of a lost worker instead of waiting for it.
    os.environ.setdefault("GRPC_FAIL_FAST", "use_caller")
    cluster = tf.distribute.cluster_resolver.TFConfigClusterResolver()
    if cluster.task_type in ("ps", "worker"):
        tf.distribute.Server(
            cluster.cluster_spec(), cluster.task_type, cluster.task_id, protocol="grpc"
        ).join()
    else:
        train(cluster, args.steps, args.out)


if __name__ == "__main__":
    main()
