"""Where runs go. Each backend is a thin package behind `protocol.Target`, loaded on demand."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module

from gangly._model.errors import GanglyError
from gangly._model.settings import KUBERNETES, LOCAL
from gangly._settings import load_settings
from gangly._targets.protocol import Site, Target

_KINDS = {
    LOCAL: ("gangly._targets.local.target", "LocalTarget"),
    KUBERNETES: ("gangly._targets.kubernetes.target", "KubernetesTarget"),
}


def open_target(name: str, site: Site) -> Target:
    if name == LOCAL:  # its runs stay within reach even if the settings are faulty
        return _class_of(LOCAL)(site)
    settings = load_settings(site.config)
    if name not in (*settings.targets, *_KINDS):
        known = ", ".join(dict.fromkeys((*_KINDS, *settings.targets)))
        raise GanglyError(f"there is no target {name!r}. The targets: {known}.")
    target = settings.of(name)
    if target.kind not in _KINDS:
        kinds = ", ".join(_KINDS)
        raise GanglyError(f"{name} is a {target.kind} target. This version runs on: {kinds}.")
    return _class_of(target.kind)(site, name, target.cluster)


def _class_of(kind: str) -> Callable[..., Target]:
    module, attribute = _KINDS[kind]
    found: Callable[..., Target] = getattr(import_module(module), attribute)
    return found
