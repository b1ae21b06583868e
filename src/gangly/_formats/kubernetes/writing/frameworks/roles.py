"""A job's roles as its framework's wiring sees them."""

from __future__ import annotations

from collections.abc import Iterable

from gangly._formats.kubernetes.writing.draft import Draft, is_pod
from gangly._formats.kubernetes.writing.shell import Argv
from gangly._gang.plan import GangPlan, RolePlan
from gangly._model.job import Job, Role

_SERVED = ("dask", "ray", "mpi", "horovod", "tensorflow")


def runs_server(job: Job, role: Role) -> bool:
    """Whether a role with no command is its framework's server, and not its image's program."""
    if role.command or role.args or role.part == "none" or job.framework not in _SERVED:
        return False
    if job.framework == "tensorflow" and not any(each.command for each in job.roles):
        return False  # its servers are in the image with the rest
    is_task = job.framework == "tensorflow" or (role.part == "master" and job.framework == "mpi")
    return not (is_task and is_pod(role))


def plan_of(job: Job) -> GangPlan:
    roles = (
        RolePlan(
            role.name,
            role.replicas,
            None if runs_server(job, role) else role.command or ("", *role.args),
            gpus=role.gpus,
            processes=role.processes,
            service=role.service,
            part=role.part,
        )
        for role in job.roles
    )
    return GangPlan(job.name, tuple(roles), framework=job.framework)


def in_job(job: Job, plans: Iterable[RolePlan]) -> list[Role]:
    roles = {role.name: role for role in job.roles}
    return [roles[plan.name] for plan in plans]


def replace_command(draft: Draft, role: Role, argv: Argv, why: str) -> None:
    draft.put(role._replace(command=argv))
    draft.changed("command-changed", f"roles.{role.name}.command", why)
