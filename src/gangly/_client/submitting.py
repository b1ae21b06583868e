"""From a job to a run in the history and on its target, and from that record back to the job."""

from __future__ import annotations

import os
import time

from gangly import _formats
from gangly._history.store import Entry, History, Submission
from gangly._model.errors import GanglyError, JobError
from gangly._model.finding import Finding, Level
from gangly._model.job import Job, Origin
from gangly._model.quantities import format_memory
from gangly._model.run import Run
from gangly._model.run_id import new_run_id
from gangly._model.secrecy import without_secret_objects
from gangly._model.settings import Settings
from gangly._model.submission import Code, Plan, Request
from gangly._targets import open_target
from gangly._targets.protocol import Site

_NAMED = 8  # of the files left out of a snapshot


def with_settings(job: Job, settings: Settings, target: str) -> Job:
    if not isinstance(job, Job):
        raise GanglyError(f"expected a job and got a {type(job).__name__}; `Client.load` makes one")
    origin = job.origin._replace(findings=(*settings.findings, *job.origin.findings))
    job = job._replace(origin=origin)
    if not (defaults := settings.of(target).defaults):
        return job
    from gangly._formats.settings.defaults import with_defaults

    reading = with_defaults(job, defaults)
    if reading.job is None or any(f.level is Level.ERROR for f in reading.findings):
        raise JobError(_problems(list(reading.findings)))
    return reading.job


def make_plan(job: Job, request: Request, site: Site) -> Plan:
    target = open_target(request.target, site)
    findings = list(job.origin.findings)
    if job.code is not None and request.code is None:
        code, said = _survey(job, request, site)
        request = request._replace(code=code)
        findings += said
    links = {label: url for label, url in job.links.items() if "%gang." not in url}  # as yet
    run = Run(new_run_id(job.name), job.name, request.target, job.queue, links=links)
    try:
        plan = target.plan(job, request, run)
    except JobError as error:
        raise JobError([*_problems(findings), *error.findings]) from None
    if any(finding.level is Level.ERROR for finding in findings):
        raise JobError(_problems([*findings, *plan.findings, *plan.obstacles]))
    return plan._replace(findings=(*findings, *plan.findings))


def submit(plan: Plan, site: Site, history: History) -> Run:
    if plan.obstacles:
        raise JobError(plan.obstacles)
    run = plan.run._replace(submitted_at=time.time(), notes=tuple(map(str, plan.findings)))
    code = plan.request.code
    try:
        if code and not code.archive:
            from gangly._storage.snapshots import freeze

            code = code._replace(archive=freeze(code, site.snapshots))
            plan = plan._replace(request=plan.request._replace(code=code))
        # The intent comes first, so that no run ever goes on without a record.
        history.add(Entry(run, plan.handle), _record(plan))
        try:
            open_target(run.target, site).submit(plan)
        except (OSError, GanglyError):
            history.discard(run.id)
            raise
    except OSError as error:
        raise GanglyError(f"could not submit {run.name}: {error}") from error
    return run


def replay(submission: Submission, site: Site) -> tuple[Job, Request]:
    """The job and request as they were submitted, with the code as it was frozen."""
    reading = _formats.from_document(submission.job, Origin(**submission.origin))
    if reading.job is None or any(f.level is Level.ERROR for f in reading.findings):
        raise JobError(reading.findings)
    asked = dict(submission.request)
    folder, archive = asked.pop("code_folder"), asked.pop("archive")
    if archive:
        from gangly._storage.snapshots import paths_in

        try:
            asked["code"] = Code(folder, paths_in(os.path.join(site.snapshots, archive)), archive)
        except OSError as error:
            raise GanglyError(
                f"the run's frozen code is gone: {error}. Submit its job file again."
            ) from error
    return reading.job, Request(**asked)


def _record(plan: Plan) -> Submission:
    origin, request, code = plan.job.origin, plan.request, plan.request.code
    origin = origin._replace(text=origin.text and without_secret_objects(origin.text))
    return Submission(
        _formats.to_document(plan.job),
        {name: getattr(origin, name) for name in ("file", "folder", "dialect", "text", "lines")},
        {
            **{name: getattr(request, name) for name in ("target", "cwd", "rehearse", "container")},
            "code_folder": code and code.folder,
            "archive": code and code.archive,
        },
    )


def _problems(findings: list[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.level is not Level.NOTE]


def _survey(job: Job, request: Request, site: Site) -> tuple[Code | None, list[Finding]]:
    from gangly._storage.survey import TooMuchCodeError, survey

    written = os.path.expanduser(job.code or "")
    folder = os.path.normpath(os.path.join(job.origin.folder or request.cwd, written))
    try:
        found = survey(folder, site.home)
    except TooMuchCodeError as error:
        return None, [
            job.origin.finding(Level.ERROR, "code-too-large", "code", str(error), error.remedy)
        ]
    except OSError as error:
        message = f"cannot read the job's code at {error.filename}: {error.strerror}"
        remedy = "`code` names a folder, counted from the job file's own."
        return None, [job.origin.finding(Level.ERROR, "code-unreadable", "code", message, remedy)]
    code = Code(folder, tuple(found.paths))
    if not found.left_out:
        return code, []
    more = f" and {len(found.left_out) - _NAMED} more" if len(found.left_out) > _NAMED else ""
    message = (
        f"the code snapshot ({format_memory(found.size)}) leaves out "
        f"{', '.join(found.left_out[:_NAMED])}{more}"
    )
    return code, [Finding(Level.NOTE, "code-left-out", message)]
