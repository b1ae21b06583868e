"""`Client`: everything that the command line does."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from gangly._gang.journal.events import NewerJournalError
from gangly._history.fold import fold
from gangly._history.store import Entry, History
from gangly._model.errors import GanglyError, JobError, WaitTimeoutError
from gangly._model.finding import Finding, Level
from gangly._model.run import LogLine, Output, Run, State
from gangly._model.settings import LOCAL
from gangly._model.submission import Plan, Request
from gangly._settings import load_settings, locations
from gangly._targets import open_target
from gangly._targets.protocol import Site, Target, UnreachableError

if TYPE_CHECKING:
    from gangly._gang.journal.output import Chunk, Source
    from gangly._model.job import Job
    from gangly._model.queue_status import QueueStatus

_Path = str | os.PathLike[str]
_Changes = Mapping[str, Any] | Sequence[tuple[str, Any]]

_QUICKEST, _SLOWEST = 0.005, 0.2  # seconds between looks at a live run's output
_LONGEST_PAUSE = 5.0


class Client:
    """Submits jobs and looks after their runs. Threads may share one.

    Wherever a run is wanted, give a `Run`, an id, a unique prefix of one, a job's name (its
    newest run) or `"last"`. Whatever goes wrong is a `GanglyError`.
    """

    def __init__(self, home: _Path | None = None, *, _may_fork: bool = False) -> None:
        """`home` holds history and settings; by default `$GANGLY_HOME`, or the usual folders."""
        self._site = Site(*locations(home), _may_fork)
        self._history = History(self._site.home)

    def load(self, source: _Path | Mapping[str, Any], *, set: _Changes = ()) -> Job:
        """The job in a file of any dialect (`"-"`: standard input), or in our own format as data.

        `set` changes it by paths in our own format, as in `{"roles.worker.replicas": 4}`.
        """
        job, *others = self.load_all(source, set=set)
        if others:
            message = f"it holds {len(others) + 1} jobs"
            raise JobError(
                [Finding(Level.ERROR, "several-jobs", message, "Use load_all.", job.origin.file)]
            )
        return job

    def load_all(self, source: _Path | Mapping[str, Any], *, set: _Changes = ()) -> list[Job]:
        """As `load`, for a file that may hold several jobs."""
        from gangly._client.loading import load_jobs

        with _os_errors("read the job"):
            return load_jobs(source, set)

    def plan(
        self, job: Job, *, on: str | None = None, rehearse: bool = False, container: bool = True
    ) -> Plan:
        """What `submit` would do. It touches nothing.

        `rehearse` fits a cluster's job to this machine; `container=False` only runs its commands
        on the host. Each change is among the plan's `findings`.
        """
        from gangly._client.submitting import make_plan, with_settings

        with _os_errors("plan the job"):
            settings = load_settings(self._site.config)
            request = Request(on or settings.default, os.getcwd(), rehearse, container)
            return make_plan(with_settings(job, settings, request.target), request, self._site)

    def submit(self, job: Job | Plan) -> Run:
        """Starts a job, or a plan of one, and returns at once. The run outlives this process."""
        from gangly._client.submitting import submit

        return submit(job if isinstance(job, Plan) else self.plan(job), self._site, self._history)

    def rerun(self, run: Run | str, *, resume: bool = False) -> Run:
        """The same job and frozen code under a new id, in this process's environment.

        With `resume` it has the same checkpoints too.
        """
        from gangly._client.submitting import make_plan, replay

        earlier = self.status(run)
        for other in [earlier, *self._sharing_checkpoints(earlier)] if resume else ():
            if not other.ended:
                raise GanglyError(
                    f"{other.id} is still {other.state}, and two runs would overwrite each "
                    "other's checkpoints. Wait for it or cancel it first."
                )
        job, request = replay(self._history.submission(earlier.id), self._site)
        if resume:
            request = request._replace(checkpoint_dir=earlier.checkpoint_dir)
        plan = make_plan(job, request, self._site)
        if not resume and plan.run.checkpoint_dir == earlier.checkpoint_dir:
            message = f"it will find the checkpoints of {earlier.id} in {earlier.checkpoint_dir}"
            remedy = "Put %run_id% in checkpoint_dir to give each run its own."
            shared = Finding(Level.WARNING, "checkpoints-shared", message, remedy)
            plan = plan._replace(findings=(*plan.findings, shared))
        return self.submit(plan)

    def status(self, run: Run | str) -> Run:
        return self._refreshed(self._find(run)).run

    def ls(
        self, *, all: bool = False, all_users: bool = False, limit: int | None = None
    ) -> list[Run]:
        """Newest first. `all` includes removed runs; `all_users`, others' that have not ended."""
        self._local().tend()
        entries = self._history.recent(removed=all, limit=limit)
        runs = [self._refreshed(entry).run for entry in entries]
        if not all_users:
            return runs
        from gangly._client.everybody import with_others

        with _os_errors("list everybody's runs"):
            return with_others(runs, self._local().everybodys_runs())[:limit]

    def queues(self, *, on: str | None = None) -> list[QueueStatus]:
        """A target's queues: their rules, and everybody's runs in them."""
        self._local().tend()
        with _os_errors("read the queues"):
            return open_target(on or load_settings(self._site.config).default, self._site).queues()

    def wait(self, run: Run | str, *, timeout: float | None = None) -> Run:
        """The run once it has ended, however it did. Raises `WaitTimeoutError`."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        entry = self._refreshed(self._find(run))
        while not entry.run.ended:
            left = deadline - time.monotonic()
            if left <= 0:
                raise WaitTimeoutError(
                    f"{entry.run.id} is still {entry.run.state} after {timeout:g} s"
                )
            entry = self._after_pause(entry, min(left, _LONGEST_PAUSE))
        return entry.run

    def cancel(self, run: Run | str) -> Run:
        """Stops it, and returns once its processes are gone. An ended run stays as it ended."""
        entry = self._refreshed(self._find(run))
        while not entry.run.ended:
            if entry.run.unreachable:
                raise GanglyError(f"cannot cancel {entry.run.id}: {entry.run.unreachable}")
            with _os_errors(f"cancel {entry.run.id}"):
                self._target(entry).cancel(entry.handle)
            entry = self._after_pause(entry, 1)
        return entry.run

    def rm(self, run: Run | str, *, outputs: bool = False) -> Run:
        """Cancels it, clears it from its target and hides it from `ls`.

        Its logs stay, and so does every file that it wrote. `outputs` deletes those that are in
        the run's own folder; a `checkpoint_dir` or bucket that the job named is never touched.
        """
        found = self.status(run)
        is_own = outputs and found.folder and (found.checkpoint_dir or "").startswith(found.folder)
        for other in self._sharing_checkpoints(found) if is_own else ():
            raise GanglyError(
                f"{other.id} resumed {found.id}, and its checkpoints are in that run's folder. "
                f"Remove {other.id} first, or leave the outputs."
            )
        entry = self._find(self.cancel(found))
        archive = self._history.submission(entry.run.id).request["archive"]
        with _os_errors(f"remove {entry.run.id}"):
            self._target(entry).remove(entry.handle, archive, outputs=outputs)
        self._history.mark_removed(entry.run.id)
        return entry.run._replace(removed=True)

    def fetch(
        self,
        run: Run | str,
        out: _Path | None = None,
        *,
        checkpoints: bool = False,
        force: bool = False,
    ) -> list[str]:
        """Copies its outputs into `out` (default: `./<run id>`), and returns their paths there.

        A file that is already there and differs is overwritten only with `force`.
        """
        entry = self._find(run)
        folder = os.fspath(out or entry.run.id)
        with _os_errors(f"fetch {entry.run.id}"):
            return self._target(entry).fetch(
                entry.handle, folder, checkpoints=checkpoints, overwrite=force
            )

    def output(
        self,
        run: Run | str,
        *,
        follow: bool = False,
        role: str | None = None,
        index: int | None = None,
        attempt: int | None = None,
        tail: int | None = None,
    ) -> Iterator[Output]:
        """What it printed, byte for byte, in every attempt. `follow` goes on until it ends."""
        entry = self._refreshed(self._find(run))
        _check_selection(entry.run, role, index, None if follow else attempt)

        def wanted(source: Source) -> bool:
            if attempt not in (None, source.attempt):
                return False
            if not source.role:
                return role is None and index is None and tail is None
            return role in (None, source.role) and index in (None, source.number)

        return (
            Output(source.role or None, source.number, source.process, source.attempt, data)
            for source, _, data in self._chunks(entry, wanted, follow, tail)
        )

    def logs(
        self,
        run: Run | str,
        *,
        follow: bool = False,
        role: str | None = None,
        index: int | None = None,
        attempt: int | None = None,
        tail: int | None = None,
    ) -> Iterator[LogLine]:
        """As `output`, in lines of text. Bytes that are not UTF-8 become U+FFFD."""
        from gangly._client.lines import text_lines

        return text_lines(
            self.output(run, follow=follow, role=role, index=index, attempt=attempt, tail=tail)
        )

    def _chunks(
        self, entry: Entry, wanted: Callable[[Source], bool], follow: bool, tail: int | None
    ) -> Iterator[Chunk]:
        from gangly._client.lines import Joiner, last_lines

        source, joiner, pause = self._target(entry).output(entry.handle), Joiner(), _QUICKEST
        while True:
            with _os_errors(f"read the output of {entry.run.id}"):
                chunks: Iterable[Chunk] = (c for c in source.chunks() if wanted(c.source))
                if tail is not None:
                    chunks, tail = last_lines(chunks, tail), None
                now = time.monotonic()
                for chunk in chunks:
                    pause = _QUICKEST
                    yield from joiner.feed(chunk, now)
            if entry.run.ended or not follow:
                yield from joiner.rest()
                return
            yield from joiner.overdue(now)
            if self._target(entry).pause(entry.handle, pause):
                entry = self._refreshed(entry)
            pause = min(pause * 1.5, _SLOWEST)

    def _find(self, run: Run | str) -> Entry:
        self._local().tend()
        return self._history.find(run.id if isinstance(run, Run) else run)

    def _sharing_checkpoints(self, run: Run) -> list[Run]:
        return [self._indexed(entry).run for entry in self._history.sharing_checkpoints(run)]

    def _local(self) -> Target:
        return open_target(LOCAL, self._site)

    def _target(self, entry: Entry) -> Target:
        return open_target(entry.run.target, self._site)

    def _after_pause(self, entry: Entry, seconds: float) -> Entry:
        if entry.run.unreachable:
            time.sleep(min(seconds, 1))
        else:
            self._target(entry).pause(entry.handle, seconds)
        return self._refreshed(entry)

    def _refreshed(self, entry: Entry) -> Entry:
        entry = self._indexed(entry)
        if entry.run.state is not State.PENDING or entry.run.unreachable:
            return entry
        reason, summary = self._target(entry).why_waiting(entry.handle) or (None, "")
        return entry._replace(run=entry.run._replace(reason=reason, summary=summary))

    def _indexed(self, entry: Entry) -> Entry:
        run = entry.run
        if run.ended:
            return entry
        try:
            with _os_errors(f"read the journal of {run.id}"):
                events, cursor = self._target(entry).read(entry.handle, entry.cursor)
        except UnreachableError as error:
            return entry._replace(run=run._replace(unreachable=str(error)))
        run = run._replace(unreachable=None, reason=None, summary="")
        if not events:
            return entry._replace(run=run)
        newer = Entry(fold(run, events)._replace(seen_at=time.time()), entry.handle, cursor)
        with suppress(GanglyError):  # the journal is the truth, and can be indexed next time
            self._history.advance(newer)
        return newer


def _check_selection(run: Run, role: str | None, index: int | None, attempt: int | None) -> None:
    roles = list(dict.fromkeys(replica.role for replica in run.replicas))
    if role is not None and role not in roles:
        raise GanglyError(f"{run.id} has no role {role!r}. Its roles: {', '.join(roles)}.")
    highest = max(replica.index for replica in run.replicas if role in (None, replica.role))
    if index is not None and not 0 <= index <= highest:
        raise GanglyError(f"{run.id} has no replica {index}. Its indexes: 0 to {highest}.")
    if attempt is not None and not 1 <= attempt <= run.attempt:
        raise GanglyError(f"{run.id} has no attempt {attempt}. Its attempts: 1 to {run.attempt}.")


@contextmanager
def _os_errors(purpose: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise GanglyError(f"could not {purpose}: {error}") from error
    except NewerJournalError as error:
        raise GanglyError(f"could not {purpose}: a newer gangly wrote it. Upgrade.") from error
