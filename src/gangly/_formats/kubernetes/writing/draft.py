"""One job on its way to manifests."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from gangly._formats.kubernetes.writing.changes import Change
from gangly._formats.soundness import as_dns_label
from gangly._model.finding import Level
from gangly._model.job import Job, Role

Object = dict[str, Any]

_LONGEST_NAME = 63


class Draft:
    def __init__(self, job: Job, kind: str) -> None:
        self.source = job
        self.job = job  # each step of writing may simplify it
        self.kind = kind  # as a sentence names it
        self.name = job.name
        self.section = section_of(job)
        self.wiring: dict[str, dict[str, str]] = {}  # by role, the framework's variables
        self.beside: list[Object] = []  # objects that the job needs
        self.secrets: dict[str, str] = {}  # that the user must create: name's ending to content
        self.changes: list[Change] = []

    def changed(self, code: str, path: str, message: str, *, lost: bool = False) -> None:
        line = self.source.origin.finding(Level.NOTE, code, path, message).line
        self.changes.append(Change(self.source.name, path, code, lost, message, line))

    def lost(self, code: str, path: str, message: str) -> None:
        self.changed(code, path, message, lost=True)

    def has_no(self, path: str, what: str) -> None:
        self.lost("field-lost", path, f"a {self.kind} has no {what}")

    def put(self, role: Role) -> None:
        """Replaces the role of that name, or adds it."""
        roles = {each.name: each for each in self.job.roles} | {role.name: role}
        self.job = self.job._replace(roles=tuple(roles.values()))

    def choose_name(self, *endings: str, of_service: bool = True) -> None:
        """A name that leaves room for the `endings` of the names that are made from it."""
        name = as_dns_label(self.source.name)
        if of_service and name[0].isdigit():
            name = f"job-{name}"
        self.name = name[: max(_LONGEST_NAME - max(map(len, endings)), 1)].rstrip("-")
        if self.name != self.source.name:
            self.changed("renamed", "name", f"it is {self.name}, since host names are made from it")

    def metadata(self, ending: str = "") -> Object:
        namespace = self.section.get("namespace")
        return {"name": self.name + ending} | ({"namespace": namespace} if namespace else {})

    def uses_hosts(self) -> bool:
        """Whether any replica may look another up by name."""
        names_one = re.search(r"%gang\.host[.a-z]", repr((self.job.roles, self.wiring)))
        return bool(names_one or any(role.hostname for role in self.job.roles))


def section_of(holder: Job | Role, *keys: str) -> Object:
    """A copy of the mapping under these keys of the `kubernetes` section."""
    found: Any = holder.sections
    for key in ("kubernetes", *keys):
        found = found.get(key) if isinstance(found, Mapping) else None
    return dict(found) if isinstance(found, Mapping) else {}


def with_part(role: Role, key: str, value: Any) -> Role:
    """`role` with another `key` in its `kubernetes` section."""
    return role._replace(sections={**role.sections, "kubernetes": section_of(role) | {key: value}})


def objects(data: Any) -> list[Object]:
    """Copies of the mappings in a list."""
    items = data if isinstance(data, list | tuple) else ()
    return [dict(each) for each in items if isinstance(each, Mapping)]


def marks_in(section: Object) -> Object:
    """Its labels and annotations, whose values Kubernetes takes only as text."""
    return {
        key: {name: v if isinstance(v, str) else json.dumps(v) for name, v in section[key].items()}
        for key in ("labels", "annotations")
        if section.get(key)
    }


def is_pod(role: Role) -> bool:
    """Whether the role describes a container, in which nothing but its own command starts."""
    return "name" in section_of(role, "container")
