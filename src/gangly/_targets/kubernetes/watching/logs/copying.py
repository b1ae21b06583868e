"""Brings the copies up to date: all at once, or with a thread that follows each live container."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from gangly._model.errors import GanglyError
from gangly._targets.kubernetes.api.errors import ApiError, ForbiddenError, NotFoundError
from gangly._targets.kubernetes.watching.logs.copies import END, NOTHING, Copy, Marker, copies_in
from gangly._targets.kubernetes.watching.logs.stints import Offer, offers
from gangly._targets.kubernetes.watching.pods import Member, members
from gangly._targets.kubernetes.watching.sight import Sight
from gangly._targets.side_by_side import side_by_side

if TYPE_CHECKING:
    from gangly._targets.kubernetes.api.client import Api

_AT_ONCE = 8
_SILENCE = 60  # seconds after which a quiet stream is opened anew, in case that it is dead
_INTEREST = 15  # seconds for which following goes on after it was last asked for
_TO_DRAIN = 3  # seconds for a follower to bring the last lines of a container that has gone
_OVERLAP = 2  # seconds


class Copier:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.refusal: str | None = None  # why the logs may not be read
        self.troubles: dict[str, str] = {}  # why some could not be, at the last try
        self._followers: dict[str, threading.Thread] = {}
        self._drained: set[str] = set()  # their streams ended by themselves
        self._closed: set[str] = set()
        self._wanted_until = 0.0
        self._lock = threading.Lock()

    def catch_up(self, api: Api, sight: Sight, *, fully: bool = False) -> None:
        """What is being followed is left to its follower, unless `fully`."""
        pending = [
            (member, offer, copy)
            for member, offer, copy in self._open(sight)
            if fully or offer.is_over or not self._is_followed(offer)
        ]

        def fetch(work: tuple[Member, Offer, Copy]) -> None:
            member, offer, copy = work
            self.troubles.pop(offer.stint.file, None)
            try:
                complaint = _fetch(api, member, offer, copy)
            except ForbiddenError as error:
                self.refusal = str(error)
                return
            except NotFoundError:
                return
            except ApiError as error:  # as when its node does not answer
                complaint = str(error)
            if offer.is_over and complaint == "":
                copy.close()
            elif offer.is_over and "unable to retrieve" in (complaint or ""):
                self._give_up(copy, "its node no longer has it")
            elif complaint:
                self.troubles[offer.stint.file] = f"{member.name}: {complaint}"

        side_by_side(fetch, pending, _AT_ONCE)
        self._close_the_gone(sight)

    def follow(self, api: Api, sight: Sight) -> None:
        self.keep_following()
        with self._lock:
            for member, offer, copy in () if self.refusal else self._open(sight):
                if not offer.is_over and not self._is_followed(offer):
                    work = (api, member, offer, copy)
                    thread = threading.Thread(target=self._follow, args=work, daemon=True)
                    self._followers[offer.stint.file] = thread
                    thread.start()

    def keep_following(self) -> None:
        self._wanted_until = time.monotonic() + _INTEREST

    @property
    def is_following(self) -> bool:
        return time.monotonic() < self._wanted_until

    def _follow(self, api: Api, member: Member, offer: Offer, copy: Copy) -> None:
        """When it stops, for whatever reason, the next look at the run starts another."""
        self._drained.discard(offer.stint.file)
        with suppress(GanglyError, OSError):
            if _fetch(api, member, offer, copy, lambda: self.is_following) == "":
                self._drained.add(offer.stint.file)

    def _is_followed(self, offer: Offer) -> bool:
        thread = self._followers.get(offer.stint.file)
        return thread is not None and thread.is_alive()

    def _open(self, sight: Sight) -> list[tuple[Member, Offer, Copy]]:
        found = []
        for member in members(sight.handle, sight.pods):
            for offer in (each for each in offers(member) if each.stint.file not in self._closed):
                copy = Copy.of(self.folder, offer.stint)
                if copy.last().kind == END:
                    self._closed.add(offer.stint.file)
                else:
                    found.append((member, offer, copy))
        return found

    def _give_up(self, copy: Copy, loss: str) -> None:
        copy.close(None if copy.stint.file in self._drained else loss)

    def _close_the_gone(self, sight: Sight) -> None:
        """Only those begun before this sight: another process may have had a newer one."""
        everyone = members(sight.handle, sight.pods)
        offered = {offer.stint.file for member in everyone for offer in offers(member)}
        deadline = time.monotonic() + _TO_DRAIN
        for name, copy in copies_in(self.folder).items():
            if name in offered or name in self._closed or copy.changed_at > sight.time - 1:
                continue
            if thread := self._followers.get(name):
                thread.join(max(deadline - time.monotonic(), 0))
            self._give_up(copy, "its container was removed before gangly had read it all")
            self._closed.add(name)

    def finish(self, api: Api, sight: Sight) -> None:
        """For a run that has ended, in which no new stint can appear."""
        self.catch_up(api, sight._replace(time=float("inf")), fully=True)


def _fetch(
    api: Api, member: Member, offer: Offer, copy: Copy, goes_on: Callable[[], bool] | None = None
) -> str | None:
    """Empty if all was read; the node's complaint; or None if it has to be asked again."""
    mark, marker, is_first = copy.last().mark, Marker(), True
    since = time.strftime("%FT%TZ", time.gmtime(mark[0] // 10**9 - _OVERLAP))
    pieces = api.log(
        offer.stint.pod,
        offer.stint.container,
        timestamps=True,
        previous=offer.is_previous or None,
        sinceTime=None if mark == NOTHING else since,
        follow=True if goes_on else None,
        silence=_SILENCE if goes_on else None,
    )
    is_checked = not offer.may_shift
    for piece in pieces:
        if not (is_checked := is_checked or _still_offered(api, member, offer)):
            return None
        lines = marker.feed(piece)
        copy.add(lines, is_first=is_first)
        is_first = is_first and not lines
        if goes_on and not goes_on():
            return None
    if not (is_checked or _still_offered(api, member, offer)):
        return None
    rest = marker.rest()
    if offer.is_over:
        copy.add(rest, is_first=is_first)
    return marker.complaint


def _still_offered(api: Api, member: Member, offer: Offer) -> bool:
    """Logs are asked for by name, which a restart or a new pod takes over."""
    pod = api.get("v1", "Pod", offer.stint.pod)
    now = [
        each for each in offers(member._replace(pod=pod or member.pod)) if each.stint == offer.stint
    ]
    return any(each.is_previous == offer.is_previous for each in now)
