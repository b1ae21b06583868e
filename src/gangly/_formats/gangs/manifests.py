"""Where each kind of job keeps its pod templates. It works on trees and on plain data alike."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from gangly._formats.gangs.pods import mapping, sequence
from gangly._formats.text.trees import Bare

Object = dict[str, Any]


def objects_in(documents: Iterable[Any]) -> Iterator[Object]:
    for document in documents:
        if text_at(document, "kind").endswith("List"):
            document = document.get("items")
        items = document if isinstance(document, list) else [document]
        yield from (item for item in items if isinstance(item, dict))


def templates_of(job: Object) -> dict[str, Object]:
    """By the name of their role."""
    spec = mapping(job.get("spec"))
    holders = {"main": spec}
    for position, task in enumerate(sequence(spec.get("tasks"))):
        holders[text_at(task, "name") or f"default{position}"] = task
    for each in sequence(spec.get("replicatedJobs")):
        holders[text_at(each, "name")] = at(each, "template", "spec")
    for key in (key for key in spec if key.endswith("ReplicaSpecs")):
        holders |= {name.lower(): each for name, each in mapping(spec[key]).items()}
    found = {name: at(holder, "template") for name, holder in holders.items()}
    return {name: template for name, template in found.items() if template}


def at(tree: Any, *keys: str) -> Object:
    """The mapping there, or else an empty one that belongs to nothing."""
    for key in keys:
        tree = mapping(tree).get(key)
    return mapping(tree)


def text_at(tree: Any, *keys: str) -> str:
    value = at(tree, *keys[:-1]).get(keys[-1])
    if isinstance(value, Bare):
        return "" if value.text.lower() in ("null", "~") else value.text
    return str(value) if isinstance(value, str | int) else ""


def made(tree: Object, *keys: str) -> Object:
    """The mapping there, added if need be."""
    for key in keys:
        if not isinstance(tree.get(key), dict):
            tree[key] = {}
            if key == "metadata":  # it reads better above `spec`
                tree.update({name: tree.pop(name) for name in list(tree) if name != key})
        tree = tree[key]
    return tree


def take(holder: Object, where: str, *keys: str) -> list[str]:
    """Removes these `labels` or `annotations`, and gives the values that they had."""
    entries = at(holder, "metadata", where)
    values = [text_at(entries, key) for key in keys if key in entries]
    for key in keys:
        entries.pop(key, None)
    if values and not entries:
        del holder["metadata"][where]
    return values
