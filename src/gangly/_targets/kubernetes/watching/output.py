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
        self._has_asked = self._has_concluded = False

    def chunks(self) -> Iterator[Chunk]:
        """Only the first call asks the cluster. After that, pausing and reading bring the rest."""
        vigil, troubles = self._vigil, []
        if not self._has_asked and not vigil.kept(SAVED):
            try:
                vigil.copier.catch_up(vigil.connect(), vigil.look(), fully=True)
                troubles = [
                    f"cannot read the output of {t}" for t in vigil.copier.troubles.values()
                ]
            except UnreachableError as error:
                troubles = [f"this is only the output that was copied earlier: {error}"]
            if vigil.copier.refusal:
                raise ForbiddenError(f"cannot read its output: {vigil.copier.refusal}", 403)
        self._has_asked = True
        yield from (each for each in self._merger.news() if isinstance(each, Chunk))
        if not self._has_concluded and vigil.kept(SAVED):
            self._has_concluded = True
            if unheard := [f"{role}-{index}" for role, index in self._merger.unheard()]:
                names = ", ".join(unheard[:5]) + ", …" * (len(unheard) > 5)
                troubles.append(
                    f"there is no output of {names}: no pod that had run was left to read"
                )
        yield from (gap(vigil.handle, text) for text in troubles)
