"""Turns the files and folders that a user names into the files to read."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator

from gangly import _formats

_DOCUMENTS = (".yaml", ".yml", ".json")
_SCRIPTS = (".sh", ".txt")
_NOT_THE_USERS = ("node_modules", "site-packages", "__pycache__")

# These look at text, not at a parsed document, so that a job too broken to parse is still found.
_JOB_DOCUMENT = re.compile(
    r"""
    \bkind\W{1,6}(?:(?:|vc|tf|pytorch|mpi|xgboost|paddle|mx|jax|train|ray)job|jobset|distributed)\b
    | \b(?:batch\.volcano\.sh|jobset\.x-k8s\.io)/v | ReplicaSpecs\W{0,2}:
    | \b(?:num_workers|worker_launch_cmd)\W{0,2}:(?=[\s\S]*_(?:resources|launch_cmd)\b)
    | ^\W{0,3}framework\W{0,2}:\W*(?:pytorch|tensorflow|horovod|dask|jax|ray|mpi)\b
    """,
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_JOB_SCRIPT = re.compile(r"\bjob[\s\\]+run[\s\\]+--")


def job_files(paths: Iterable[str]) -> Iterator[str]:
    """Each file (or `-`) as given, and each folder's job files by name; none of them twice."""
    seen: set[str] = set()
    for path in paths:
        for file in _walk(path) if path != "-" and os.path.isdir(path) else [path]:
            if (real := os.path.realpath(file)) not in seen:
                seen.add(real)
                yield file


def _walk(folder: str) -> Iterator[str]:
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        yield folder  # whoever reads it reports why it cannot be read
        return
    for entry in entries:
        if entry.name.startswith(".") or entry.name in _NOT_THE_USERS:
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from _walk(entry.path)
        elif entry.is_file() and _may_hold_job(entry.path):
            yield entry.path


def _may_hold_job(path: str) -> bool:
    is_script = path.lower().endswith(_SCRIPTS)
    if not is_script and not path.lower().endswith(_DOCUMENTS):
        return False
    try:
        with open(path, "rb") as file:
            data = file.read(_formats.MAX_FILE_BYTES)
    except OSError:
        return True
    text = data.replace(b"\0", b"").decode("ascii", "ignore")  # the same words in any encoding
    own = re.search(r"^\W{0,3}roles\W{0,2}:", text, re.MULTILINE) and "command" in text
    if is_script:
        return bool(_JOB_SCRIPT.search(text) and re.search(r"(?i)submarine|_launch_cmd", text))
    return bool(own or _JOB_DOCUMENT.search(text))
