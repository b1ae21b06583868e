"""The values of `%gang.…%` placeholders, given the names that a controller gives its pods."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence

from gangly._formats.kubernetes.writing.draft import Draft, section_of
from gangly._formats.kubernetes.writing.groups import Group
from gangly._formats.kubernetes.writing.texts import INDEX, IP, RESTARTS, Gap
from gangly._gang.placeholders import Lookup
from gangly._model.job import Role

_ARITHMETIC = re.compile(r"(.+)([-+*])(\d{1,9})")
_IN_CLUSTER = r"(?:(?:\.[a-z0-9-]+)?\.svc(?:\.cluster\.local)?)?"


class Facts:
    def __init__(
        self, draft: Draft, groups: Sequence[Group], host: Callable[[Group, int], str]
    ) -> None:
        self._draft = draft
        self._roles = {role.name: role for role in draft.job.roles}
        self._hosts: dict[str, dict[int, str]] = {name: {} for name in self._roles}
        for group in groups:
            for pod, (name, index) in enumerate(group.seats()):
                self._hosts[name][index] = host(group, pod)
        self._moved = [role for role in self._roles.values() if self._has_moved(role)]
        for role in self._moved:
            message = (
                f"its hosts are now {self._hosts[role.name][0]}{' and so on' * (role.replicas > 1)}"
            )
            draft.changed("host-name", f"roles.{role.name}.hostname", message)

    def _has_moved(self, role: Role) -> bool:
        hosts = self._hosts[role.name]
        is_flattened = "replicas" in section_of(role, "jobset")  # and only its first name is exact
        return role.hostname is not None and any(
            role.hostname.replace("{index}", str(index)) != host
            for index, host in hosts.items()
            if not (is_flattened and index)
        )

    def hosts(self, role: str) -> list[str]:
        return [host for _, host in sorted(self._hosts[role].items())]

    def renamed(self, text: str) -> str:
        """`text` with the hosts that it spells out under their new names."""
        for role in self._moved:
            text = with_hosts(text, role.hostname or "", self._hosts[role.name])
            stem, numbered, _ = (role.hostname or "").partition("{index}")
            if numbered and re.search(rf"{re.escape(stem)}[$%{{\"']", text):
                message = f"the job puts names together from {stem}, which gangly cannot follow"
                self._draft.lost("host-name", f"roles.{role.name}.hostname", message)
        return text

    def lookup(self, role: Role, shift: int, *, has_restarts: bool = False) -> Lookup:
        """For pods whose index is `shift` less than their replica's in `role`."""

        def fact(name: str) -> str | None:
            if name == "run_id":
                return self._draft.name
            if not name.startswith("gang."):
                return None
            value = self._fact(role, shift, name)
            if value is None and (match := _ARITHMETIC.fullmatch(name)):
                number = self._fact(role, shift, match[1])
                value = _calculated(_or_none(number, match[1]), match[2], int(match[3]))
            value = _or_none(value, name)
            if isinstance(value, Gap) and value.source == RESTARTS.source and not has_restarts:
                message = f"a {self._draft.kind} tells no pod of restarts, so the attempt is 1"
                self._draft.lost("value-fixed", f"roles.{role.name}", message)
                value = value.plus
            return None if value is None else str(value)

        return fact

    def _fact(self, role: Role, shift: int, name: str) -> str | int | Gap | None:
        key, *of = name.split(".")[1:]
        if not of:
            return self._own(role, shift).get(key)
        if key == "port":
            return int(of[0]) if re.fullmatch(r"\d{1,5}", ".".join(of)) else None
        other = self._roles.get(of[0])
        if other is None:
            return None
        if key == "host":
            return self._hosts[other.name].get(int(of[-1])) if of[-1].isdecimal() else None
        hosts, slots = self.hosts(other.name), other.processes or other.gpus or 1
        of_role: dict[str, str | int] = {
            "replicas": other.replicas,
            "hosts": ",".join(hosts),
            "hostlines": "\n".join(hosts),
            "hostfile": "".join(f"{host} slots={slots}\n" for host in hosts),
        }
        return of_role.get(key)

    def _own(self, role: Role, shift: int) -> dict[str, str | int | Gap]:
        before = list(self._roles.values())[: list(self._roles).index(role.name)]
        return {
            "role": role.name,
            "index": INDEX._replace(plus=shift),
            "rank": INDEX._replace(plus=shift + sum(other.replicas for other in before)),
            "size": sum(other.replicas for other in self._draft.source.roles),
            "attempt": RESTARTS._replace(plus=1),
            "host": IP,
            "root": "",
        }


def with_hosts(text: str, template: str, hosts: Mapping[int, str]) -> str:
    name = re.escape(template).replace(re.escape("{index}"), r"(\d{1,5})")
    return re.sub(
        rf"(?:(?<=//)|(?<![\w./-])){name}{_IN_CLUSTER}(?![\w-]|\.\w)",
        lambda found: hosts.get(int(found[1]) if found.lastindex else 0, found[0]),
        text,
    )


def _or_none(value: str | int | Gap | None, name: str) -> str | int | Gap | None:
    """A role that does not exist has no replicas."""
    return 0 if value is None and name.startswith("gang.replicas.") else value


def _calculated(value: str | int | Gap | None, sign: str, operand: int) -> int | Gap | None:
    times, plus = (operand, 0) if sign == "*" else (1, int(f"{sign}{operand}"))
    if isinstance(value, Gap) and value != IP:
        return Gap(value.source, value.times * times, value.plus * times + plus)
    return value * times + plus if isinstance(value, int) else None
