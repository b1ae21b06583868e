"""Which ledger and whose rules apply to this user on this machine: private ones, or shared."""

from __future__ import annotations

import contextlib
import json
import os
import zlib
from collections.abc import Iterator
from functools import lru_cache

from gangly._model.errors import GanglyError
from gangly._model.finding import Finding
from gangly._model.settings import LOCAL, HouseRules
from gangly._settings import ENOUGH, load_settings, refuse_errors
from gangly._targets.local.queueing import ledger
from gangly._targets.local.queueing.ledger import Address, Ledger
from gangly._targets.local.queueing.tickets import Tickets
from gangly._targets.protocol import Site


class House:
    def __init__(self, site: Site) -> None:
        self.site = site
        # By host, since one home folder may serve several machines.
        self.folder = os.path.join(site.home, "queue", os.uname().nodename)
        self.tickets = Tickets(self.folder)
        self.membership = os.path.join(self.folder, "shared.json")
        self.user = ledger.user_name(os.geteuid())
        self._parsed: ledger.Parsed = {}

    def shared(self) -> Address | None:
        try:
            with open(self.membership, "rb") as file:
                joined = json.load(file)
            return self.address(joined["folder"], joined["owner"])
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (ValueError, KeyError, TypeError) as error:
            raise GanglyError(
                f"{self.membership} is damaged. Run `gangly share FOLDER`."
            ) from error

    def address(self, folder: str, owner: int) -> Address:
        key = zlib.crc32(os.fsencode(os.path.realpath(self.site.home)))
        return Address(folder, owner, f"{key:08x}")

    def prepare(self) -> None:
        """Until this, gangly has only looked."""
        if not os.path.exists(os.path.join(self.folder, ledger.CLAIMS)):
            os.makedirs(os.path.dirname(self.folder), 0o700, exist_ok=True)
            self.tickets.prepare()
            ledger.make(self.folder, shared=False)

    def has_ledger(self) -> bool:
        return os.path.exists(os.path.join(self.folder, ledger.CLAIMS))

    @contextlib.contextmanager
    def ledger(self) -> Iterator[Ledger]:
        address = self.shared() or self.address(self.folder, os.geteuid())
        with ledger.opened(address, self._parsed) as opened:
            yield opened

    def rules(self) -> HouseRules:
        address = self.shared()
        if address is None:
            return load_settings(self.site.config).of(LOCAL).rules
        with self.ledger() as opened:
            data = opened.rules(ENOUGH)
        return checked_rules(data, os.path.join(address.folder, ledger.RULES))[0]


@lru_cache(maxsize=1)
def checked_rules(data: bytes, path: str) -> tuple[HouseRules, tuple[Finding, ...]]:
    from gangly._formats.settings.files import read_rules

    rules, findings = read_rules(data, path)
    refuse_errors(findings, "the machine's queues")
    return rules, findings
