"""How long `gangly check` takes over a folder, beside a program that only loads the same YAML.

    python benchmarks/check_speed.py [--jobs FOLDER]

The folder is filled with copies of the tests' samples and the examples, or of the YAML files in
FOLDER. Each time is the median for the whole process, after one round to warm up, and the programs
take turns. Exits with 1 if `check` needs more than a second for each 200 files.
"""

import argparse
import json
import os
import platform
import resource
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SIZES = (200, 2000)
GOAL = 1 / 200  # seconds per file

REPOSITORY = Path(__file__).parents[1]
GANGLY = str(Path(sys.executable).with_name("gangly"))
LOAD = """
import pathlib, sys, yaml
for path in pathlib.Path(sys.argv[1]).iterdir():
    list(yaml.load_all(path.read_bytes(), getattr(yaml, sys.argv[2])))
"""


def job_texts(folder: Path | None) -> list[str]:
    texts = [
        path.read_text() for path in sorted((folder or REPOSITORY / "examples").rglob("*.yaml"))
    ]
    if folder is None:
        texts += runpy.run_path(str(REPOSITORY / "tests/formats/samples.py"))["DOCUMENTS"].values()
    return texts


def timed(command: list[str]) -> tuple[float, float, bytes]:
    """Seconds on the clock, seconds of CPU, and the output."""
    cpu, began = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    result = subprocess.run(command, capture_output=True)
    wall = time.perf_counter() - began
    if result.stderr:
        sys.exit(result.stderr.decode())
    return wall, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu, result.stdout


def measure(texts: list[str], size: int, rounds: int) -> dict[str, dict[str, float]]:
    with tempfile.TemporaryDirectory() as folder:
        for number in range(size):
            Path(folder, f"{number}.yaml").write_text(texts[number % len(texts)])
        commands = {
            "gangly check": [GANGLY, "check", "--json", folder],
            "yaml.safe_load": [sys.executable, "-c", LOAD, folder, "SafeLoader"],
            "PyYAML's C loader": [sys.executable, "-c", LOAD, folder, "CSafeLoader"],
        }
        turns = [{name: timed(each) for name, each in commands.items()} for _ in range(1 + rounds)]
    checked = len({item["file"] for item in json.loads(turns[0]["gangly check"][2])})
    if checked < 0.95 * size:
        sys.exit(f"only {checked} of the {size} files hold a job")
    return {
        name: {
            clock: statistics.median(turn[name][position] for turn in turns[1:])
            for position, clock in enumerate(("wall", "cpu"))
        }
        for name in commands
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--jobs", type=Path, metavar="FOLDER")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--clock", choices=("wall", "cpu"), default="wall", help="for the goal")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()

    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    texts = job_texts(args.jobs)
    results = {size: measure(texts, size, args.rounds) for size in SIZES}
    if args.json:
        print(json.dumps(results, indent=2))
    else:
        lines = statistics.mean(text.count("\n") for text in texts)
        print(f"{os.cpu_count()} cores, Python {platform.python_version()}, {lines:.0f}-line files")
        for size, programs in results.items():
            for name, took in programs.items():
                print(f"{size:5} files  {name:19}{took['wall']:6.2f} s {took['cpu']:6.2f} s CPU")
    sys.exit(any(results[size]["gangly check"][args.clock] > GOAL * size for size in SIZES))


if __name__ == "__main__":
    main()
