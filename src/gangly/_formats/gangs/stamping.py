"""Puts one scheduler's metadata on one job."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from typing import NamedTuple

from gangly._formats.gangs import names
from gangly._formats.gangs.manifests import Object, at, made, take, text_at
from gangly._formats.gangs.pods import pods_of
from gangly._formats.gangs.task_groups import group_for
from gangly._formats.text.report import named, quoted
from gangly._model.finding import Finding, Level
from gangly._model.job import Job

_POD_GROUP_APIS = {
    "volcano": "scheduling.volcano.sh/v1beta1",
    "coscheduling": "scheduling.x-k8s.io/v1alpha1",
}
_IDS = (names.APP_ID, names.OLD_APP_ID, names.SPARK_APP_ID)
_MARKS = {  # what ties a pod to each scheduler's gang, as a label or an annotation
    "volcano": (names.VOLCANO_GROUP,),
    "coscheduling": (names.COSCHEDULING_GROUP, names.OLD_COSCHEDULING_GROUP),
    "yunikorn": (names.GROUP_NAME, names.GROUPS, names.PARAMETERS, names.APP_ID, names.QUEUE),
}


class Gang(NamedTuple):
    """One job, both as it was read and as the data to change."""

    job: Job
    manifest: Object
    templates: dict[str, Object]  # by role
    objects: list[Object]  # the file's; a new one is added to the end
    chosen_id: str | None
    fresh_id: str
    queue: str | None

    def finding(self, level: Level, code: str, message: str, remedy: str = "") -> Finding:
        return self.job.origin.finding(level, code, "name", message, remedy)

    @property
    def is_volcano_job(self) -> bool:
        return "tasks" in at(self.manifest, "spec")

    @property
    def is_kubeflow_job(self) -> bool:
        return text_at(self.manifest, "apiVersion").startswith("kubeflow.org/")

    def on_pods(self, where: str, *keys: str) -> list[str]:
        """The values that these `labels` or `annotations` have."""
        holders = self.templates.values()
        found = (text_at(each, "metadata", where, key) for key in keys for each in holders)
        return list(dict.fromkeys(filter(None, found)))


def _yunikorn(gang: Gang) -> Iterator[Finding]:
    yield from _hand_over(gang, "yunikorn", "yunikorn")
    identity = gang.chosen_id or gang.fresh_id
    old_ids = [*gang.on_pods("labels", *_IDS), *gang.on_pods("annotations", names.APP_ID)]
    old_ids += take(gang.manifest, "labels", *_IDS)
    if replaced := [quoted(old) for old in dict.fromkeys(old_ids) if old != identity]:
        message = f"the fixed application id {' and '.join(replaced)} is replaced by {identity}"
        yield gang.finding(Level.NOTE, "application-id-replaced", message)
    queue = gang.queue or _yunikorn_queue(gang)
    # Places that are held for a later stage would stand empty through the earlier one.
    members = [pods for pods in pods_of(gang.job) if not pods.role.rules.after_success]
    groups = {pods.role.name: group_for(pods) for pods in members}
    earlier = " ".join(gang.on_pods("annotations", names.PARAMETERS)).split()
    timeout = [word for word in earlier if word.startswith("placeholderTimeoutInSeconds=")][:1]
    for role, template in gang.templates.items():
        # Releases before 1.6 know only the old labels; equal values do not conflict.
        stamp = dict.fromkeys((names.APP_ID, names.OLD_APP_ID), identity)
        stamp |= dict.fromkeys((names.QUEUE, names.OLD_QUEUE), queue) if queue else {}
        made(template, "metadata", "labels").update(stamp)
        annotations = made(template, "metadata", "annotations")
        annotations[names.GROUP_NAME] = role
        annotations[names.GROUPS] = json.dumps(list(groups.values()), indent=2)
        annotations[names.PARAMETERS] = " ".join([*timeout, "gangSchedulingStyle=Hard"])
        take(template, "labels", names.SPARK_APP_ID, names.GROUP_NAME)
        take(template, "annotations", names.APP_ID, names.QUEUE)
        if role not in groups:
            del annotations[names.GROUP_NAME]
    selector = at(gang.manifest, "spec", "selector", "matchLabels")
    selector.update({key: value for key, value in stamp.items() if key in selector})
    for role, group in groups.items():
        if at(group, "affinity", "podAffinity") or at(group, "affinity", "podAntiAffinity"):
            message = f"the placeholders of {named(role)} have its pod affinity but not its labels"
            remedy = "If the rule is about the job's own pods, give the task group those `labels`."
            yield gang.finding(Level.WARNING, "placeholder-affinity", message, remedy)


def _yunikorn_queue(gang: Gang) -> str:
    queues = [
        *gang.on_pods("labels", names.QUEUE),
        *gang.on_pods("annotations", names.QUEUE),
        *gang.on_pods("labels", names.OLD_QUEUE),
        *(text_at(gang.manifest, "metadata", "labels", k) for k in (names.QUEUE, names.OLD_QUEUE)),
    ]
    return next(filter(None, queues), "")


def _volcano(gang: Gang) -> Iterator[Finding]:
    yield from _hand_over(gang, "volcano", "volcano")
    if not gang.is_volcano_job:
        yield from _pod_group(gang, "volcano", "annotations")
        return
    if gang.queue:
        gang.manifest["spec"]["queue"] = gang.queue
    least, total = gang.job.rules.min_available, sum(role.replicas for role in gang.job.roles)
    if least and least < total:
        message = f"minAvailable lets Volcano start {least} of the job's {total} pods; it is kept"
        remedy = "It also says how many must succeed. Remove it to have all or none."
        yield gang.finding(Level.WARNING, "partial-gang", message, remedy)


def _coscheduling(gang: Gang) -> Iterator[Finding]:
    # The plugin runs under whatever name the cluster gave it, which a member will have named.
    members = (pods for pods in pods_of(gang.job) if names.COSCHEDULING_GROUP in pods.labels)
    scheduler = next(filter(None, (pods.scheduler for pods in members)), names.COSCHEDULER)
    yield from _hand_over(gang, "coscheduling", scheduler)
    yield from _pod_group(gang, "coscheduling", "labels")
    if gang.queue:
        message = f"coscheduling has no queues, so {quoted(gang.queue)} is not used"
        yield gang.finding(Level.WARNING, "queue-unused", message, "Leave the queue out.")


def _pod_group(gang: Gang, scheduler: str, where: str) -> Iterator[Finding]:
    """Ties the pods to a PodGroup: the one in the file that they had, or else a new one."""
    api, mark = _POD_GROUP_APIS[scheduler], _MARKS[scheduler][0]
    is_named = text_at(gang.manifest, "metadata", "name") and len(gang.job.name) <= 58
    name = gang.chosen_id or (f"{gang.job.name}-gang" if is_named else gang.fresh_id)
    namespace = text_at(gang.manifest, "metadata", "namespace")
    earlier = [name, *gang.on_pods(where, mark)]
    group = _find(gang.objects, api, earlier, namespace)
    if group is None:
        metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
        group = {"apiVersion": api, "kind": "PodGroup", "metadata": metadata}
        gang.objects.append(group)
        message = f"the PodGroup {name} is added; nothing deletes it along with the job"
        yield gang.finding(Level.NOTE, "pod-group-added", message)
    elif is_named and not gang.chosen_id:
        name = text_at(group, "metadata", "name")
    group["metadata"]["name"] = name
    for template in gang.templates.values():
        made(template, "metadata", where)[mark] = name
    # Pods that are created only once others run can never be waited for.
    size = sum(pods.at_once for pods in pods_of(gang.job) if pods.come_first)
    policy = at(gang.manifest, "spec", "runPolicy", "schedulingPolicy")
    queue = (gang.queue or text_at(policy, "queue")) if scheduler == "volcano" else None
    queued = {"queue": queue} if queue else {}
    made(group, "spec").update({"minMember": size} | queued)
    if gang.is_kubeflow_job and (policy or queued):  # for an operator that makes its own group
        policy = made(gang.manifest, "spec", "runPolicy", "schedulingPolicy")
        policy.update({"minAvailable": size} | queued)


def _find(objects: list[Object], api: str, wanted: list[str], namespace: str) -> Object | None:
    for each in objects:
        if (
            (text_at(each, "apiVersion"), text_at(each, "kind")) == (api, "PodGroup")
            and text_at(each, "metadata", "name") in wanted
            and text_at(each, "metadata", "namespace") == namespace
        ):
            return each
    return None


def _hand_over(gang: Gang, scheduler: str, scheduler_name: str) -> Iterator[Finding]:
    """Names the scheduler on every pod, and takes the pods out of any other's gang."""
    foreign = [mark for other, marks in _MARKS.items() if other != scheduler for mark in marks]
    dropped = [
        mark
        for mark in foreign
        for template in gang.templates.values()
        for where in ("labels", "annotations")
        if take(template, where, mark)
    ]
    before = {pods.scheduler for pods in pods_of(gang.job)} - {None, scheduler_name}
    if before or dropped:
        old = " and ".join(sorted(map(named, map(str, before)))) or "the default scheduler"
        message = f"{named(scheduler_name)} takes the pods over from {old}"
        message += f"; removed: {', '.join(dict.fromkeys(dropped))}" if dropped else ""
        yield gang.finding(Level.NOTE, "scheduler-replaced", message)
    for template in gang.templates.values():
        if not gang.is_volcano_job or "schedulerName" in at(template, "spec"):
            made(template, "spec")["schedulerName"] = scheduler_name
    if gang.is_volcano_job:
        gang.manifest["spec"]["schedulerName"] = scheduler_name
        if scheduler != "volcano":
            message = "a Volcano Job gets its pods only after Volcano's scheduler has admitted it"
            remedy = "Keep that scheduler running too, or convert the job to a JobSet first."
            yield gang.finding(Level.WARNING, "needs-volcano", message, remedy)


