"""What is done with a run that has ended: bringing its files, and removing its objects."""

from __future__ import annotations

import os
import posixpath
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from gangly._gang.spread import contract
from gangly._gang.spread.reading import files_in
from gangly._model.errors import GanglyError
from gangly._storage.fetching import bring
from gangly._targets.kubernetes.api.errors import ForbiddenError
from gangly._targets.kubernetes.handle import AGENT, RUN, ClusterHandle
from gangly._targets.kubernetes.watching import stopping, volumes
from gangly._targets.kubernetes.watching.logs.copies import copies_in
from gangly._targets.kubernetes.watching.logs.merging import Merger
from gangly._targets.kubernetes.watching.objects import Object, items, mark, uid_of
from gangly._targets.kubernetes.watching.vigil import POD, SAVED, Vigil

if TYPE_CHECKING:
    from gangly._targets.kubernetes.api.client import Api

_CLAIM = "PersistentVolumeClaim"
_LABELLED = ("ConfigMap", "Secret", "Service")
_TO_VANISH = 60  # seconds
_FILE_EVENT = re.compile(rb'^([^\]]*\]# )\{"type": "file".*', re.S)


def remove(vigil: Vigil, *, code: bool, outputs: bool) -> None:
    api, handle, sight = vigil.connect(), vigil.handle, vigil.look()
    if not vigil.kept(SAVED):
        vigil.save(sight)
        if vigil.copier.outage:
            raise GanglyError(
                f"{handle.id} is kept until its logs are saved: {vigil.copier.outage}"
            )
    spec = vigil.kept(POD) or volumes.reader_spec(sight)
    if outputs:
        _erase(vigil, spec, "")
        _erase_from_journal(vigil)
    elif (
        code and sight.jobs and not any(ref.name == f"{handle.id}-code-0" for ref in handle.objects)
    ):
        with suppress(GanglyError):  # as when its image cannot be pulled, which must not keep it
            _erase(vigil, spec, "/code.tar")
    doomed = {uid_of(each): each for each in (*sight.jobs, *_belongings(api, handle), *sight.pods)}
    for each in doomed.values():
        if outputs or each["kind"] != _CLAIM:
            stopping.delete(api, each)
    vigil.copier.abandon()
    vigil.mark_saved()
    deadline = time.monotonic() + _TO_VANISH
    while vigil.look().pods and time.monotonic() < deadline:  # one on a dead node goes later
        time.sleep(0.3)


def _belongings(api: Api, handle: ClusterHandle) -> Iterator[Object]:
    """A name alone proves nothing, and neither does a label on what another job owns."""
    for ref in handle.objects:
        if (found := api.get(*ref)) and mark(found, RUN) == handle.id:
            yield found
    own = {ref.name for ref in handle.workloads}
    for kind in _LABELLED:
        with suppress(ForbiddenError):  # then it could not have made any
            for found in api.list("v1", kind, labels=handle.selector):
                owners = items(found, "metadata", "ownerReferences")
                if all(owner.get("name") in own for owner in owners):
                    yield found
    yield from api.list("v1", "Pod", labels=f"{volumes.READER}={handle.id}")


def _erase(vigil: Vigil, spec: Object | None, part: str) -> None:
    """From its own folder on the volume."""
    kept = vigil.handle.kept
    # The path comes from an annotation, which anybody in the namespace may have changed.
    if (
        spec
        and kept
        and volumes.reaches(spec, kept)
        and vigil.handle.id in posixpath.normpath(kept).split("/")
    ):
        with volumes.reader(vigil.connect(), vigil.handle.id, spec) as reader:
            reader.erase([kept + part])


def _erase_from_journal(vigil: Vigil) -> None:
    if vigil.handle.mode == AGENT:
        for copy in copies_in(vigil.copier.folder).values():
            copy.rewrite(
                line._replace(text=_FILE_EVENT.sub(rb'\1{"type": "erased", "v": 1}', line.text))
                for line, _ in copy.lines()
            )


def fetch(vigil: Vigil, folder: str, *, checkpoints: bool, overwrite: bool) -> list[str]:
    handle, spec = vigil.handle, vigil.kept(POD)
    if not vigil.kept(SAVED):
        sight = vigil.look()
        spec = spec or volumes.reader_spec(sight)
        vigil.copier.catch_up(vigil.connect(), sight, fully=True)
    remote = {}
    if handle.mode == AGENT and volumes.reaches(spec, handle.kept):
        remote["outputs"] = f"{handle.kept}/{contract.OUTPUTS}"
    if checkpoints:
        if not volumes.reaches(spec, handle.checkpoint_dir):
            raise GanglyError(
                f"the checkpoints of {handle.id} were on no lasting volume, so they went with its "
                "pods. Give the target a `volume`, or put `checkpoint_dir` in one of the `mounts`."
            )
        remote["checkpoints"] = str(handle.checkpoint_dir)
    os.makedirs(vigil.folder, 0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=vigil.folder) as staging:
        outputs, saved = (os.path.join(staging, name) for name in ("outputs", "checkpoints"))
        problems = _unpack_journal(vigil, outputs)
        if remote:
            vigil.look()  # which refuses another cluster
            with volumes.reader(vigil.connect(), handle.id, spec) as reader:
                for name, path in remote.items():
                    problems += reader.download(path, os.path.join(staging, name))
        pairs = [(outputs, folder), (saved, os.path.join(folder, "checkpoints"))]
        brought = bring(pairs, overwrite=overwrite)
    if problems:
        raise GanglyError(f"{len(brought)} files were brought, but {'; '.join(problems)}")
    return brought


def _unpack_journal(vigil: Vigil, folder: str) -> list[str]:
    news = Merger(vigil.copier.folder, vigil.handle).news()
    files, problems = files_in(each for each in news if isinstance(each, dict))
    for name, file in files.items():
        os.makedirs(os.path.dirname(path := os.path.join(folder, name)), exist_ok=True)
        with open(path, "wb") as opened:
            opened.write(file.data)
        os.chmod(path, file.mode | 0o600)
    return problems
