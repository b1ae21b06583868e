"""Why a run waits. Pure: each finder reads what was seen, and the first that knows, answers."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from gangly._formats.gangs import names
from gangly._model.queue import Resources
from gangly._model.run import State
from gangly._targets.kubernetes.watching import kinds, standing
from gangly._targets.kubernetes.watching.objects import (
    Object,
    amount_of,
    at,
    condition,
    created,
    group_of,
    in_words,
    items,
    limit_of,
    mark,
    moment,
    name_of,
    one_line,
    total,
    uid_of,
)
from gangly._targets.kubernetes.watching.pods import (
    Member,
    all_statuses,
    is_cut_off,
    members,
    present,
)
from gangly._targets.kubernetes.watching.sight import VOLCANO_SCHEDULING, Sight, Surroundings

STARTING = "starting"

_SILENCE = 20  # seconds after which a controller or scheduler that has said nothing is suspect
_ON_ITS_WAY = ("ContainerCreating", "PodInitializing")
_IMAGE = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")


class Wait(NamedTuple):
    code: str  # stable
    summary: str  # words that follow the run's name


def why(sight: Sight, around: Surroundings) -> Wait:
    found = next(filter(None, (find(sight, around) for find in _FINDERS)), None)
    if found is None:
        found = Wait(STARTING, "is starting")
    elif around.hidden:
        unseen = f"you may not read {' or '.join(around.hidden)}, which may say more"
        found = found._replace(summary=f"{found.summary} ({unseen})")
    running, needed = standing.headcount(sight)
    if not running:
        return found
    count = f"{running} of {max(needed, len(sight.handle.seats()))} running"
    if found.code == STARTING:
        return Wait(STARTING, f"is starting: {count}")
    return Wait("partial-gang", f"is a partial gang: {count}; it {found.summary}")


def _missing(sight: Sight) -> list[Member]:
    seated = present(members(sight.handle, sight.pods)).values()
    return [member for member in seated if member.state is State.PENDING]


def _latest(around: Surroundings, about: Iterable[Object] | None, *reasons: str) -> str:
    """The newest such event's message."""
    uids = None if about is None else set(map(uid_of, about))
    events = [
        event
        for event in around.events
        if event.get("reason") in reasons
        and (uids is None or at(event, "involvedObject", "uid") in uids)
    ]
    newest = max(events, key=_when, default={})
    return one_line(newest.get("message"))


def _when(event: Object) -> float:
    return moment(event.get("lastTimestamp") or event.get("eventTime")) or created(event)


def _given_up(sight: Sight, around: Surroundings) -> Wait | None:
    if failure := standing.scheduling_failure(sight):
        return Wait("scheduling-failed", f"will not start: {failure['summary']}")
    return Wait("stopping", "is being stopped") if standing.imposed(sight) else None


def _container(sight: Sight, around: Surroundings) -> Wait | None:
    for member in _missing(sight):
        if is_cut_off(member.pod):
            node = at(member.pod, "spec", "nodeName")
            return Wait("node-lost", f"has lost touch with {member.name} on the node {node}")
        for status in all_statuses(member.pod):
            waiting = at(status, "state", "waiting") or {}
            reason, said = waiting.get("reason"), one_line(waiting.get("message"))
            if reason in _IMAGE:
                return Wait(
                    "image-pull", f"cannot pull {status.get('image')} for {member.name}: {said}"
                )
            if reason == "CrashLoopBackOff":
                code = at(status, "lastState", "terminated", "exitCode")
                place = f"the container {status.get('name')} of {member.name}"
                return Wait("crash-loop", f"keeps restarting {place}, which exits with {code}")
            if reason and reason not in _ON_ITS_WAY:
                return Wait("container-error", f"cannot start {member.name}: {said or reason}")
        is_mounted = member.has_started or any(
            "running" in each["state"] for each in all_statuses(member.pod)
        )
        said = _latest(around, [member.pod], "FailedMount", "FailedAttachVolume")
        if (
            said and not is_mounted and _is_old(member.pod, sight)
        ):  # its files may come just after it
            return Wait("volume", f"cannot mount a volume in {member.name}: {said}")
    return None


def _kueue(sight: Sight, around: Surroundings) -> Wait | None:
    for workload in around.workloads:
        if condition(workload, "Admitted"):
            continue
        queue = at(workload, "spec", "queueName")
        evicted = condition(workload, "Evicted")
        past = f"was evicted ({one_line(evicted.get('message'))}) and " if evicted else ""
        if at(workload, "spec", "active") is False:
            return Wait("suspended", f"{past}is deactivated in Kueue")
        if refused := condition(workload, "QuotaReserved", "False"):
            said = one_line(refused.get("message"))
            code = "queue-closed" if refused.get("reason") == "Inadmissible" else "queue-full"
            code = "never-fits" if "> maximum capacity" in said else code
            return Wait(code, f"{past}waits in Kueue's queue {queue}: {said}")
        checks = [
            c for c in items(workload, "status", "admissionChecks") if c.get("state") != "Ready"
        ]
        if checks:
            said = ", ".join(str(check.get("name")) for check in checks)
            return Wait("admission-check", f"has its quota, and waits for Kueue's checks: {said}")
        return Wait("queued", f"{past}waits its turn in Kueue's queue {queue}")
    return None


def _suspended(sight: Sight, around: Surroundings) -> Wait | None:
    for job in filter(kinds.is_suspended, sight.jobs):
        if not (queue := mark(job, names.KUEUE_QUEUE)):
            return Wait("suspended", "is suspended")
        if not around.workloads and _is_old(job, sight):
            return Wait(
                "queued", f"is suspended for the queue {queue}, and Kueue has not taken it up"
            )
    return None


