"""The NVIDIA GPUs that this process may hand out."""

from __future__ import annotations

import subprocess

from gangly._model.errors import GanglyError

_DEADLINE = 20  # seconds; a faulty GPU can hang nvidia-smi for good


def usable_gpus(inherited: str | None) -> tuple[str, ...]:
    """Their UUIDs, given this process's own CUDA_VISIBLE_DEVICES."""
    command = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    try:
        answer = subprocess.run(command, capture_output=True, text=True, timeout=_DEADLINE)
    except FileNotFoundError:
        return ()
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GanglyError(f"nvidia-smi did not answer: {error}") from error
    if answer.returncode:
        said = (answer.stdout + answer.stderr).strip().partition("\n")[0]
        raise GanglyError(f"nvidia-smi failed with exit code {answer.returncode}: {said}")
    return visible(tuple(answer.stdout.split()), inherited)


def visible(uuids: tuple[str, ...], setting: str | None) -> tuple[str, ...]:
    """CUDA's reading of the variable: an entry that names nothing ends the list."""
    if setting is None:
        return uuids
    chosen: list[str] = []
    for entry in map(str.strip, setting.split(",")):
        if entry.startswith("MIG-"):
            matches = [entry]
        elif entry.isdecimal():
            matches = list(uuids[int(entry) :][:1])
        else:
            matches = [uuid for uuid in uuids if entry and uuid.startswith(entry)]
        if len(matches) != 1 or matches[0] in chosen:
            break
        chosen += matches
    return tuple(chosen)
