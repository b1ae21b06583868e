"""One agent's stay in a place, and the exit code by which the scheduler learns how it ended."""

from __future__ import annotations

import contextlib
import os
import resource
import traceback
from typing import Any, Mapping

from ... import process_table
from .. import contract
from ..farewell import leave_message, refusal
from ..talking.links import MOST_STRANGERS
from ..talking.loop import Loop
from .agent import Place
from .site import Site, UnusableError, survey
from .transcript import Transcript


def stay(scratch: str) -> int:
    process_table.rename(process_table.AGENT)
    loop, tenant = Loop(), os.urandom(4).hex()
    transcript = Transcript(tenant)
    try:
        site = survey(_variables(), tenant, scratch)
        _begin(site, transcript)
        place = Place(site, loop, transcript)
        ending = place.run()
    except UnusableError as error:
        _conclude(transcript, refusal(str(error)))
        return contract.FAILED
    except Exception as error:
        traceback.print_exc()
        summary = f"gangly's agent could not go on: {type(error).__name__}: {error}"
        _conclude(transcript, {"reason": "agent_error", "exit_code": 1, "summary": summary})
        return contract.FAILED
    if ending is None:
        transcript.event("left", place=site.name)
        transcript.close()
        return contract.LOST
    _conclude(transcript, ending)
    has_failed = bool(ending["exit_code"])
    place.see_off(site.plan.linger if has_failed and site.rank == 0 else 0)
    first_will_say = site.plan.linger and site.rank and not ending.get("alone")
    return contract.FAILED if has_failed and not first_will_say else contract.SUCCEEDED


def _variables() -> dict[str, str]:
    """As the place gave them: in a bare locale, Python has set LC_CTYPE since."""
    return {k: v for k, v in (process_table.variables(os.getpid()) or os.environ).items() if k}


def _begin(site: Site, transcript: Transcript) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * MOST_STRANGERS + len(site.plan.hosts)
    if 0 <= soft < wanted:  # only if it must: the job's processes inherit the limit
        with contextlib.suppress(ValueError, OSError):
            limits = (wanted if hard < 0 else min(wanted, hard), hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    if folder := site.plan.durable:
        try:
            name = f"{site.name}.{site.tenant}.log"
            transcript.copy_to(os.path.join(folder, contract.JOURNALS, name))
        except OSError as error:
            raise UnusableError(f"{site.name} cannot write to {folder}: {error.strerror}") from None
    transcript.event("began", place=site.name, host=os.uname().nodename)


def _conclude(transcript: Transcript, ending: Mapping[str, Any]) -> None:
    if transcript.uncopied:
        text = f"the durable folder did not take {transcript.uncopied} lines of a replica's log"
        transcript.event("warning", text=text)
    transcript.event("ended", **ending)
    transcript.close()
    leave_message(ending)
