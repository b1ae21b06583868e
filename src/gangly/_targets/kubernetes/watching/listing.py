"""Every job that the user may see, whoever submitted it."""

from __future__ import annotations

import getpass
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from gangly._history.fold import fold
from gangly._model.queue_status import QueuedRun
from gangly._model.run import Replica, Run, State
from gangly._targets.kubernetes.api.errors import ApiError, ForbiddenError
from gangly._targets.kubernetes.handle import from_object
from gangly._targets.kubernetes.watching import kinds, standing, verdicts
from gangly._targets.kubernetes.watching.objects import (
    Object,
    at,
    created,
    group_of,
    mark,
    total,
    uid_of,
)
from gangly._targets.kubernetes.watching.pods import is_placeholder
from gangly._targets.kubernetes.watching.sight import Sight
from gangly._targets.kubernetes.watching.volumes import READER
from gangly._targets.protocol import VISITING, Found, Tell

if TYPE_CHECKING:
    from gangly._targets.kubernetes.api.client import Api

FOREIGN = "foreign"  # in a handle: gangly did not submit it


def own_names(api: Api) -> list[str]:
    """By which the user may be known as a run's submitter."""
    if name := api.whoami():
        return [name]
    with suppress(OSError, KeyError):
        return [getpass.getuser()]
    return []


def sights(api: Api, *, everywhere: bool = False, tell: Tell) -> list[Sight]:
    if everywhere:
        try:
            return _sights(api, True, tell)
        except ForbiddenError:
            tell(f"only the namespace {api.namespace} is shown: you may not list pods in others")
    return _sights(api, False, tell)


def _sights(api: Api, everywhere: bool, tell: Tell) -> list[Sight]:
    if everywhere:  # a refusal, before all else is asked in vain
        api.request("GET", api.path("v1", "Pod", everywhere=True), {"limit": 1})
    jobs: list[Object] = []
    for group, kind in kinds.KINDS:
        try:
            if version := api.version_of(group, kind):
                jobs += api.list(version, kind, everywhere=everywhere)
        except ApiError as error:
            cause = "you may not list them" if error.status == 403 else str(error)
            tell(f"{kind}s of {group} are left out: {cause}")
    return sorted_into_runs(
        jobs, api.list("v1", "Pod", everywhere=everywhere), api.context, time.time()
    )


def sorted_into_runs(
    jobs: Iterable[Object], pods: Sequence[Object], context: str | None, now: float
) -> list[Sight]:
    """Pure. A pod that nothing owns is a job too."""
    by_job: dict[tuple[str, str], list[Object]] = defaultdict(list)
    for pod in pods:
        for name in kinds.jobs_named_by(pod):
            by_job[at(pod, "metadata", "namespace"), name].append(pod)
    bare = [pod for pod in pods if not (is_placeholder(pod) or mark(pod, READER))]
    runs: dict[tuple[str, str], Sight] = {}
    for job in (*jobs, *bare):
        own = from_object(job, context)
        if not (own or kinds.stands_alone(job)):
            continue
        handle = own or kinds.handle_for(job, context)
        key = (handle.namespace, own.id if own else uid_of(job))
        near = (
            p
            for ref in handle.workloads
            for p in by_job[handle.namespace, ref.name]
            if kinds.is_pod_of(p, ref)
        )
        theirs = (job,) if job["kind"] == "Pod" else tuple(near)
        earlier = runs[key].jobs if key in runs else ()
        runs[key] = Sight(handle, (*earlier, job), theirs, now, foreign=not own)
    return list(runs.values())


def described(all_sights: Sequence[Sight], target: str, namespace: str) -> list[Found]:
    """Pure. An id has its namespace if that is another, and its kind if it needs it."""
    uses = Counter((sight.handle.namespace, sight.handle.id) for sight in all_sights)
    found = []
    for sight in all_sights:
        handle, job = sight.handle, sight.jobs[0]
        name = handle.id
        if sight.foreign and uses[handle.namespace, name] > 1:
            name = f"{'vcjob' if group_of(job) == kinds.VOLCANO else job['kind'].lower()}/{name}"
        name = name if handle.namespace == namespace else f"{handle.namespace}:{name}"
        unseen = Run(name, handle.name, target, handle.queue, mode=handle.mode)._replace(
            submitted_at=min(map(created, sight.jobs)),
            checkpoint_dir=handle.checkpoint_dir,
            user=handle.user or None,
        )
        data = {**handle.to_data(), VISITING: uid_of(job), FOREIGN: sight.foreign}
        found.append(Found(_as_seen(unseen, sight), unseen._replace(replicas=_seats(sight)), data))
    return found


def _seats(sight: Sight) -> tuple[Replica, ...]:
    services = sight.handle.services
    return tuple(Replica(*seat, service=seat[0] in services) for seat in sight.handle.seats())


def _as_seen(run: Run, sight: Sight) -> Run:
    ruling = verdicts.rule(sight, None, None, was_seen=True)
    ending = [ruling.verdict] if ruling and ruling.is_final else []
    return fold(run, [standing.observation(sight), *ending])._replace(seen_at=sight.time)


def queued(all_sights: Sequence[Sight]) -> list[QueuedRun]:
    return list(_queued(all_sights))


def _queued(all_sights: Sequence[Sight]) -> Iterator[QueuedRun]:
    for sight in all_sights:
        run = _as_seen(Run(sight.handle.id, "", ""), sight)
        if run.state in (State.PENDING, State.RUNNING):
            priority = max((at(pod, "spec", "priority") or 0 for pod in sight.pods), default=0)
            handle, needs = sight.handle, total(map(kinds.needs, sight.jobs))
            yield QueuedRun(
                run.id,
                handle.user or handle.namespace,
                handle.queue or "",
                run.state,
                priority,
                needs,
                (),
                min(map(created, sight.jobs)),
                run.started_at,
            )
