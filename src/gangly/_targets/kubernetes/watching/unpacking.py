"""Unpacks a folder that came from a volume, without reaching outside its copy."""

from __future__ import annotations

import posixpath
import tarfile

from gangly._model.errors import GanglyError

_NAMED = 5


def unpack(archive: str, origin: str, folder: str) -> list[str]:
    """`origin` is the folder's path in the pods. Returns words on what was left out."""
    origin, left_out = posixpath.normpath(origin), list[str]()

    def safe(member: tarfile.TarInfo, destination: str) -> tarfile.TarInfo | None:
        path = posixpath.normpath(posixpath.join(origin, member.name))
        if member.issym() and f"{posixpath.normpath(member.linkname)}/".startswith(f"{origin}/"):
            relative = posixpath.relpath(member.linkname, posixpath.dirname(path))
            member = member.replace(linkname=relative)
        try:
            return tarfile.data_filter(member, destination)
        except tarfile.FilterError:
            left_out.append(path)
            return None

    try:
        with tarfile.open(archive) as packed:
            packed.extractall(folder, filter=safe)
    except (tarfile.TarError, KeyError) as error:  # the latter: a hard link to nothing
        raise GanglyError(f"cannot bring {origin}: {error}") from error
    if not left_out:
        return []
    more = f" and {len(left_out) - _NAMED} more" if len(left_out) > _NAMED else ""
    names = ", ".join(map(repr, left_out[:_NAMED]))
    return [f"not {names}{more}: special files and links that leave the folder are left out"]
