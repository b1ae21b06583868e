"""Train a small MLP with Horovod's PyTorch bindings."""

import argparse
import json
from pathlib import Path

import horovod.torch as hvd
import torch
from torch import nn


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--out", type=Path, default=Path("model.json"))
    args = parser.parse_args()

    hvd.init()
    rank, world = hvd.rank(), hvd.size()
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", hvd.local_rank())
        torch.cuda.set_device(device)

    torch.manual_seed(0)
    x = torch.randn(1000, 4).to(device)
    y = x.sum(dim=1, keepdim=True).sin() + 0.1 * torch.randn(1000, 1).to(device)
    model = nn.Sequential(nn.Linear(4, 16), nn.Tanh(), nn.Linear(16, 1)).to(device)
    hvd.broadcast_parameters(model.state_dict(), root_rank=0)
    optimizer = hvd.DistributedOptimizer(
        torch.optim.SGD(model.parameters(), lr=0.1), named_parameters=model.named_parameters()
    )

    for step in range(1, args.steps + 1):
        optimizer.zero_grad()
        # Horovod averages over ranks. This scale keeps that exact when shards differ in size.
        loss = (model(x[rank::world]) - y[rank::world]).square().sum() * world / len(x)
        loss.backward()
        optimizer.step()
        if rank == 0 and step % max(1, args.steps // 5) == 0:
            print(f"step {step}: shard loss {loss.item():.4f}", flush=True)

    if rank == 0:
        weights = nn.utils.parameters_to_vector(model.parameters()).tolist()
        final_loss = (model(x) - y).square().mean().item()
        args.out.write_text(json.dumps({"weights": weights, "loss": final_loss, "workers": world}))
    hvd.shutdown()


if __name__ == "__main__":
    main()