def _kueue(gang: Gang) -> Iterator[Finding]:
    if gang.is_volcano_job:
        remedy = "Convert it to a JobSet first, or use Volcano's own queues."
        yield gang.finding(
            Level.ERROR, "gang-unsupported", "Kueue cannot hold a Volcano Job", remedy
        )
        return
    own = text_at(gang.manifest, "metadata", "labels", names.KUEUE_QUEUE)
    queue = gang.queue or own or next(iter(gang.on_pods("labels", names.KUEUE_QUEUE)), None)
    if queue is None:
        message = "the job names no queue, so it will wait in the LocalQueue `default`"
        yield gang.finding(Level.WARNING, "queue-assumed", message, "Name another with --queue.")
    made(gang.manifest, "metadata", "labels")[names.KUEUE_QUEUE] = queue or "default"
    for template in gang.templates.values():
        take(template, "labels", names.KUEUE_QUEUE)
    # Where Kueue is absent, the job would otherwise start at once.
    made(gang.manifest, "spec", *["runPolicy"] * gang.is_kubeflow_job)["suspend"] = True
    message = "Kueue grants quota to all pods at once, but nodes only with `waitForPodsReady`"
    yield gang.finding(Level.NOTE, "quota-only", message)


STAMPS: dict[str, Callable[[Gang], Iterator[Finding]]] = {
    "volcano": _volcano,
    "yunikorn": _yunikorn,
    "kueue": _kueue,
    "coscheduling": _coscheduling,
}
