"""How soon four processes run, and how much memory watches over them, beside TorchX and torchrun.

    .ci/install-frameworks torch && make benchmark

Start is the time from invoking the command until the last of four copies of a two-line shell
script runs. The launchers take turns, after one round to warm up. Memory is the resident set of
the process that supervises four sleeping ranks. Exits with 1 if a goal is missed.
"""

import argparse
import json
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

RANKS = 4
START_GOAL, MEMORY_GOAL = 0.6, 0.1

GANGLY = str(Path(sys.executable).with_name("gangly"))
PEERS = Path(os.environ.get("GANGLY_LAB", "~/.cache/gangly-lab")).expanduser() / "torch" / "bin"
FLOOR = "import subprocess as s, sys; [p.wait() for p in [s.Popen(sys.argv[1]) for _ in range(4)]]"


def launchers(script: Path) -> dict[str, list[str]]:
    job = script.with_suffix(".yaml")
    job.write_text(f"roles:\n  worker:\n    replicas: {RANKS}\n    command: [{script}]\n")
    ranks, program = str(RANKS), str(script)
    torchx = [str(PEERS / "torchx"), "run", "-s", "local_cwd", "utils.sh"]
    commands = {
        "gangly run -n 4": [GANGLY, "run", "-n", ranks, "--", program],
        "gangly run FILE": [GANGLY, "run", str(job)],
        "TorchX": [*torchx, "--num_replicas", ranks, "--", program],
        "torchrun": [str(PEERS / "torchrun"), "--nproc-per-node", ranks, "--no-python", program],
        "Python and Popen": [sys.executable, "-c", FLOOR, program],
    }
    if shutil.which("mpirun"):
        options = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-np", ranks]
        commands["mpirun"] = ["mpirun", *options, program]
    return commands


def write_script(path: Path, body: str) -> Path:
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


@contextmanager
def launched(command: list[str]) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        yield process


def start_times(folder: Path, rounds: int) -> dict[str, float]:
    stamps = folder / "stamps"
    commands = launchers(write_script(folder / "stamp.sh", f"date +%s.%N >>{stamps}"))
    seconds: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(1 + rounds):
        for name, command in commands.items():
            stamps.write_text("")
            began = time.time()
            with launched(command) as process:
                process.wait()
            moments = [float(line) for line in stamps.read_text().split()]
            if process.returncode or len(moments) != RANKS:
                sys.exit(f"{name} exited with {process.returncode} after {len(moments)} ranks ran")
            seconds[name].append(max(moments) - began)
    return {name: statistics.median(samples[1:]) for name, samples in seconds.items()}


def resident_sizes(folder: Path) -> dict[str, int]:
    parents = folder / "parents"
    commands = launchers(
        write_script(folder / "sleep.sh", f"echo $PPID >>{parents}; exec sleep 60")
    )
    sizes = {}
    for name in ("gangly run -n 4", "gangly run FILE", "torchrun"):
        parents.write_text("")
        with launched(commands[name]) as process:
            while len(parents.read_text().split()) < RANKS and process.poll() is None:
                time.sleep(0.01)
            [supervisor] = set(parents.read_text().split())
            sizes[name] = psutil.Process(int(supervisor)).memory_info().rss
            process.terminate()
    return sizes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    if not (PEERS / "torchx").exists():
        sys.exit("the peers are missing: run .ci/install-frameworks torch")

    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as name:
        os.chdir(name)
        os.environ["GANGLY_HOME"] = os.path.join(name, "home")
        starts, sizes = start_times(Path(name), args.rounds), resident_sizes(Path(name))

    start_ratios = {name: seconds / starts["TorchX"] for name, seconds in starts.items()}
    size_ratios = {name: size / sizes["torchrun"] for name, size in sizes.items()}
    if args.json:
        print(json.dumps({"start_seconds": starts, "resident_bytes": sizes}, indent=2))
    else:
        print(f"{os.cpu_count()} cores, Python {platform.python_version()}, {args.rounds} rounds\n")
        for name, seconds in starts.items():
            print(f"start   {name:18}{seconds * 1000:6.0f} ms   {start_ratios[name]:.2f} of TorchX")
        for name, size in sizes.items():
            print(f"memory  {name:18}{size / 2**20:6.1f} MiB  {size_ratios[name]:.3f} of torchrun")
    ours = [name for name in sizes if name.startswith("gangly")]
    sys.exit(any(start_ratios[n] > START_GOAL or size_ratios[n] > MEMORY_GOAL for n in ours))


if __name__ == "__main__":
    main()
