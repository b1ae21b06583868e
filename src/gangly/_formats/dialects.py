"""The dialects that gangly reads, and how each is recognised."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple

from gangly._formats.reading import Source
from gangly._formats.text.nodes import Node
from gangly._model.job import Job


class Dialect(NamedTuple):
    name: str
    title: str
    recognises: Callable[[Node], bool]
    module: str  # has `read(Source) -> Job`; imported on first use, to keep start-up short

    def read(self, source: Source) -> Job:
        job: Job = import_module(f"gangly._formats.{self.module}").read(source)
        return job


def _is_own(document: Node) -> bool:
    keys = document.entries.keys()
    foreign = keys & {"kind", "apiVersion", "spec"}
    return not foreign and bool(keys & {"roles", "role", "framework", "command"})


def _is_ads(document: Node) -> bool:
    return document.text_at("kind").lower() == "distributed"


def _is_volcano(document: Node) -> bool:
    return document.text_at("kind").lower() in ("job", "vcjob") and (
        "volcano" in document.text_at("apiVersion") or document.at("spec", "tasks") is not None
    )


DIALECTS = (
    Dialect("gangly", "gangly's own (with `roles`)", _is_own, "own.document"),
    Dialect("ads", "Oracle ADS (`kind: distributed`)", _is_ads, "ads.job"),
    Dialect("volcano", "Volcano Job (batch.volcano.sh)", _is_volcano, "kubernetes.volcano.job"),
)


def detect(document: Node) -> Dialect | None:
    return next((dialect for dialect in DIALECTS if dialect.recognises(document)), None)
