"""Turns a job into what this machine's agent runs. Pure, given a `Machine`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from gangly._gang.placeholders import fill
from gangly._gang.plan import DEFAULT_GRACE, CompanionPlan, GangPlan, RolePlan, SyncPlan
from gangly._gang.run_folder import CERTIFICATES, CHECKPOINTS, OUTPUTS, WORK
from gangly._model.job import Companion, Job, Role
from gangly._model.submission import Request
from gangly._targets.local import checks
from gangly._targets.local.capacity import fit_capacity
from gangly._targets.local.containers import without_containers
from gangly._targets.local.machine import Machine
from gangly._targets.local.network import on_loopback
from gangly._targets.local.paths import ROOT, Places
from gangly._targets.local.report import Report
from gangly._targets.local.rewriting import rewrite_command, rewrite_role
from gangly._targets.protocol import Site

_UNKNOWN_VALUES = ("unset-variable", "unknown-value")  # harmless in a file, but not in a run


class LocalPlan(NamedTuple):
    gang: GangPlan
    folders: tuple[str, ...]  # to be made first
    makes_certificate: bool  # at `gang.tls`


def plan_here(
    job: Job, request: Request, run_id: str, site: Site, machine: Machine, report: Report
) -> LocalPlan:
    checks.check_job(job, request, machine, report)
    if any(finding.code in _UNKNOWN_VALUES for finding in job.origin.findings):
        message = "the job cannot start while some of its values are not known"
        report.obstacle("values-missing", "", message, "Supply those that the warnings name.")
    roles = (role._replace(env={**job.env, **role.env}) for role in job.roles)
    job = without_containers(job._replace(roles=tuple(roles)), request, report)
    job = fit_capacity(job, machine, report)
    job, fixed_ports = on_loopback(job, report)

    planner = _Planner(job, request, run_id, site, machine, report)
    values = planner.named_locations()
    sync = planner.sync()
    tls, makes_certificate = planner.tls()
    gang = GangPlan(
        run_id,
        roles=tuple(map(planner.role, job.roles)),
        rules=job.rules,
        framework=job.framework,
        port=job.port,
        fixed_ports=fixed_ports,
        tls=tls,
        setup=rewrite_command(job.setup, planner.rewrite),
        secrets=job.secrets,
        gpus=machine.gpus[: sum(role.replicas * role.gpus for role in job.roles)],
        outputs=tuple(map(planner.rewrite, job.outputs)),
        sync=sync,
        grace=DEFAULT_GRACE if job.grace is None else job.grace,
    )
    gang = gang._replace(values={**values, **planner.places.values})
    checks.check_gang(gang, report)
    return LocalPlan(gang, tuple(planner.places.folders), makes_certificate)


class _Planner:
    def __init__(
        self, job: Job, request: Request, run_id: str, site: Site, machine: Machine, report: Report
    ) -> None:
        self._job = job
        self._request = request
        self._machine = machine
        self._report = report
        self._folder = site.run_folder(run_id)
        self._workdir = os.path.join(self._folder, WORK) if request.code else request.cwd
        self._values = {"run_id": run_id}
        base = job.origin.folder or request.cwd
        self.places = Places(base, site.storage, machine, report)
        self._mappings = {r.name: self.places.of_role(job, r, self._workdir) for r in job.roles}
        self._mapping = {k: v for each in self._mappings.values() for k, v in each.items()}

    def rewrite(self, text: str) -> str:
        """For text that belongs to no one role."""
        return self.places.rewrite(text, self._mapping)

    def named_locations(self) -> dict[str, str]:
        job, values = self._job, self._values
        own = os.path.join(self._folder, CHECKPOINTS)
        checkpoints = self._location(job.checkpoint_dir or own, "checkpoint_dir")
        values["checkpoint_dir"] = self._request.checkpoint_dir or checkpoints
        values["checkpoint_path"] = values["saved_model_path"] = values["checkpoint_dir"]
        if job.saved_model_path is not None:
            values["saved_model_path"] = self._location(job.saved_model_path, "saved_model_path")
        if job.input_path is not None:
            values["input_path"] = job.input_path and self._location(job.input_path, "input_path")
        return values

    def sync(self) -> SyncPlan | None:
        sync = self._job.sync
        if sync is None:
            return None
        to = self._location(sync.to, "sync") if sync.to else os.path.join(self._folder, OUTPUTS)
        return SyncPlan(self.rewrite(sync.path), to, sync.every)

    def tls(self) -> tuple[tuple[str, ...], bool]:
        """The three files, and whether they are yet to be made."""
        tls = self._job.tls
        if tls is None:
            return (), False
        own = [os.path.join(self._folder, CERTIFICATES, f"{name}.pem") for name in tls._fields]
        if not any(tls):
            return tuple(own), True
        here = [self._in_code(path or "") for path in tls]
        missing = [
            path or f"a file for `{name}`"
            for name, path, found in zip(tls._fields, tls, here, strict=True)
            if not path or not self._machine.exists(found)
        ]
        if not missing:
            return tuple(here), False
        self._report.misfit(
            "certificate-missing",
            "tls",
            f"TLS needs {', '.join(missing)}, which this machine does not have",
            "a certificate made for this run stands in",
            "gangly never falls back to plain text. Put the files beside the job file.",
        )
        mapped = [self.places.located(path or "", self._mapping) for path in tls]
        # A script may open them by name. Outside the run's own folder we write nothing.
        usable = len(set(mapped)) == 3 and all(p.startswith(self._folder + os.sep) for p in mapped)
        return tuple(mapped if usable else own), True

    def role(self, role: Role) -> RolePlan:
        mapping = self._mappings[role.name]
        files = {self.places.located(path, mapping): text for path, text in role.files.items()}
        copied = self.places.copied(self._job, role)
        is_own = copied and not self._request.code  # nothing is ever put in the user's folder
        workdir = self._workdir_of(role, role.workdir, ROOT if is_own else self._workdir)
        init, sidecars = (
            [
                other._replace(workdir=self._workdir_of(role, other.workdir, workdir))
                for other in some
            ]
            for some in (role.init, role.sidecars)
        )
        role = role._replace(files=files, init=tuple(init), sidecars=tuple(sidecars))
        role = rewrite_role(role, lambda text: self.places.rewrite(text, mapping))
        used = {*self.places.values.values(), workdir}
        folders = [
            place for path, place in mapping.items() if place in used and place == ROOT + path
        ]
        folders = [folder for folder in folders if folder not in files]
        return RolePlan(
            role.name,
            role.replicas,
            role.command,
            workdir,
            env=self._with_framework_on_path(role.env),
            gpus=role.gpus,
            cpu=role.cpu,
            memory=role.memory,
            processes=role.processes,
            service=role.service,
            part=role.part,
            options=role.options,
            folders=("%checkpoint_dir%", *folders, *[workdir] * workdir.startswith(ROOT)),
            files=role.files,
            copies=self._copies(role, copied, workdir),
            init=tuple(map(_companion, role.init)),
            sidecars=tuple(map(_companion, role.sidecars)),
            rules=role.rules,
        )

    def _copies(self, role: Role, sources: Mapping[str, str], workdir: str) -> dict[str, str]:
        if not sources:
            return {}
        names, code = ", ".join(sources), self._request.code
        if not workdir.startswith((ROOT, self._folder + os.sep)):
            message = f"{names} would be copied into {workdir}, which is not the run's own"
            remedy = "Remove `workdir`, or give the mounts absolute paths."
            self._report.error("workdir-foreign", f"roles.{role.name}.workdir", message, remedy)
        for name in sources if code else ():
            if code and name in code.paths and sources[name] != os.path.join(code.folder, name):
                message = f"./{name} is both a mount and part of the job's code"
                self._report.error("duplicate-path", "mounts", message, "Rename one of them.")
        where = "the copy of the code" if code else "a folder of each replica's own"
        self._report.note("files-copied", f"commands run in {where}, with copies of {names}")
        return {os.path.join(workdir, name): source for name, source in sources.items()}

    def _workdir_of(self, role: Role, wanted: str | None, default: str) -> str:
        if wanted is None:
            return default
        here = self.places.located(wanted, self._mappings[role.name])
        if here != wanted or here.startswith("%"):
            return here
        here = os.path.normpath(os.path.join(self._workdir, wanted))
        if (
            (role.image or self._job.image)
            and os.path.isabs(wanted)
            and not self._machine.exists(here)
        ):
            self._report.note("workdir", f"{wanted} is only in the image, so it runs in {default}")
            return default
        return here

    def _with_framework_on_path(self, env: Mapping[str, str]) -> Mapping[str, str]:
        folder = self._machine.framework_bin
        if folder is None or "PATH" in env:
            return env
        self._report.note(
            "python-chosen",
            f"the python on PATH lacks {self._job.framework}, so the one in {folder} comes first",
        )
        return {**env, "PATH": os.pathsep.join([folder, *os.get_exec_path(self._machine.environ)])}

    def _location(self, written: str, where: str) -> str:
        path = self.places.located(fill(written, self._values.get), self._mapping)
        return self.places.stored(path, where)

    def _in_code(self, path: str) -> str:
        """Where a file is on the submitter's side; a snapshot rarely holds private keys."""
        code, inside = self._request.code, self._job.code_path
        if code and inside and path.startswith(inside.rstrip("/") + "/"):
            return os.path.join(code.folder, os.path.relpath(path, inside))
        return os.path.join(code.folder if code else self._job.origin.folder or self._workdir, path)


def _companion(companion: Companion) -> CompanionPlan:
    command: Any = companion.command  # those without one are gone by now
    return CompanionPlan(companion.name, command, companion.workdir, companion.env)
