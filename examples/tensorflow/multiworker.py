"""Fit a linear model with MultiWorkerMirroredStrategy, on the cluster that TF_CONFIG describes."""

import argparse
import json
from pathlib import Path

import numpy as np
import tensorflow as tf

SAMPLES, FEATURES = 1000, 8


def make_data() -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(SAMPLES, FEATURES))
    y = x @ rng.normal(size=(FEATURES, 1)) + 0.5 + rng.normal(scale=0.3, size=(SAMPLES, 1))
    return x.astype(np.float32), y.astype(np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--out", type=Path, default=Path("model.json"))
    args = parser.parse_args()

    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    is_chief = strategy.extended.should_checkpoint
    x, y = make_data()
    with strategy.scope():
        kernel, bias = tf.Variable(tf.zeros((FEATURES, 1))), tf.Variable(tf.zeros(1))

    def shard(context: tf.distribute.experimental.ValueContext) -> tuple[tf.Tensor, tf.Tensor]:
        rows = slice(context.replica_id_in_sync_group, None, context.num_replicas_in_sync)
        return tf.constant(x[rows]), tf.constant(y[rows])

    def gradients(inputs: tf.Tensor, targets: tf.Tensor) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum((inputs @ kernel + bias - targets) ** 2) / SAMPLES
        return [loss, *tape.gradient(loss, [kernel, bias])]

    # A custom loop, because Keras 3's Model.fit does not work under this strategy.
    @tf.function
    def train_step(shards: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
        parts = strategy.run(gradients, args=shards)
        loss, kernel_grad, bias_grad = (strategy.reduce("SUM", part, axis=None) for part in parts)
        kernel.assign_sub(0.05 * kernel_grad)
        bias.assign_sub(0.05 * bias_grad)
        return loss

    shards = strategy.experimental_distribute_values_from_function(shard)
    for step in range(1, args.steps + 1):
        loss = float(train_step(shards))
        if is_chief and step % max(1, args.steps // 5) == 0:
            print(f"step {step}: loss {loss:.4f}", flush=True)

    if is_chief:
        result = {
            "weights": np.append(kernel.numpy(), bias.numpy()).tolist(),
            "loss": float(np.mean((x @ kernel.numpy() + bias.numpy() - y) ** 2)),
            "workers": strategy.num_replicas_in_sync // len(strategy.extended.worker_devices),
        }
        args.out.write_text(json.dumps(result))


if __name__ == "__main__":
    main()
