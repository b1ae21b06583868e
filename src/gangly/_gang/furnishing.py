"""Puts a replica's folders and files in place before it starts."""

from __future__ import annotations

import os

from .launch import Launch


def furnish(launch: Launch) -> None:
    for folder in launch.folders + [os.path.dirname(path) for path in launch.files]:
        os.makedirs(folder, exist_ok=True)
    for path, text in launch.files.items():
        with open(path, "wb") as file:
            file.write(os.fsencode(text))
    for path, source in launch.copies.items():
        if not os.path.lexists(path):  # a restart keeps what the job has made of it
            _copy(source, path)


def _copy(source: str, path: str) -> None:
    import shutil

    def own_parents(folder: str, names: list[str]) -> list[str]:
        """The source may contain the run's folder, and so its own copy."""
        real = os.path.realpath(folder)
        return [name for name in names if inside.startswith(os.path.join(real, name, ""))]

    inside = os.path.realpath(path)
    if os.path.isdir(source):
        shutil.copytree(source, path, ignore=own_parents, ignore_dangling_symlinks=True)
    else:
        shutil.copy2(source, path)
