"""What the agents in a run's pods are to do."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping

from gangly._formats.gangs.manifests import at
from gangly._formats.gangs.pods import section_of, sequence
from gangly._formats.kubernetes.writing.facts import with_hosts
from gangly._gang.placeholders import fill
from gangly._gang.plan import DEFAULT_GRACE, CompanionPlan, GangPlan, RolePlan, SyncPlan
from gangly._model.job import Command, Companion, Job, Role
from gangly._targets.kubernetes.submission.storage import is_lasting
from gangly._targets.report import Report

TLS_FOLDER = "/gangly/tls"
TLS_FILES = ("ca.crt", "tls.crt", "tls.key")
OF_CONTROLLERS = re.compile(r"'fieldPath': .metadata\.(labels|annotations|name\b)")

Hosts = Mapping[str, Mapping[int, str]]  # by role and index

_LEADERS = ("master", "main", "chief")


def gang_plan(job: Job, hosts: Hosts, report: Report) -> GangPlan:
    """`job` has the run's name, and its storage."""
    values = {"run_id": job.name, "checkpoint_dir": job.checkpoint_dir or ""}
    values["checkpoint_path"] = values["checkpoint_dir"]
    values["saved_model_path"] = fill(job.saved_model_path or "%checkpoint_dir%", values.get)
    if job.input_path is not None:
        values["input_path"] = fill(job.input_path, values.get)
    made = (values[key] for key in ("checkpoint_dir", "saved_model_path"))
    folders = tuple(dict.fromkeys(path for path in made if is_lasting(job, path)))
    renamer = _Renamer(job, hosts, report)
    return GangPlan(
        job.name,
        roles=tuple(_role(job, role, renamer)._replace(folders=folders) for role in job.roles),
        rules=job.rules,
        framework=job.framework,
        port=job.port,
        tls=_tls(job),
        setup=renamer.command(job.setup),
        secrets=job.secrets,
        values=values,
        outputs=job.outputs,
        sync=_sync(job, values, report),
        grace=DEFAULT_GRACE if job.grace is None else job.grace,
        links=job.links,
    )


def is_in_place(job: Job, role: Role, companion: Companion) -> bool:
    """Whether the agent runs it. The others are containers of their own."""
    pod = at(section_of(role), "pod")
    containers = (*sequence(pod.get("initContainers")), *sequence(pod.get("containers")))
    is_container = any(at(each).get("name") == companion.name for each in containers)
    has_same_image = companion.image in (None, role.image or job.image)
    return companion.command is not None and has_same_image and not is_container


def _role(job: Job, role: Role, renamer: _Renamer) -> RolePlan:
    def in_place(companions: tuple[Companion, ...]) -> tuple[CompanionPlan, ...]:
        return tuple(
            CompanionPlan(each.name, renamer.command(each.command) or (), each.workdir, each.env)
            for each in companions
            if is_in_place(job, role, each)
        )

    # The kubelet knows these better, but for those that a former controller would have set.
    given = sequence(at(section_of(role), "container").get("env"))
    kubelets = {at(each).get("name") for each in given if not OF_CONTROLLERS.search(repr(each))}
    env = {name: text for name, text in {**job.env, **role.env}.items() if name not in kubelets}
    return RolePlan(
        role.name,
        role.replicas,
        renamer.command(role.command),
        workdir=role.workdir or job.code_path or ".",
        env=renamer.variables(env),
        gpus=role.gpus,
        cpu=role.cpu,
        memory=role.memory,
        processes=role.processes,
        service=role.service,
        part=role.part,
        options=role.options,
        init=in_place(role.init),
        sidecars=in_place(role.sidecars),
        rules=role.rules,
    )


def _tls(job: Job) -> tuple[str, ...]:
    if job.tls is None:
        return ()
    if not any(job.tls):
        return tuple(f"{TLS_FOLDER}/{name}" for name in TLS_FILES)
    folder = job.roles[0].workdir or ""
    files = (job.tls.ca, job.tls.cert, job.tls.key or job.tls.cert)
    return tuple(posixpath.join(folder, path or "") for path in files)


def _sync(job: Job, values: Mapping[str, str], report: Report) -> SyncPlan | None:
    if job.sync is None:
        return None
    to = fill(job.sync.to or "", values.get)
    if to and not is_lasting(job, to):
        message = f"{to} is on no mount, so {job.sync.path} goes with the run's outputs instead"
        report.warning("sync-moved", "sync", message, "Bring them here with `gangly fetch`.")
        to = ""
    return SyncPlan(job.sync.path, to, job.sync.every)


class _Renamer:
    """Host names that the job spells out are those of the controller that it was written for."""

    def __init__(self, job: Job, hosts: Hosts, report: Report) -> None:
        self._job, self._hosts, self._report = job, hosts, report

    def command(self, command: Command | None) -> Command | None:
        if isinstance(command, str):
            return self._text(command)
        return command and tuple(map(self._text, command))

    def variables(self, env: Mapping[str, str]) -> dict[str, str]:
        renamed = {name: self._text(text) for name, text in env.items()}
        master = renamed.get("MASTER_ADDR", "localhost")
        is_ours = any(master in some.values() for some in self._hosts.values())
        if not (is_ours or "%" in master or master in ("localhost", "127.0.0.1")):
            # It may name a Service or a machine, but it always means rank 0.
            running = [role for role in self._job.roles if role.replicas]
            leader = min(running, key=lambda role: (role.part or role.name) not in _LEADERS)
            renamed["MASTER_ADDR"] = self._hosts[leader.name][0]
            self._report.note("host-renamed", f"the host {master} is {leader.name}-0 here")
        return renamed

    def _text(self, text: str) -> str:
        for role in (role for role in self._job.roles if role.hostname):
            text = with_hosts(text, role.hostname or "", self._hosts[role.name])
            stem, numbered, _ = (role.hostname or "").partition("{index")
            if numbered and re.search(rf"{re.escape(stem)}[$%{{\"']", text):
                message = f"the job puts host names together from {stem}, and they have changed"
                remedy = f"Use %gang.host.{role.name}.INDEX% or %gang.hosts.{role.name}%."
                self._report.warning("host-name", f"roles.{role.name}", message, remedy)
        return text
