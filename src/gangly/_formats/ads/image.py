"""An image that starts with `@` is the one that `ads opctl` last saved in config.ini."""

from __future__ import annotations

import configparser
import re

from gangly._formats.reading import Context
from gangly._formats.text.cursor import Cursor
from gangly._formats.text.decode import decode
from gangly._formats.text.report import UnreadableError


def saved_image(place: Cursor, context: Context) -> str | None:
    data = context.read_beside("config.ini")
    if data is None:
        return None
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(decode(data))
    except (configparser.Error, UnreadableError):
        message = "the config.ini beside this file is not a valid INI file"
        place.warn("bad-config-ini", message, "It needs [main], with `registry` and `tag`.")
        return None
    registry, tag = (parser.get("main", key, fallback="") for key in ("registry", "tag"))
    if not registry or not (registry + tag).isprintable():
        return None
    # A colon before the last slash starts a registry's port, and one after it a tag.
    own_tag = re.search(r":([^/:]+)$", registry)
    name = registry[: own_tag.start()] if own_tag else registry
    return f"{name}:{tag or (own_tag[1] if own_tag else 'latest')}"
