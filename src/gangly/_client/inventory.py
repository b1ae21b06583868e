"""The GPU inventory."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from gangly._client.sharing import holders
from gangly._gpus import hosts as host_lists
from gangly._gpus import inventory, probe
from gangly._gpus.sql import functions, tables
from gangly._model.errors import GanglyError
from gangly._model.gpu import SOURCES, Gpu

_LONGEST_WAIT = 3600


def gpu_configuration(
    source: str | None = None,
    *,
    hosts: str | Iterable[str] | None = None,
    timeout: float | None = None,
    python: str | None = None,
) -> list[Gpu]:
    """One row for each GPU of this machine, or of `hosts`, which are asked over ssh.

    `source` is "nvidia" or "tensorflow"; by default, whichever works. `timeout` is in seconds, for
    each host, and `python` is the interpreter that has TensorFlow there. If a host fails,
    InventoryError names it and carries the rows of the others.
    """
    source = (source or "").strip().lower() or None
    if source not in (None, *SOURCES):
        raise GanglyError(f"{source!r} is not a source; use {' or '.join(SOURCES)}")
    _check_timeout(timeout)
    if hosts is not None:
        hosts = host_lists.checked([hosts] if isinstance(hosts, str) else hosts)
    question = inventory.Question(source, timeout or probe.deadline(source), python)
    return inventory.collect(hosts, question, holders())


def hosts_in(path: str) -> list[str]:
    return host_lists.read(path)


def check_table(url: str, name: str) -> None:
    tables.check(url, name)


def store_table(gpus: Sequence[Gpu], url: str, name: str, *, replace: bool) -> None:
    tables.store(gpus, url, name, replace=replace)


def install_functions(url: str, *, timeout: float | None, python: str | None) -> str:
    """Returns the schema that received them."""
    _check_timeout(timeout)
    return functions.install(url, python, timeout)


def _check_timeout(seconds: float | None) -> None:
    if seconds is not None and not 0 < seconds <= _LONGEST_WAIT:
        raise GanglyError(f"the timeout must be above 0 and at most {_LONGEST_WAIT} seconds")
