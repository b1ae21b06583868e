"""Run the training job you already have, as a gang: all replicas or none.

    client = gangly.Client()
    run = client.wait(client.submit(client.load("job.yaml")))

The names in `__all__` are the public API. Every module that begins with `_` is private.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gangly._client.client import Client
    from gangly._model.errors import GanglyError, JobError, RunNotFoundError, WaitTimeoutError
    from gangly._model.finding import Finding
    from gangly._model.job import Job
    from gangly._model.run import Failure, LogLine, Output, Replica, Run, State
    from gangly._model.submission import Plan

__version__ = "0.1.0"

__all__ = [
    "Client",
    "Failure",
    "Finding",
    "GanglyError",
    "Job",
    "JobError",
    "LogLine",
    "Output",
    "Plan",
    "Replica",
    "Run",
    "RunNotFoundError",
    "State",
    "WaitTimeoutError",
]

# Loaded on first use: the agent shares this package, on Pythons that the rest does not support.
_HOMES = ("_model.errors", "_model.finding", "_model.run", "_model.submission", "_client.client")


def __getattr__(name: str) -> object:
    from importlib import import_module

    for home in _HOMES if name in __all__ else ():
        module = import_module(f"{__name__}.{home}")
        if hasattr(module, name):
            return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
