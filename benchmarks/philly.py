"""How long jobs wait under gangly's scheduling and under first-come-first-served, on a real trace.

    python benchmarks/philly.py [TRACE]

The trace is Microsoft's Philly cluster in 2017 (github.com/msr-fiddle/philly-traces, CC BY 4.0;
Jeon et al., "Analysis of Large-Scale Multi-Tenant GPU Clusters for DNN Training Workloads", USENIX
ATC 2019), in the form that github.com/pkusys/ElasticFlow carries as
pollux/pollux_simulator/traces/philly.csv. Every job is replayed in order of time on one pool with
one queue. Tenants are users, and the scheduler never learns how long a job will take.
Exits with 1 if a goal is missed on 576 GPUs.
"""

import argparse
import csv
import json
import statistics
import sys
from collections import defaultdict, deque
from datetime import datetime, timezone
from heapq import heappop, heappush
from math import inf
from pathlib import Path
from typing import NamedTuple

from gangly._model.queue import Claim, Pool, Queue, Resources
from gangly._scheduling.decision import ENDED_PER_USER, decide

TRACE = Path(__file__).resolve().parents[2] / "shared" / "traces" / "philly.csv"
GOAL_POOL, MEAN_GOAL, WORST_GOAL = 576, 5, 3
LARGE_GANG = 16


class Job(NamedTuple):
    submitted: float
    duration: float
    gpus: int
    tenant: str


def read(path: Path) -> list[Job]:
    with path.open(newline="") as file:
        jobs = [
            Job(
                datetime.fromisoformat(row["timestamp"]).replace(tzinfo=timezone.utc).timestamp(),
                float(row["duration"]),
                int(row["num_gpus"]),
                row["cluster"],
            )
            for row in csv.DictReader(file)
        ]
    return sorted(jobs, key=lambda job: job.submitted)


def first_come_waits(jobs: list[Job], size: int) -> list[float]:
    waits, ends, free, now = [], [], size, -inf
    for job in jobs:
        now = max(now, job.submitted)
        while free < job.gpus:
            end, gpus = heappop(ends)
            now, free = max(now, end), free + gpus
        free -= job.gpus
        heappush(ends, (now + job.duration, job.gpus))
        waits.append(now - job.submitted)
    return waits


def gangly_waits(jobs: list[Job], size: int) -> list[float]:
    """Decides after every arrival and end, unless nothing waits or no GPU is free."""
    pool, queues = Pool(0, 0, tuple(f"GPU-{n}" for n in range(size))), [Queue("default")]
    free, claims, ends, waits = set(pool.gpus), {}, [], {}
    ended = defaultdict(lambda: deque(maxlen=ENDED_PER_USER))
    arrived = 0
    while arrived < len(jobs) or ends:
        arrival = jobs[arrived].submitted if arrived < len(jobs) else inf
        now = min(arrival, ends[0][0] if ends else inf)
        while ends and ends[0][0] <= now:
            claim = claims.pop(heappop(ends)[1])
            free.update(claim.gpus)
            ended[claim.user].append(claim)
        while arrived < len(jobs) and jobs[arrived].submitted <= now:
            job, name = jobs[arrived], f"{arrived:07}"
            claims[name] = Claim(name, job.tenant, "default", Resources(job.gpus), submitted=now)
            arrived += 1
        if not free or len(waits) == arrived:
            continue
        history = [claim for past in ended.values() for claim in past]
        for start in decide(pool, queues, claims.values(), now, history).starts:
            job = jobs[int(start.run_id)]
            if len(free.intersection(start.gpus)) != job.gpus:
                sys.exit(f"job {start.run_id} did not get {job.gpus} free GPUs")
            free.difference_update(start.gpus)
            claims[start.run_id] = claims[start.run_id]._replace(started=now, gpus=start.gpus)
            heappush(ends, (now + job.duration, start.run_id))
            waits[int(start.run_id)] = now - job.submitted
    if claims:
        sys.exit(f"{len(claims)} jobs never started")
    return [waits[index] for index in range(len(jobs))]


def summary(jobs: list[Job], waits: list[float]) -> dict[str, float]:
    large = [wait for job, wait in zip(jobs, waits, strict=True) if job.gpus >= LARGE_GANG]
    return {"mean": statistics.fmean(waits), "worst_large": max(large, default=0)}


def ratio(a: float, b: float) -> float:
    return a / b if b else inf if a else 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("trace", nargs="?", type=Path, default=TRACE)
    parser.add_argument("--gpus", type=int, nargs="+", default=[GOAL_POOL, 640, 768])
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    if not args.trace.is_file():
        sys.exit(f"there is no trace at {args.trace}: this script's first lines give its source")
    jobs = read(args.trace)
    if (largest := max(job.gpus for job in jobs)) > min(args.gpus):
        sys.exit(f"the largest job needs {largest} GPUs: choose a pool at least that large")

    results, missed = {}, False
    for size in args.gpus:
        theirs = summary(jobs, first_come_waits(jobs, size))
        ours = summary(jobs, gangly_waits(jobs, size))
        results[size] = {"first_come_seconds": theirs, "gangly_seconds": ours}
        gain = ratio(theirs["mean"], ours["mean"])
        cost = ratio(ours["worst_large"], theirs["worst_large"])
        missed |= size == GOAL_POOL and (gain < MEAN_GOAL or cost > WORST_GOAL)
        if not args.json:
            print(
                f"{size} GPUs, {len(jobs)} jobs: mean wait {ours['mean'] / 3600:.2f} h against "
                f"{theirs['mean'] / 3600:.2f} h ({gain:.2f} times lower); worst wait of "
                f"{LARGE_GANG} or more GPUs {ours['worst_large'] / 3600:.1f} h against "
                f"{theirs['worst_large'] / 3600:.1f} h ({cost:.2f} times as long)",
                flush=True,
            )
    if args.json:
        print(json.dumps(results, indent=2))
    sys.exit(missed)


if __name__ == "__main__":
    main()
