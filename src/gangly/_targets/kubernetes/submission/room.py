"""Whether a gang's queue takes it, and whether it can ever fit. No I/O."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from gangly._formats.gangs import names
from gangly._formats.gangs.manifests import Object, at, text_at
from gangly._formats.gangs.pods import (
    Amounts,
    Pods,
    amounts,
    pods_of,
    quantity,
    requests_of,
    sequence,
)
from gangly._formats.text.report import suggest
from gangly._model.finding import Finding, Level
from gangly._model.job import Job
from gangly._targets.kubernetes.api.yunikorn import spelt

NO_NODE = "no-node-fits"

_SMALLER = "Ask for less, or for fewer replicas."
_ANOTHER = "Name another with --queue."


class Room(NamedTuple):
    """None is what could not be read."""

    nodes: Sequence[Object] | None = None
    quotas: Sequence[Object] | None = None
    queues: Sequence[Object] | None = None  # Volcano's, or Kueue's LocalQueues
    cluster_queues: Sequence[Object] | None = None
    root_queue: Object | None = None  # YuniKorn's
    trouble: str | None = None  # why that could not be read


def misfits(gang: Job, queue: str | None, room: Room) -> Iterator[Finding]:
    """`gang` is the job as it is submitted. A cluster may add nodes, so those give warnings."""
    every = [pods for pods in pods_of(gang) if pods.come_first]
    if gang.rules.min_available or any(pods.role.rules.min_available for pods in every):
        every = [pods._replace(at_once=1) for pods in every[:1]]  # it may start in part
    needs = Amounts()
    for pods in every:
        needs.update({name: n * pods.at_once for name, n in requests_of(pods).items()})
    count = Amounts(pods=sum(pods.at_once for pods in every))
    if room.trouble:
        message = f"YuniKorn's queues were not checked: {room.trouble}"
        remedy = "Is the target's `yunikorn_url` right?"
        yield gang.origin.finding(Level.WARNING, "queue-unchecked", "queue", message, remedy)
    if room.root_queue:
        if named := next(filter(None, (pods.labels.get(names.QUEUE) for pods in every)), queue):
            yield from _of_yunikorn(gang, needs + count, str(named), room.root_queue)
        if not room.nodes:  # the root's maximum is the sum of today's nodes
            yield from _of_cluster(gang, needs + count, _maximum(room.root_queue))
    if room.queues is not None:
        yield from _of_queue(gang, needs, queue or "default", room)
    for quota in room.quotas or ():
        hard = at(quota, "spec", "hard").items()
        if not (at(quota, "spec").keys() & {"scopes", "scopeSelector"}):
            most = amounts({name.removeprefix("requests."): n for name, n in hard})
            yield from _beyond(gang, needs + count, most, f"the quota {_name(quota)}")
    if room.nodes:
        yield from _of_nodes(gang, every, room.nodes)


def _of_queue(gang: Job, needs: Amounts, name: str, room: Room) -> Iterator[Finding]:
    queues = {_name(each): each for each in room.queues or () if _name(each) != "root"}
    if name not in queues:
        remedy = suggest(name, queues) if queues else "Ask the cluster's administrator for one."
        yield _error(gang, "unknown-queue", "queue", f"the cluster has no queue {name}", remedy)
        return
    queue = queues[name]
    behind = text_at(queue, "spec", "clusterQueue")
    above = next((each for each in room.cluster_queues or () if _name(each) == behind), {})
    states = [text_at(queue, "status", "state")]
    states += [text_at(each, "spec", "stopPolicy") for each in (queue, above)]
    if state := next((each for each in states if each not in ("", "Open", "None")), None):
        message = f"the queue {name} takes no jobs: its state is {state}"
        yield _error(gang, "queue-closed", "queue", message, _ANOTHER)
    most = _nominal(above) if behind else amounts(at(queue, "spec", "capability"))
    yield from _beyond(gang, needs, most, f"the queue {name}")


def _of_yunikorn(gang: Job, needs: Amounts, name: str, root: Object) -> Iterator[Finding]:
    """A queue is held to its parents' state and maximum, even one that is yet to be made."""
    queues = {each["queuename"].lower(): each for each in _descendants(root)}
    path = name.lower() if name.lower().partition(".")[0] == "root" else f"root.{name.lower()}"
    if path == "root" or (path in queues and not queues[path].get("isLeaf")):
        message = f"the queue {name} takes no jobs: it is a parent of other queues"
        yield _error(gang, "queue-closed", "queue", message, _ANOTHER)
    elif path not in queues:
        message = f"YuniKorn has no queue {name}, so its placement rules must make or choose one"
        leaves = [each for each in queues if queues[each].get("isLeaf")]
        remedy = suggest(path, leaves) if leaves else _ANOTHER
        yield gang.origin.finding(Level.WARNING, "unknown-queue", "queue", message, remedy)
    for each in (each for each in queues if f"{path}.".startswith(f"{each}.")):
        if (state := queues[each].get("status", "Active")) != "Active":
            message = f"the queue {each} takes no jobs: its state is {state}"
            yield _error(gang, "queue-closed", "queue", message, _ANOTHER)
        yield from _beyond(gang, needs, _maximum(queues[each]), f"the queue {each}")


