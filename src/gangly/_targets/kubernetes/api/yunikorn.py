"""YuniKorn's REST API, the only place where it tells of its queues."""

from __future__ import annotations

from typing import Any

from gangly._targets.kubernetes.api.addresses import require_sound
from gangly._targets.protocol import UnreachableError

_PATIENCE = 10  # seconds


def root_queues(url: str) -> list[dict[str, Any]]:
    """Of each partition, with the others as its `children`."""
    import httpx

    require_sound(url, "the target's `yunikorn_url`")
    base = f"{url.rstrip('/')}/ws/v1/"
    try:
        with httpx.Client(base_url=base, timeout=_PATIENCE, trust_env=False) as web:
            partitions = web.get("partitions").raise_for_status().json()
            paths = (f"partition/{partition['name']}/queues" for partition in partitions)
            return [_checked(web.get(path).raise_for_status().json()) for path in paths]
    except httpx.HTTPError as error:
        cause = str(error).partition("\n")[0] or "no answer in time"
    except (httpx.InvalidURL, ValueError, TypeError, KeyError):
        cause = "that is not its REST API"
    raise UnreachableError(f"cannot read {url}: {cause}")


def spelt(amounts: dict[str, Any] | None) -> dict[str, Any]:
    """As Kubernetes would."""
    found = dict(amounts or {})
    if "vcore" in found:
        found["cpu"] = f"{found.pop('vcore')}m"
    return found


def _checked(queue: Any) -> dict[str, Any]:
    found = {**queue, "queuename": str(queue["queuename"])}
    found["maxResource"] = dict(found.get("maxResource") or {})
    found["children"] = [_checked(child) for child in found.get("children") or ()]
    return found
