"""Runs gangs on this machine, each under an agent of its own, in a folder of its own."""

from __future__ import annotations

import contextlib
import os
import time
from typing import Any

from gangly._gang import detach, process_table
from gangly._gang import plan as plans
from gangly._gang import run_folder as names
from gangly._gang.journal import events as journal
from gangly._gang.journal.output import OutputReader
from gangly._model.errors import GanglyError, JobError
from gangly._model.finding import Level
from gangly._model.job import Job
from gangly._model.run import Replica, Run
from gangly._model.submission import Plan, Request
from gangly._targets.local import control
from gangly._targets.protocol import Handle, Site, UnreachableError


class LocalTarget:
    def __init__(self, site: Site) -> None:
        self._site = site

    def plan(self, job: Job, request: Request, run: Run) -> Plan:
        from gangly._gang.wiring import shapes
        from gangly._targets.local.machine import look
        from gangly._targets.local.planning import plan_here
        from gangly._targets.local.report import Report

        report = Report(job.origin, request)
        local = plan_here(job, request, run.id, self._site, look(job), report)
        errors = [finding for finding in report.findings if finding.level is Level.ERROR]
        if errors:
            raise JobError(errors + report.obstacles)
        gang = local.gang
        run = run._replace(
            folder=self._site.run_folder(run.id),
            checkpoint_dir=gang.values["checkpoint_dir"],
            replicas=tuple(
                Replica(role.name, index, service=role.service)
                for role in shapes(gang)
                for index in range(role.replicas)
            ),
        )
        submitter = process_table.entry(os.getpid())
        handle = {
            "id": run.id,
            "host": os.uname().nodename,
            "submitter": [os.getpid(), submitter and submitter.birth],
            "checkpoints": run.checkpoint_dir,
            "synced": gang.sync and gang.sync.to,
        }
        findings, obstacles = tuple(report.findings), tuple(report.obstacles)
        return Plan(plans.to_data(gang), findings, obstacles, job, request, run, handle, local)

    def submit(self, plan: Plan) -> None:
        folder = self._folder(plan.handle)
        os.makedirs(os.path.dirname(folder), 0o700, exist_ok=True)
        os.mkdir(folder, 0o700)
        try:
            self._furnish(plan, folder)
            pipe = control.create(folder)
            try:
                # From here on, a pipe with no reader means that the agent is gone.
                os.close(os.open(os.path.join(folder, journal.FILE), os.O_CREAT, 0o600))
                if self._site.may_fork:
                    detach.fork(plan.payload.gang, folder, pipe)
                else:
                    detach.spawn(folder, pipe)
            finally:
                os.close(pipe)
        except (OSError, GanglyError):
            _delete(folder)
            raise

    def read(self, handle: Handle, cursor: Any) -> tuple[list[journal.Record], Any]:
        folder = self._folder(handle)
        here = handle["host"] == os.uname().nodename
        # Looked at before the journal, or a verdict written in between would be missed.
        lives = (here and _being_submitted(handle, folder)) or control.agent_lives(folder)
        events, end = journal.read_events(folder, cursor or 0)
        if lives or any(event["type"] == "ended" for event in events):
            return events, end
        if not here:  # a home folder that several machines share
            raise UnreachableError(f"it runs on {handle['host']}; ask gangly there")
        from gangly._targets.local import lost

        if not os.path.isdir(folder):
            ending = lost.ending("its folder is gone")
            return [{"type": "ended", "time": time.time(), **ending}], end + 1
        lost.settle(folder, handle["id"])
        return journal.read_events(folder, cursor or 0)

    def output(self, handle: Handle) -> OutputReader:
        return OutputReader(self._folder(handle))

    def pause(self, handle: Handle, seconds: float) -> bool:
        return control.wait_for_exit(self._folder(handle), seconds)

    def cancel(self, handle: Handle) -> None:
        control.ask_to_cancel(self._folder(handle))

    def remove(self, handle: Handle, archive: str | None, *, outputs: bool) -> None:
        folder = self._folder(handle)
        doomed = [names.CERTIFICATES]
        if outputs:
            doomed += [names.WORK, names.CHECKPOINTS, names.OUTPUTS, names.REPLICAS]
        elif archive:
            from gangly._storage.snapshots import remove_untouched

            with contextlib.suppress(FileNotFoundError):
                frozen = os.path.join(self._site.snapshots, archive)
                remove_untouched(frozen, os.path.join(folder, names.WORK))
        for name in doomed:
            _delete(os.path.join(folder, name))

    def fetch(
        self, handle: Handle, folder: str, *, checkpoints: bool, overwrite: bool
    ) -> list[str]:
        from gangly._storage.fetching import bring

        sources = {os.path.join(self._folder(handle), names.OUTPUTS): folder}
        if handle["synced"]:
            sources[handle["synced"]] = folder
        if checkpoints:
            sources[handle["checkpoints"]] = os.path.join(folder, "checkpoints")
        return bring(sources.items(), overwrite=overwrite)

    def _folder(self, handle: Handle) -> str:
        return self._site.run_folder(handle["id"])

    def _furnish(self, plan: Plan, folder: str) -> None:
        local = plan.payload
        if plan.request.code and plan.request.code.archive:
            from gangly._storage.snapshots import thaw

            archive = os.path.join(self._site.snapshots, plan.request.code.archive)
            thaw(archive, os.path.join(folder, names.WORK))
        for path in local.folders:
            os.makedirs(path, exist_ok=True)
        if local.makes_certificate:
            from gangly._targets.local.certificate import make_certificate

            make_certificate(*local.gang.tls)
        with open(os.path.join(folder, names.PLAN), "w") as file:
            file.write(plans.dumps(local.gang))


def _being_submitted(handle: Handle, folder: str) -> bool:
    pid, birth = handle["submitter"]
    submitter = process_table.entry(pid)
    lives = submitter is not None and submitter.birth == birth
    return lives and not os.path.exists(os.path.join(folder, journal.FILE))


def _delete(path: str) -> None:
    if os.path.lexists(path):
        import shutil

        shutil.rmtree(path)
