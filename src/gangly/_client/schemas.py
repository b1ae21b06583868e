"""JSON Schema for the files that users write, made from the tables that read them."""

from __future__ import annotations

from typing import Any


def schema_of(name: str) -> dict[str, Any]:
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"gangly {name} file",
        **SCHEMAS[name](),
    }


def _job() -> dict[str, Any]:
    from gangly._formats.own.fields import JOB

    return JOB.schema()


def _settings() -> dict[str, Any]:
    from gangly._formats.settings.fields import SETTINGS
    from gangly._model.settings import LOCAL

    schema = SETTINGS.schema()
    targets = schema["properties"]["targets"]
    local = targets["additionalProperties"]
    targets["properties"] = {LOCAL: {"description": "this machine", **local}}
    # The other keys of any other target are for its own backend to judge.
    common = {key: local["properties"][key] for key in ("kind", "defaults")}
    targets["additionalProperties"] = {"type": "object", "properties": common, "required": ["kind"]}
    return schema


SCHEMAS = {"job": _job, "settings": _settings}
