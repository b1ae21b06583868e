"""Several commands as one POSIX shell script, so that a host needs one login and no Python."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

from gangly._gpus.commands import Command

NOT_FOUND = 127
# `step NAME COMMAND...` frames a command's output, which sets it apart from a login's greeting.
# It leaves the output in $said and the exit code in $code.
_PRELUDE = """\
step() {
    printf '\\n@@gangly %s\\n' "$1"; shift
    said=$($limit "$@" 2>&1 </dev/null); code=$?
    printf '%s\\n@@gangly-exit %s\\n' "$said" $code
}
limit=
"""


class Step(NamedTuple):
    code: int | None  # None if it was still running
    text: str


def here(body: str) -> Command:
    return Command(["/bin/sh", "-s"], _PRELUDE + body)


def over_ssh(host: str, body: str, seconds: float) -> Command:
    # Ending ssh does not end a command that hangs at the far end.
    limit = f"timeout -s KILL 9 true 2>/dev/null && limit='timeout -s KILL {math.ceil(seconds)}'\n"
    options = ("-Tax", "-o", "BatchMode=yes", "-o", "ClearAllForwardings=yes")
    return Command(["ssh", *options, "--", host, "sh -s"], _PRELUDE + limit + body)


def steps(output: str) -> dict[str, Step]:
    found = {}
    for part in output.replace("\r\n", "\n").split("\n@@gangly ")[1:]:
        name, _, rest = part.partition("\n")
        end = re.search(r"\n@@gangly-exit ([0-9]{1,3})\n", rest)
        found[name] = Step(int(end[1]), rest[: end.start()]) if end else Step(None, rest)
    return found
