"""Text with gaps for what only a running pod knows, and how a manifest fills them."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Collection
from typing import NamedTuple

_GAP = re.compile(r"\0(index|ip|restarts):(-?\d+):(-?\d+)\0")


class Gap(NamedTuple):
    """`source` multiplied by `times`, plus `plus`. In text it stands between two NULs."""

    source: str
    times: int = 1
    plus: int = 0

    def __str__(self) -> str:
        return f"\0{self.source}:{self.times}:{self.plus}\0"


INDEX, IP, RESTARTS = Gap("index"), Gap("ip"), Gap("restarts")


def gaps_in(text: str) -> list[Gap]:
    return [Gap(source, int(times), int(plus)) for source, times, plus in _GAP.findall(text)]


def with_gaps(text: str, filling: Callable[[Gap], str]) -> str:
    return _GAP.sub(lambda found: filling(gaps_in(found[0])[0]), text)


def at_index(text: str, index: int) -> str:
    return with_gaps(text, lambda g: str(index * g.times + g.plus if g.source == "index" else g))


def for_kubelet(text: str, variable: Callable[[Gap], str], defined: Collection[str]) -> str:
    """Kubernetes expands `$(NAME)` and halves `$$`, so those are escaped where they are meant."""

    def escaped(found: re.Match[str]) -> str:
        inside = found[1]
        is_at_risk = inside is None or inside in defined or re.search(r"[$\0]", inside)
        return "$$" if is_at_risk else "$"

    text = re.sub(r"\$(?=[$\0])|(?<=\$)\$|\$(?=\(([^)]*))", escaped, text)
    return with_gaps(text, lambda gap: f"$({variable(gap)})")


def for_shell(text: str, variable: Callable[[Gap], str]) -> str:
    """One word of a script."""

    def expression(gap: Gap) -> str:
        name = variable(Gap(gap.source))
        if gap == Gap(gap.source):
            return f'"${name}"'
        product = f" * {gap.times}" if gap.times != 1 else ""
        addition = f" {'-' if gap.plus < 0 else '+'} {abs(gap.plus)}" if gap.plus else ""
        return f"$(({name}{product}{addition}))"

    literals = [part and shlex.quote(part) for part in _GAP.split(text)[::4]]
    pairs = zip(literals, [*map(expression, gaps_in(text)), ""], strict=True)
    return "".join(literal + gap for literal, gap in pairs) or "''"
