"""Lists of hosts, as people give them and as MPI and Greenplum keep them in files."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable

from gangly._model.errors import GanglyError

_LARGEST_FILE = 2**20
_MOST = 4096
_USER = r"(?:\w[\w.@-]*@)?"
_NAME = r"\w[\w.-]*"
_IPV6 = r"[0-9a-fA-F]*:[0-9a-fA-F]*:[\w:.%]*"
_HOST = rf"{_USER}(?:{_NAME}|{_IPV6})|ssh://{_USER}(?:{_NAME}|\[{_IPV6}\])(?::[0-9]{{1,5}})?"


def checked(entries: Iterable[str]) -> list[str]:
    """Each host once, in the order given. An entry may list several, with commas."""
    hosts = list(dict.fromkeys(host for entry in entries for host in _split(entry)))
    if not hosts:
        raise GanglyError("the list of hosts is empty; name one, or give no list for this machine")
    if len(hosts) > _MOST:
        raise GanglyError(f"{len(hosts)} hosts are too many; ask at most {_MOST} at a time")
    return hosts


def hostname(host: str) -> str:
    """Without the way to reach it."""
    return host.removeprefix("ssh://").rpartition("@")[2]


def read(path: str) -> list[str]:
    try:
        with open(path, "rb") as file:
            data = file.read(_LARGEST_FILE + 1)
        if len(data) > _LARGEST_FILE:
            raise GanglyError(f"{path} is over 1 MiB, which is too large for a host file")
        text = data.decode(json.detect_encoding(data))  # UTF-8, -16 or -32, with a mark or not
    except OSError as error:
        raise GanglyError(f"cannot read the host file {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise GanglyError(f"{path} is not UTF-8 text; save it as that") from error
    hosts = []
    for number, line in enumerate(text.splitlines(), 1):
        words = line.partition("#")[0].split()
        while len(words) > 1 and re.fullmatch(r"[\w-]+=\S+", words[-1]):  # MPI's slots=4
            words.pop()
        try:
            hosts += _split(" ".join(words))
        except GanglyError as error:
            raise GanglyError(f"{path}:{number}: {error}") from None
    if not hosts:
        raise GanglyError(f"{path} names no host; write one on each line")
    return hosts


def _split(entry: str) -> list[str]:
    hosts = list(filter(None, map(str.strip, entry.split(","))))
    for host in hosts:
        if len(host) <= 300 and re.fullmatch(_HOST, host):
            continue
        if re.fullmatch(r"[^\s:]{1,300}:[0-9]{1,5}", host):
            raise GanglyError(
                f"the number in {host!r} could be a port or a count of slots; "
                f"leave it out, or write ssh://{host} for a port"
            )
        raise GanglyError(f"{host[:80]!r} is not a host; write NAME or USER@NAME")
    return hosts
