"""No controller tells the failure of a role's first pod from that of the others."""

from __future__ import annotations

from gangly._formats.kubernetes.writing import endings
from gangly._formats.kubernetes.writing.draft import Draft
from gangly._gang.rules import Event, Policy


def fail_alike(draft: Draft) -> None:
    """Every replica gets the first one's rule, without which the others might wait for ever."""
    job = draft.job
    roles = (
        r._replace(rules=r.rules._replace(policies=_of_all(r.rules.policies))) for r in job.roles
    )
    rules = job.rules._replace(policies=_of_all(job.rules.policies))
    draft.job = job._replace(roles=tuple(roles), rules=rules)
    for role, became in zip(job.roles, draft.job.roles, strict=True):
        if role.replicas < 2 or (role, job.rules) == (became, rules):
            continue
        before, now = endings.after_failure(job, role), endings.after_failure(draft.job, became)
        if before != now:
            message = f"after a failure of any but replica 0 {now}; it was: {before}"
            draft.lost("failure-rule", f"roles.{role.name}.policies", message)


def _of_all(policies: tuple[Policy, ...]) -> tuple[Policy, ...]:
    def widened(policy: Policy) -> Policy:
        events = (Event.REPLICA_FAILED if e is Event.LEADER_FAILED else e for e in policy.events)
        return policy._replace(events=tuple(events))

    return tuple(map(widened, policies))
