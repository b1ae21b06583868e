"""A run's output for a reader, with a remark wherever some is missing."""

from __future__ import annotations

from collections.abc import Iterator

from gangly._gang.journal.output import Chunk
from gangly._targets.kubernetes.api.errors import ForbiddenError
from gangly._targets.kubernetes.watching.logs.merging import Merger, gap
from gangly._targets.kubernetes.watching.vigil import SAVED, Vigil
from gangly._targets.protocol import UnreachableError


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
        is_saved = vigil.kept(SAVED)
        if is_first and not is_saved:
            try:
                vigil.copier.catch_up(vigil.connect(), vigil.look(), fully=True)
            except UnreachableError as error:
                troubles.append(f"this is only the output that was copied earlier: {error}")
        if vigil.copier.refusal and not is_saved:
            raise ForbiddenError(f"cannot read its output: {vigil.copier.refusal}", 403)
        yield from (each for each in self._merger.news() if isinstance(each, Chunk))
        if (is_first or vigil.has_ended) and not is_saved:
            troubles += [f"cannot read the output of {t}" for t in vigil.copier.troubles.values()]
        if is_saved and (unheard := [f"{role}-{n}" for role, n in self._merger.unheard()]):
            names = ", ".join(unheard[:5]) + ", …" * (len(unheard) > 5)
            troubles.append(f"there is no output of {names}: never started, or deleted unread")
        yield from (gap(vigil.handle, text) for text in troubles if text not in self._said)
        self._said.update(troubles)
