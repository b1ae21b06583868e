"""A run's output for a reader, with a remark wherever some is missing."""

from __future__ import annotations

import os
from collections.abc import Iterator

from gangly._gang.journal.output import Chunk
from gangly._model.errors import GanglyError
from gangly._targets.kubernetes.api.errors import ForbiddenError
from gangly._targets.kubernetes.handle import AGENT
from gangly._targets.kubernetes.watching import volumes
from gangly._targets.kubernetes.watching.logs import journals
from gangly._targets.kubernetes.watching.logs.merging import Merger, gap
from gangly._targets.kubernetes.watching.vigil import POD, SAVED, Vigil
from gangly._targets.protocol import UnreachableError

_JOURNALS, _FINAL = "journals", "journals-final"  # in the run's folder


class Output:
    def __init__(self, vigil: Vigil) -> None:
        self._vigil = vigil
        self._merger = Merger(vigil.copier.folder, vigil.handle)
        self._has_asked = False
        self._said: set[str] = set()

    def chunks(self) -> Iterator[Chunk]:
        """Only the first call asks the cluster. After that, pausing and reading bring the rest."""
        vigil, troubles = self._vigil, []
        is_first, self._has_asked = not self._has_asked, True
        is_saved, is_reachable, is_gone = bool(vigil.kept(SAVED)), True, False
        if is_first and not is_saved:
            try:
                vigil.copier.catch_up(vigil.connect(), sight := vigil.look(), fully=True)
                is_gone = not sight.jobs
            except UnreachableError as error:
                is_reachable = False
                troubles.append(f"this is only the output that was copied earlier: {error}")
        if vigil.copier.refusal and not is_saved:
            raise ForbiddenError(f"cannot read its output: {vigil.copier.refusal}", 403)
        if is_first and vigil.handle.mode == AGENT and vigil.handle.kept:
            may_bring = is_reachable and not vigil.kept(_FINAL)
            if may_bring and (is_gone or self._lacks_some(is_over=is_saved)):
                troubles += self._bring_journals(is_final=is_saved)
            self._merger.fill_from(os.path.join(vigil.folder, _JOURNALS))
        yield from (each for each in self._merger.news() if isinstance(each, Chunk))
        if (is_first or vigil.has_ended) and not is_saved:
            troubles += [f"cannot read the output of {t}" for t in vigil.copier.troubles.values()]
        if is_saved and (unheard := [f"{role}-{n}" for role, n in self._merger.unheard()]):
            names = ", ".join(unheard[:5]) + ", …" * (len(unheard) > 5)
            troubles.append(f"there is no output of {names}: never started, or deleted unread")
        yield from (gap(text) for text in troubles if text not in self._said)
        self._said.update(troubles)

    def _lacks_some(self, *, is_over: bool) -> bool:
        """Until the run is over, a seat with no log may only be yet to start."""
        vigil = self._vigil
        trial = Merger(vigil.copier.folder, vigil.handle)
        has_gaps = any(trial.has_gaps for _ in trial.news()) or trial.has_gaps
        return has_gaps or bool(vigil.copier.troubles or (is_over and trial.unheard()))

    def _bring_journals(self, *, is_final: bool) -> list[str]:
        """Returns why not. That takes a pod, which a visitor does not make."""
        vigil, kept = self._vigil, str(self._vigil.handle.kept)
        where, spec = f"the agents' own logs are on the volume, in {kept}/journal", vigil.kept(POD)
        if vigil.is_visiting or not volumes.reaches(spec, kept):
            return [where]
        try:
            vigil.look()  # which refuses another cluster
            with volumes.reader(vigil.connect(), vigil.handle.id, spec) as reader:
                journals.bring(reader, kept, os.path.join(vigil.folder, _JOURNALS))
        except GanglyError as error:
            return [f"{where}, and could not be read: {error}"]
        if is_final:
            vigil.keep(_FINAL, True)
        return []
