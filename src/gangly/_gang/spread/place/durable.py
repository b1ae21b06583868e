"""A copy of the view in the durable folder, for when every place goes at once."""

from __future__ import annotations

import contextlib
import hmac
import json
import os

from ..deciding.states import View, view_from
from ..talking.channel import derive, sign
from .site import Site

_FILE = "state"


def save(site: Site, view: View) -> None:
    """As well as it can: the places have their copies too."""
    if not site.plan.durable:
        return
    path, body = os.path.join(site.plan.durable, _FILE), json.dumps(view).encode()
    with contextlib.suppress(OSError):
        with open(f"{path}.{site.tenant}", "wb") as file:
            file.write(b"%b %b" % (_signature(site, body), body))
        os.replace(file.name, path)


def load(site: Site) -> View | None:
    """Others may be able to write there, so only what this run signed counts."""
    if not site.plan.durable:
        return None
    try:
        with open(os.path.join(site.plan.durable, _FILE), "rb") as file:
            signature, _, body = file.read().partition(b" ")
    except OSError:
        return None
    is_ours = hmac.compare_digest(signature, _signature(site, body))
    return view_from(json.loads(body)) if is_ours else None


def _signature(site: Site, body: bytes) -> bytes:
    return sign(derive(site.secret, "state"), body)
