"""Finds out what a cluster runs, with the rights of one namespace. It changes nothing."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from gangly._formats.gangs.manifests import text_at
from gangly._model.settings import ClusterSettings
from gangly._targets.kubernetes.api.client import Api, Object
from gangly._targets.kubernetes.api.errors import ApiError, ForbiddenError
from gangly._targets.kubernetes.api.yunikorn import root_queues
from gangly._targets.kubernetes.submission.facts import KINDS, Cluster, assumed
from gangly._targets.kubernetes.submission.room import Room
from gangly._targets.protocol import UnreachableError

VOLCANO, KUEUE, COSCHEDULING = "scheduling.volcano.sh", "kueue.x-k8s.io", "scheduling.x-k8s.io"


def look(api: Api, settings: ClusterSettings, user: str) -> Cluster:
    kinds = {name: _versions(api, *KINDS[name]) for name in KINDS}
    if settings.kinds is not None:
        named = assumed(settings, None).kinds
        kinds = {name: kinds[name] or tuple(usual) for name, usual in named.items()}
    queues = tuple(each["metadata"]["name"] for each in _local_queues(api))
    seen = () if settings.scheduler else tuple(_schedulers(api, bool(queues)))
    return Cluster(settings, api.namespace, api.context, api.whoami() or user, kinds, seen, queues)


def look_for_room(api: Api, scheduler: str | None, yunikorn_url: str | None) -> Room:
    """Whatever the user may not read is None."""
    room = Room(nodes=_listed(api, "v1", "Node"), quotas=_listed(api, "v1", "ResourceQuota"))
    if scheduler == "volcano" and (version := api.version_of(VOLCANO, "Queue")):
        return room._replace(queues=_listed(api, version, "Queue"))
    if scheduler == "kueue" and (version := api.version_of(KUEUE, "LocalQueue")):
        queues = _listed(api, version, "LocalQueue")
        return room._replace(queues=queues, cluster_queues=_listed(api, version, "ClusterQueue"))
    if scheduler == "yunikorn" and yunikorn_url:
        try:
            return room._replace(root_queue=next(iter(root_queues(yunikorn_url)), None))
        except UnreachableError as error:
            return room._replace(trouble=str(error))
    return room


def _listed(api: Api, api_version: str, kind: str) -> list[Object] | None:
    try:
        return api.list(api_version, kind)
    except ForbiddenError:
        return None


def _versions(api: Api, kind: str, usual: str) -> tuple[str, ...]:
    served = api.groups().get(usual.partition("/")[0], ())
    return tuple(version for version in served if api.resource(version, kind))


def _local_queues(api: Api) -> list[Object]:
    version = api.version_of(KUEUE, "LocalQueue")
    return (_listed(api, version, "LocalQueue") or []) if version else []


def _schedulers(api: Api, has_local_queues: bool) -> Iterator[str]:
    """What is set up for this namespace says more than what is merely installed."""
    if has_local_queues:
        yield "kueue"
    if _has_yunikorn(api):
        yield "yunikorn"
    if api.version_of(VOLCANO, "PodGroup"):
        yield "volcano"
    if api.version_of(COSCHEDULING, "PodGroup"):
        yield "coscheduling"


def _has_yunikorn(api: Api) -> bool:
    """It adds no kind. But its webhook claims each new pod, and it may have placed some here."""
    pod: dict[str, Any] = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"generateName": "gangly-probe-"},
        "spec": {"containers": [{"name": "probe", "image": "probe"}]},
    }
    with suppress(ApiError):
        if text_at(api.create(pod, dry_run=True), "spec", "schedulerName") == "yunikorn":
            return True
    with suppress(ApiError):
        query = {"fieldSelector": "spec.schedulerName=yunikorn,spec.nodeName!=", "limit": 1}
        return bool(api.request("GET", api.path("v1", "Pod"), query).get("items"))
    return False
