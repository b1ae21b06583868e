"""Takes commands that were meant for a container, and readies them for the host."""

from __future__ import annotations

import re

from gangly._gang.wiring import wiring_for
from gangly._model.job import Companion, Job, Role
from gangly._model.submission import Request
from gangly._targets.local.report import Report
from gangly._targets.local.rewriting import commands_of, rewrite_command

# How MPI jobs let their launcher into the other pods. Here it needs no way in, and an sshd
# started on the host would face the network.
_SSHD = r"(?:^|(?<=[\s;&|]))(?:exec\s+)?(?:/usr/sbin/)?sshd(?:\s+-[^;&|\n]*)?(?=\s*(?:$|[;&|\n]))"
_SSHD_FOLDER = r"mkdir\s+(?:-p\s+)?(?:/var)?/run/sshd/?"
_SHELL = r"^\S*sh\s+-\w*c\s"


def without_containers(job: Job, request: Request, report: Report) -> Job:
    for role in job.roles:
        image = role.image or job.image
        if image is None:
            continue
        problem = f"the job is meant for the image {image}, and gangly starts no containers yet"
        if request.container:
            path = f"roles.{role.name}.image" if role.image else "image"
            remedy = "Pass --no-container to run its commands on this machine as they are."
            report.misfit("needs-container", path, problem, "its commands run on the host", remedy)
        else:
            report.note("no-container", f"commands meant for the image {image} run on the host")
    return job._replace(roles=tuple(_on_host(job, role, report) for role in job.roles))


def _on_host(job: Job, role: Role, report: Report) -> Role:
    for companion in (*role.init, *role.sidecars):
        if companion.command is None:
            report.misfit(
                "needs-entry-point",
                f"roles.{role.name}",
                f"{companion.name} runs its image's entry point, which the host does not have",
                "it is left out",
            )
    role = role._replace(init=_runnable(role.init), sidecars=_runnable(role.sidecars))
    served = wiring_for(job.framework).HAS_SERVER and role.part != "none"
    if role.command is None and role.replicas and not (served and _only_serves(job, role)):
        report.error(
            "needs-entry-point",
            f"roles.{role.name}.command",
            f"{role.name} has no command, and an image's entry point cannot run on the host",
            f"Give it one: --set roles.{role.name}.command='python train.py'",
        )
    return _without_sshd(role, report) if role.image or job.image else role


def _runnable(companions: tuple[Companion, ...]) -> tuple[Companion, ...]:
    return tuple(companion for companion in companions if companion.command is not None)


def _only_serves(job: Job, role: Role) -> bool:
    """Whether the framework's own server can be what a role with no command means."""
    if role.args:
        return False
    return role.service or any(other.command is not None for other in job.roles)


def _without_sshd(role: Role, report: Report) -> Role:
    text = next(commands_of(role))
    if "sshd" not in text or not re.search(_SSHD, text):
        return role
    report.note("sshd-skipped", f"{role.name} starts no sshd: on one machine MPI needs none")
    if not re.sub(rf"{_SHELL}|{_SSHD_FOLDER}|{_SSHD}|[\s;&]", "", text):
        return role._replace(command=None)

    def skip(word: str) -> str:
        forever = "while sleep 3600; do :; done"
        word = re.sub(_SSHD, lambda sshd: forever if re.search(r"\s-\w*D", sshd[0]) else ":", word)
        return re.sub(_SSHD_FOLDER, ":", word)

    return role._replace(command=rewrite_command(role.command, skip))
