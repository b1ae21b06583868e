"""Train a small MLP with DistributedDataParallel, resuming from a checkpoint if there is one."""

import argparse
import json
import os
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn


def save_checkpoint(path: Path, step: int, model: nn.Module) -> None:
    # Write, then rename: a kill in the middle must not destroy the previous checkpoint.
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    torch.save({"step": step, "model": model.state_dict()}, partial)
    partial.replace(path)
    print(f"saved step {step}", flush=True)


def train(steps: int, out: Path, checkpoint: Path | None, device: torch.device) -> None:
    rank, world = dist.get_rank(), dist.get_world_size()
    torch.manual_seed(0)
    x = torch.randn(1000, 4).to(device)
    y = x.sum(dim=1, keepdim=True).sin() + 0.1 * torch.randn(1000, 1).to(device)
    model = nn.Sequential(nn.Linear(4, 16), nn.Tanh(), nn.Linear(16, 1)).to(device)

    done = 0
    if checkpoint and checkpoint.exists():
        state = torch.load(checkpoint, map_location=device)
        model.load_state_dict(state["model"])
        done = state["step"]
        if rank == 0:
            print(f"resumed from step {done}", flush=True)

    ddp = nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(ddp.parameters(), lr=0.1)
    for step in range(done + 1, steps + 1):
        optimizer.zero_grad()
        # DDP averages over ranks. This scale keeps that exact when shards differ in size.
        loss = (ddp(x[rank::world]) - y[rank::world]).square().sum() * world / len(x)
        loss.backward()
        optimizer.step()
        if rank == 0 and step % max(1, steps // 5) == 0:
            print(f"step {step}: shard loss {loss.item():.4f}", flush=True)
        if rank == 0 and checkpoint and step % 10 == 0:
            save_checkpoint(checkpoint, step, model)

    if rank == 0:
        weights = nn.utils.parameters_to_vector(model.parameters()).tolist()
        final_loss = (model(x) - y).square().mean().item()
        out.write_text(json.dumps({"weights": weights, "loss": final_loss, "workers": world}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--out", type=Path, default=Path("model.json"))
    parser.add_argument("--checkpoint-dir", type=Path)
    args = parser.parse_args()

    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    print(f"rank {dist.get_rank()} of {dist.get_world_size()}, pid {os.getpid()}", flush=True)
    checkpoint = args.checkpoint_dir / "checkpoint.pt" if args.checkpoint_dir else None
    train(args.steps, args.out, checkpoint, device)
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
