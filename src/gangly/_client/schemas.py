"""JSON Schema for the files that users write, made from the tables that read them."""

from __future__ import annotations

from importlib import import_module
from typing import Any

SCHEMAS = {  # to the module in `_formats`, and its table
    "job": ("own.fields", "JOB"),
}


def schema_of(name: str) -> dict[str, Any]:
    module, table = SCHEMAS[name]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"gangly {name} file",
        **getattr(import_module(f"gangly._formats.{module}"), table).schema(),
    }