def _descendants(queue: Object) -> Iterator[Object]:
    for child in queue.get("children") or ():
        yield child
        yield from _descendants(child)


def _maximum(queue: Object) -> Amounts:
    return amounts(spelt(queue.get("maxResource")))


def _nominal(cluster_queue: Object) -> Amounts:
    """One that can borrow has no limit of its own."""
    spec, total = at(cluster_queue, "spec"), Amounts()
    for group in () if spec.keys() & {"cohort", "cohortName"} else spec.get("resourceGroups", ()):
        for flavor in group.get("flavors", ()):
            total.update(amounts({r["name"]: r["nominalQuota"] for r in flavor["resources"]}))
    return total


def _beyond(gang: Job, needs: Amounts, most: Mapping[str, int], who: str) -> Iterator[Finding]:
    for name in (name for name in most if needs[name] > most[name]):
        message = (
            f"the job can never fit: it needs {quantity(name, needs[name])} of {name}, "
            f"and {who} allows {quantity(name, most[name])}"
        )
        yield _error(gang, "never-fits", "roles", message, _SMALLER)


def _of_nodes(gang: Job, every: Sequence[Pods], nodes: Sequence[Object]) -> Iterator[Finding]:
    total, offered = Amounts(), Amounts()
    for node in nodes:
        offered.update(amounts(at(node, "status", "allocatable")))
    for pods in every:
        needs, name = requests_of(pods), pods.role.name
        total.update({key: n * pods.at_once for key, n in needs.items()})
        places = sum(_places_on(node, pods, needs) for node in nodes)
        if places < pods.at_once:
            each = ", ".join(f"{quantity(key, n)} of {key}" for key, n in needs.items() if n)
            message = (
                f"even empty, the cluster's nodes hold {places} of the {pods.at_once} "
                f"replicas of {name}" + f" (each needs {each})" * bool(each)
            )
            remedy = f"{_SMALLER} Its nodeSelector and the nodes' taints count too."
            yield gang.origin.finding(Level.WARNING, NO_NODE, f"roles.{name}", message, remedy)
            return
    yield from _of_cluster(gang, total, {name: offered[name] for name in total})


def _of_cluster(gang: Job, needs: Amounts, most: Mapping[str, int]) -> Iterator[Finding]:
    for finding in _beyond(gang, needs, most, "the cluster"):
        yield finding._replace(level=Level.WARNING, code=NO_NODE)


def _places_on(node: Object, pods: Pods, needs: Amounts) -> int:
    has = amounts(at(node, "status", "allocatable"))
    is_selected = at(pods.spec, "nodeSelector").items() <= at(node, "metadata", "labels").items()
    taints = at(node, "spec").get("taints", ())
    if not is_selected or any(_repels(taint, pods, needs) for taint in taints):
        return 0
    return min((has[name] // n for name, n in needs.items() if n), default=pods.at_once)


def _repels(taint: Object, pods: Pods, needs: Amounts) -> bool:
    """Kubernetes' own taints pass, and admission may tolerate one that names a resource."""
    key = taint["key"]
    if taint["effect"] == "PreferNoSchedule" or key.startswith("node.kubernetes.io/") or needs[key]:
        return False
    tolerations = sequence(pods.spec.get("tolerations"))
    return not any(text_at(each, "key") in ("", key) for each in tolerations)


def _name(found: Object) -> str:
    return text_at(found, "metadata", "name")


def _error(gang: Job, code: str, path: str, message: str, remedy: str) -> Finding:
    return gang.origin.finding(Level.ERROR, code, path, message, remedy)
