"""Where runs go. Each backend is a thin package behind `protocol.Target`, loaded on demand."""

from __future__ import annotations

from importlib import import_module

from gangly._model.errors import GanglyError
from gangly._targets.protocol import Site, Target

DEFAULT = "local"

_KINDS = {"local": ("gangly._targets.local.target", "LocalTarget")}


def open_target(name: str, site: Site) -> Target:
    if name not in _KINDS:
        raise GanglyError(
            f"there is no target {name!r}. This version runs on: {', '.join(_KINDS)}."
        )
    module, attribute = _KINDS[name]
    target: Target = getattr(import_module(module), attribute)(site)
    return target
