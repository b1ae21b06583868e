"""ADS validates nothing, so a key that it does not know is a warning and not an error."""

from __future__ import annotations

from gangly._formats.text.cursor import Cursor
from gangly._model.finding import Level

_HOMES = {
    "name": "under cluster.spec",
    "image": "under cluster.spec",
    "workDir": "under cluster.spec",
    "main": "under cluster.spec",
    "worker": "under cluster.spec",
    "ps": "under cluster.spec",
    "replicas": "directly under `worker` or `ps`",
    "env": "under a `config`, or under runtime.spec",
    "startOptions": "under a `config`",
    "entryPoint": "under runtime.spec",
    "args": "under runtime.spec",
    "shapeName": "under infrastructure.spec",
}


def known(cursor: Cursor, *keys: str) -> Cursor:
    return cursor.only(keys, Level.WARNING, ", and ADS ignores it", _HOMES.get)
