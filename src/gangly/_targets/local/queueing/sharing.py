"""Sets up, joins and leaves the folder through which accounts share a machine."""

from __future__ import annotations

import contextlib
import json
import os
import stat

from gangly._model.errors import GanglyError
from gangly._model.sharing import USUAL_FOLDER, Membership
from gangly._settings import ENOUGH
from gangly._targets.local.queueing import files, ledger, recovery
from gangly._targets.local.queueing.house import House, checked_rules
from gangly._targets.local.queueing.tickets import Stage

_FIRST_RULES = b"""\
# The queues of this machine. Changes apply at once; `gangly queues` shows what they mean.
#
# capacity: {cpu: 32, memory: 240Gi, gpus: 8}     # by default, all that is detected
# queues:
#   research: {weight: 2, capability: {gpus: 6}, guarantee: {gpus: 2}}
#   scavenger: {reclaimable: true}
"""


def join(house: House, folder: str | None, rules_file: str | None) -> Membership:
    """Makes the folder first, unless somebody has. `rules_file` replaces its rules."""
    if folder is None:
        current = house.shared()
        folder = current.folder if current else USUAL_FOLDER
    folder = os.path.realpath(folder)
    rules = _read(rules_file) if rules_file else None
    if _joined(house) != folder:
        _require_no_runs(house)
    is_new = _set_up(folder)
    owner = os.lstat(folder).st_uid
    if rules is not None and owner != os.geteuid():
        raise GanglyError(f"only {ledger.user_name(owner)}, who owns {folder}, can set its queues")
    path = os.path.join(folder, ledger.RULES)
    with ledger.opened(house.address(folder, owner)) as opened:
        if rules is not None or is_new:
            files.replace(path, _FIRST_RULES if rules is None else rules, 0o644)
        _, findings = checked_rules(opened.rules(ENOUGH), path)
    house.prepare()
    files.replace(house.membership, json.dumps({"folder": folder, "owner": owner}).encode())
    name = ledger.user_name(owner)
    recovery.tend(house)
    return Membership(folder, name, path, is_new, _closed_parent(folder), findings)


def leave(house: House) -> bool:
    """Whether there was anything to leave."""
    if not os.path.exists(house.membership):
        return False
    _require_no_runs(house)
    os.unlink(house.membership)
    recovery.tend(house)
    return True


def _joined(house: House) -> str | None:
    with contextlib.suppress(GanglyError), house.ledger():
        address = house.shared()
        return address.folder if address else house.folder
    return None


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        data = file.read(ENOUGH)
    checked_rules(data, path)
    return data


def _require_no_runs(house: House) -> None:
    if _joined(house) is None:  # that ledger is broken or gone, and this is the way out
        return
    recovery.recover_all(house)
    if runs := sorted(house.tickets.ids(Stage.PLACED) + house.tickets.ids(Stage.WAITING)):
        raise GanglyError(
            f"{runs[0]}{f' and {len(runs) - 1} more' * (len(runs) > 1)} would be lost to the "
            "queue that you are in now. Wait for your runs or cancel them first."
        )


def _set_up(folder: str) -> bool:
    """Whether it was ours to set up: new, or empty and our own."""
    with contextlib.suppress(FileExistsError):
        os.mkdir(folder, 0o700)
    found = os.lstat(folder)
    if os.path.lexists(os.path.join(folder, ledger.CLAIMS)):
        return False
    if found.st_uid != os.geteuid() or not stat.S_ISDIR(found.st_mode) or os.listdir(folder):
        raise GanglyError(
            f"{folder} is neither a machine's queues nor an empty folder of yours. "
            "Name a folder that does not exist yet."
        )
    os.chmod(folder, 0o755)
    ledger.make(folder, shared=True)
    return True


def _closed_parent(folder: str) -> str | None:
    while folder != (folder := os.path.dirname(folder)):
        if not os.stat(folder).st_mode & (stat.S_IXOTH | stat.S_IXGRP):
            return folder
    return None
