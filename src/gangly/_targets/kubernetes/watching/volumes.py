"""Reaches what a run wrote on its volumes: through a pod of its own, or a short-lived one."""

from __future__ import annotations

import os
import posixpath
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from gangly._model.errors import GanglyError
from gangly._targets.kubernetes.watching import kinds
from gangly._targets.kubernetes.watching.objects import Object, at, items, name_of, one_line
from gangly._targets.kubernetes.watching.sight import Sight

if TYPE_CHECKING:
    from gangly._targets.kubernetes.api.client import Api

READER = "gangly/reader"  # label of such a pod: the run's id
CONTAINER = "reader"

_TO_START, _LIFE = 180, 6 * 3600  # seconds
_FLEETING = ("emptyDir", "ephemeral", "configMap", "secret", "projected", "downwardAPI")
_OF_POD = (
    "securityContext",
    "imagePullSecrets",
    "serviceAccountName",
    "tolerations",
    "nodeSelector",
)
_OF_CONTAINER = ("image", "imagePullPolicy", "securityContext")
_SMALL = {"cpu": "100m", "memory": "128Mi"}


def reader_spec(sight: Sight) -> dict[str, Any] | None:
    """Of a pod with the run's image, identity and lasting volumes, and none of its variables."""
    wanted = [path for path in (sight.handle.kept, sight.handle.checkpoint_dir) if path]
    for pods in (each for job in sight.jobs for each in kinds.pod_sets(job)):
        spec = pods.template.get("spec") or {}
        lasting = {v["name"]: v for v in items(spec, "volumes") if not v.keys() & set(_FLEETING)}
        for container in items(spec, "containers"):
            mounts = [
                mount
                for mount in items(container, "volumeMounts")
                if mount["name"] in lasting and any(_holds(mount, path) for path in wanted)
            ]
            if mounts:
                reader = {
                    **{key: container[key] for key in _OF_CONTAINER if key in container},
                    "name": CONTAINER,
                    "command": ["sleep", str(_LIFE)],
                    "volumeMounts": mounts,
                    "resources": {"requests": _SMALL, "limits": _SMALL},
                }
                return {
                    **{key: spec[key] for key in _OF_POD if key in spec},
                    "containers": [reader],
                    "volumes": [v for n, v in lasting.items() if n in {m["name"] for m in mounts}],
                    "restartPolicy": "Never",
                    "activeDeadlineSeconds": _LIFE,
                    "terminationGracePeriodSeconds": 0,
                    "automountServiceAccountToken": False,
                }
    return None


def reaches(spec: Object | None, path: str | None) -> bool:
    mounts = [m for each in items(spec, "containers") for m in items(each, "volumeMounts")]
    return bool(path) and any(_holds(mount, str(path)) for mount in mounts)


def _holds(mount: Object, path: str) -> bool:
    return f"{posixpath.normpath(path)}/".startswith(mount["mountPath"].rstrip("/") + "/")


class Reader:
    def __init__(self, api: Api, pod: str) -> None:
        self._api, self._pod = api, pod

    def download(self, path: str, folder: str) -> list[str]:
        """Returns what was left out. A folder that is not there brings nothing."""
        from gangly._targets.kubernetes.watching.unpacking import unpack

        script = '[ -d "$1" ] || exit 0; cd "$1" && exec tar cf - .'
        with open(archive := f"{folder}.tar", "wb") as file:
            # tar gives 1 if a file changed meanwhile, as it may in a run that goes on.
            self._run(["sh", "-c", script, "sh", path], f"read {path}", file.write, (0, 1))
        problems = unpack(archive, path, folder) if os.path.getsize(archive) else []
        os.remove(archive)
        return problems

    def erase(self, paths: Sequence[str]) -> None:
        self._run(["rm", "-rf", "--", *paths], f"delete {paths[0]}")

    def erase_with_empty_folder(self, path: str) -> None:
        script = '[ ! -e "$1" ] || rm -f -- "$1" || exit; rmdir -- "${1%/*}" 2>/dev/null; true'
        self._run(["sh", "-c", script, "sh", path], f"delete {path}")

    def _run(
        self, command: list[str], purpose: str, out: Any = None, good: Sequence[int] = (0,)
    ) -> None:
        from gangly._targets.kubernetes.api.execution import execute

        said = bytearray()
        code = execute(
            self._api, self._pod, CONTAINER, command, out=out, err=said.extend, silence=120
        )
        if code not in good or (code and b"changed" not in said):
            cause = one_line(said[-300:].decode(errors="replace")) or f"exit code {code}"
            raise GanglyError(f"cannot {purpose} on the run's volume: {cause}")


@contextmanager
def reader(api: Api, run_id: str, spec: Object) -> Iterator[Reader]:
    metadata = {"generateName": f"{run_id[-40:].lstrip('-')}-reader-", "labels": {READER: run_id}}
    name = name_of(
        api.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    )
    try:
        deadline = time.monotonic() + _TO_START
        while (phase := at(pod := api.get("v1", "Pod", name), "status", "phase")) != "Running":
            if (
                phase != "Pending"
                or "ImagePullBackOff" in str(at(pod, "status"))
                or time.monotonic() > deadline
            ):
                raise GanglyError(
                    f"the pod that reads the run's volume did not start: {_cause(pod)}"
                )
            time.sleep(0.3)
        yield Reader(api, name)
    finally:
        with suppress(GanglyError):  # it then ends at its deadline
            api.delete("v1", "Pod", name)


def _cause(pod: Object | None) -> str:
    states = (
        s for each in items(pod, "status", "containerStatuses") for s in each["state"].values()
    )
    said = (
        each.get("message") or each.get("reason")
        for each in (*states, *items(pod, "status", "conditions"))
    )
    return one_line(next(filter(None, said), "it was deleted"))
