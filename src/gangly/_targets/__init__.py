"""Where runs go. Each backend is a thin package behind `protocol.Target`, loaded on demand."""

from __future__ import annotations

from importlib import import_module

from gangly._model.errors import GanglyError
from gangly._model.settings import LOCAL
from gangly._settings import load_settings
from gangly._targets.protocol import Site, Target

_KINDS = {LOCAL: ("gangly._targets.local.target", "LocalTarget")}


def open_target(name: str, site: Site) -> Target:
    module, attribute = _KINDS[name if name in _KINDS else _kind_of(name, site)]
    target: Target = getattr(import_module(module), attribute)(site)
    return target


def _kind_of(name: str, site: Site) -> str:
    target = load_settings(site.config).targets.get(name)
    if target and target.kind in _KINDS:
        return target.kind
    cause = f"{name} is a {target.kind} target" if target else f"there is no target {name!r}"
    raise GanglyError(f"{cause}. This version runs on: {', '.join(_KINDS)}.")
