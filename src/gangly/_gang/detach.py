"""Starts an agent that belongs to no terminal and no parent."""

from __future__ import annotations

import gc
import os
import sys
from typing import NoReturn

from .plan import GangPlan, loads
from .run_folder import AGENT_LOG, PLAN

_PACKAGE_ROOT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))


def fork(plan: GangPlan, folder: str, control: int) -> None:
    """The quick way, for a caller with one thread and little in memory."""
    sys.stdout.flush()
    sys.stderr.flush()
    child = os.fork()
    if not child:
        _become_agent(plan, folder, control)
    try:
        os.waitpid(child, 0)
    except ChildProcessError:
        return  # the caller ignores SIGCHLD


def spawn(folder: str, control: int) -> None:
    """The way that is safe in any program: a fresh interpreter, which reads the stored plan."""
    import subprocess

    code = f"import sys; sys.path.append(sys.argv[1]); from {__name__} import main; main()"
    with open(os.path.join(folder, AGENT_LOG), "ab") as log:
        subprocess.run(
            [sys.executable, "-I", "-S", "-c", code, _PACKAGE_ROOT, folder, str(control)],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[control],
            start_new_session=True,
        )


def main() -> None:
    folder, control = sys.argv[2], int(sys.argv[3])
    with open(os.path.join(folder, PLAN)) as file:
        fork(loads(file.read()), folder, control)


def _become_agent(plan: GangPlan, folder: str, control: int) -> NoReturn:
    try:
        os.setsid()
        if os.fork():
            os._exit(0)
        gc.freeze()  # collecting the caller's files would close descriptors that are ours by then
        control = _keep_only(control, os.path.join(folder, AGENT_LOG))
        os.chdir("/")
        from . import agent

        agent.run(plan, folder, control)
    except BaseException:
        import traceback

        os.write(2, traceback.format_exc().encode())
    finally:
        os._exit(0)  # never back into the code of the process that it was forked from


def _keep_only(control: int, log: str) -> int:
    """Lets go of the caller's terminal and pipes, whose readers would otherwise wait for us."""
    import fcntl

    kept = fcntl.fcntl(control, fcntl.F_DUPFD_CLOEXEC, 3)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), 1)
    os.dup2(1, 2)
    os.closerange(3, kept)
    os.closerange(kept + 1, max(map(int, os.listdir("/dev/fd"))) + 1)
    return kept