def _volcano_queue(sight: Sight, around: Surroundings) -> Wait | None:
    queue = around.queue
    if queue is None or _all_placed(sight):
        return None
    if (state := at(queue, "status", "state")) not in (None, "Open"):
        return Wait("queue-closed", f"is in the queue {name_of(queue)}, which is {state}")
    if any(at(pod, "spec", "nodeName") for pod in sight.pods):
        return None  # what it holds is counted in the queue's use
    least = (at(group, "spec", "minResources") for group in around.pod_groups)
    stated = [amount_of(each) for each in least if each]
    needs = total(stated or map(kinds.needs, sight.jobs))
    limits, held = (
        limit_of(at(queue, "spec", "capability")),
        amount_of(at(queue, "status", "allocated")),
    )
    rows = [
        row
        for row in zip(Resources._fields, needs, limits, held, strict=True)
        if row[2] is not None
    ]
    for resource, need, limit, _ in rows:
        if limit is not None and need > limit:
            most = (
                f"the queue {name_of(queue)} may never hold more than {in_words(resource, limit)}"
            )
            return Wait("never-fits", f"needs {in_words(resource, need)}, and {most}")
    for resource, need, limit, used in rows:
        if limit is not None and need > (left := max(limit - used, 0)):
            has = f"the queue has {in_words(resource, left).split()[0]} left"
            whole = f"{name_of(queue)} may hold {in_words(resource, limit)}"
            return Wait("queue-full", f"needs {in_words(resource, need)}, {has} ({whole})")
    return None


def _not_created(sight: Sight, around: Surroundings) -> Wait | None:
    if len(present(members(sight.handle, sight.pods))) >= standing.headcount(sight)[1]:
        return None
    if said := _latest(around, None, "FailedCreate", "FailedCreatePod"):
        code = "quota" if "quota" in said else "pods-refused"
        return Wait(code, f"cannot have its pods: {said.removeprefix('Error creating: ')}")
    return None


def _pod_group(sight: Sight, around: Surroundings) -> Wait | None:
    for group in () if _all_placed(sight) else around.pod_groups:
        said = one_line(at(condition(group, "Unschedulable"), "message"))
        if group_of(group) != VOLCANO_SCHEDULING:
            continue
        if at(group, "status", "phase") == "Pending":
            if said := _latest(around, [group], "Unschedulable") or said:
                queue = at(group, "spec", "queue")
                return Wait("queue-full", f"is not let out of Volcano's queue {queue}: {said}")
        elif said and _missing(sight):
            nodes = [
                text for member in _missing(sight) if "nodes" in (text := _refusal(member.pod))
            ]
            return Wait("no-room", f"does not fit as a gang: {next(iter(nodes), said)}")
    return None


def _placeholders(sight: Sight, around: Surroundings) -> Wait | None:
    unplaced = [pod for pod in around.placeholders if not at(pod, "spec", "nodeName")]
    if not unplaced:
        return None
    count = len(around.placeholders)
    detail = re.search(r"does not fit in queue '[^']*'", _latest(around, unplaced, "Informational"))
    said = f"the rest {detail[0]}" if detail else next(filter(None, map(_refusal, unplaced)), "")
    held = f"has {count - len(unplaced)} of its {count} places reserved by YuniKorn"
    return Wait("no-room", f"{held}: {said}" if said else held)


def _unplaced(sight: Sight, around: Surroundings) -> Wait | None:
    unplaced = [member for member in _missing(sight) if not at(member.pod, "spec", "nodeName")]
    for member in unplaced:
        if gates := items(member.pod, "spec", "schedulingGates"):
            held = ", ".join(str(gate.get("name")) for gate in gates)
            return Wait("gated", f"has {member.name} held back by {held}")
        if said := _refusal(member.pod) or _latest(around, [member.pod], "FailedScheduling"):
            return Wait("no-room", f"has no node for {member.name}: {said}")
    for member in (member for member in unplaced if _is_old(member.pod, sight)):
        scheduler = at(member.pod, "spec", "schedulerName")
        if said := _latest(around, [member.pod], "Informational", "GangScheduling", "Scheduling"):
            return Wait("queued", f"waits for {scheduler} to place {member.name}: {said}")
        return Wait(
            "no-scheduler",
            f"has had no word from the scheduler {scheduler}, which may not be running",
        )
    return None


def _no_pods(sight: Sight, around: Surroundings) -> Wait | None:
    if sight.pods or not sight.jobs or not _is_old(job := sight.jobs[0], sight):
        return None
    if around.pod_groups and group_of(job) == kinds.VOLCANO:
        return Wait("queued", f"waits its turn in Volcano's queue {kinds.queue_of(job)}")
    if job.get("status"):
        return None
    kind = f"{job['kind']} of {group_of(job)}"
    return Wait("no-controller", f"has no pods; the controller for {kind} may not be running")


def _refusal(pod: Object) -> str:
    said = one_line(at(condition(pod, "PodScheduled", "False"), "message"))
    return said.partition(". preemption:")[0].partition(". no new claims")[0]


def _all_placed(sight: Sight) -> bool:
    return bool(sight.pods) and all(at(pod, "spec", "nodeName") for pod in sight.pods)


def _is_old(found: Object, sight: Sight) -> bool:
    return sight.time - created(found) > _SILENCE


_FINDERS: tuple[Callable[[Sight, Surroundings], Wait | None], ...] = (
    *(_given_up, _container, _kueue, _suspended, _volcano_queue, _not_created),
    *(_pod_group, _placeholders, _unplaced, _no_pods),
)
