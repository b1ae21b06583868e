"""Starts an agent that belongs to no terminal and no parent."""

from __future__ import annotations

import contextlib
import gc
import os
from typing import NoReturn

from . import process_table
from .lease import Lease
from .plan import GangPlan
from .run_folder import AGENT_LOG


def fork(plan: GangPlan, folder: str, control: int, lease: Lease) -> None:
    """For a caller with one thread and little in memory."""
    child = os.fork()
    if not child:
        _become_agent(plan, folder, control, lease)
    try:
        os.waitpid(child, 0)
    except ChildProcessError:
        return  # the caller ignores SIGCHLD


def _become_agent(plan: GangPlan, folder: str, control: int, lease: Lease) -> NoReturn:
    try:
        os.setsid()
        process_table.rename(process_table.AGENT)
        gc.freeze()  # collecting the caller's files would close descriptors that are ours by then
        _keep_only([control, *lease.descriptors()], os.path.join(folder, AGENT_LOG))
        os.chdir("/")
        lease.take_up()
        if os.fork():
            os._exit(0)
        from . import agent

        agent.run(plan, folder, control, lease)
    except BaseException:
        import traceback

        os.write(2, traceback.format_exc().encode())
    finally:
        os._exit(0)  # never back into the code of the process that it was forked from


def _keep_only(kept: list[int], log: str) -> None:
    """Lets go of the caller's terminal and pipes, whose readers would otherwise wait for us."""
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), 1)
    os.dup2(1, 2)
    for descriptor in set(map(int, os.listdir("/dev/fd"))).difference([0, 1, 2], kept):
        with contextlib.suppress(OSError):  # the listing's own is among them
            os.close(descriptor)
