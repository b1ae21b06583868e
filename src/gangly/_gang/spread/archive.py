"""Packs the agent into one zip file that Python runs. Equal sources give equal bytes."""

from __future__ import annotations

import io
import os
import zipfile
from functools import lru_cache

PACKAGE = "gangly_agent"  # not `gangly`, of which the image may have another release

_SOURCES = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_LEFT_OUT = ("containers", "__pycache__")
_MAIN = f"from {PACKAGE}.spread.start import main\n\nmain()\n"


@lru_cache(maxsize=None)
def build() -> bytes:
    members = {"__main__.py": _MAIN.encode()}
    for folder, subfolders, files in os.walk(_SOURCES):
        subfolders[:] = [name for name in subfolders if name not in _LEFT_OUT]
        for path in (os.path.join(folder, name) for name in files if name.endswith(".py")):
            with open(path, "rb") as file:
                members[f"{PACKAGE}/{os.path.relpath(path, _SOURCES)}"] = file.read()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name in sorted(members):
            archive.writestr(zipfile.ZipInfo(name), members[name], zipfile.ZIP_DEFLATED, 9)
    return packed.getvalue()
