"""What Volcano's admission lets through, and hurts later."""

from __future__ import annotations

from collections.abc import Sequence

from gangly._formats.kubernetes.pitfalls import warn_of_crash_loop, warn_of_unformed_gang
from gangly._formats.text.cursor import Cursor
from gangly._formats.text.report import named
from gangly._gang.rules import Action, Event, GangRules, Policy, Restart
from gangly._model.job import Role


def warn_of_pitfalls(
    spec: Cursor, tasks: Sequence[Cursor], roles: Sequence[Role], rules: GangRules
) -> None:
    for task, role in zip(tasks, roles, strict=True):
        if role.replicas and role.rules.restart is not Restart.NEVER:
            _restarts_in_place(task, role, rules)
    if roles and all(map(_hides_failures, roles)):
        _unheard(spec["policies"], rules.policies)
    if any(role.rules.after_ready for role in roles):
        _deadlock(spec["minAvailable"], roles, rules)


def least_available(role: Role) -> int:
    return role.replicas if role.rules.min_available is None else role.rules.min_available


def _hides_failures(role: Role) -> bool:
    in_place = role.rules.restart in (Restart.ON_FAILURE, Restart.ALWAYS)
    return in_place and role.rules.replica_time_limit is None


def _restarts_in_place(task: Cursor, role: Role, rules: GangRules) -> None:
    place, name = task["template"]["spec"]["restartPolicy"], named(role.name)
    if not place:
        message = f"task {name} has no restartPolicy, so its pods restart even after success"
        place.warn("restarts-forever", message, "Add `restartPolicy: Never` or `OnFailure`.")
    matching = (
        policy.action
        for policy in role.rules.policies + rules.policies
        if Event.ROLE_FAILED in policy.events or Event.ANY in policy.events
    )
    has_deadline = role.rules.time_limit or role.rules.replica_time_limit
    if next(matching, Action.IGNORE) is Action.IGNORE and not has_deadline:
        remedy = "Add the policy `{event: TaskFailed, action: TerminateJob}`."
        warn_of_crash_loop(place, f"task {name}", remedy, despite="maxRetry")
    if _hides_failures(role):
        _unheard(task["policies"], role.rules.policies)


def _unheard(place: Cursor, policies: Sequence[Policy]) -> None:
    if any(policy.exit_codes or Event.REPLICA_FAILED in policy.events for policy in policies):
        message = "a crash restarts in place, so PodFailed and exitCode policies never hear of it"
        place.warn("policy-never-applies", message, "Use `restartPolicy: Never`.")


def _deadlock(place: Cursor, roles: Sequence[Role], rules: GangRules) -> None:
    wanted = rules.min_available or sum(map(least_available, roles))
    first = sum(role.replicas for role in roles if not role.rules.after_ready)
    if 0 < first < wanted:
        cause = f"dependsOn holds back all but {first}"
        warn_of_unformed_gang(place, wanted, cause, f"Set the job's minAvailable to {first}.")
