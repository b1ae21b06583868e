"""Submarine's settings under the names of its flags, whichever way they were written."""

from __future__ import annotations

from collections import defaultdict

from gangly._formats.text.cursor import Cursor

ROLES = {"worker": "num_workers", "ps": "num_ps", "scheduler": "num_schedulers"}
PATHS = ("input_path", "checkpoint_path", "saved_model_path")

SWITCHES = ("tensorboard", "wait_job_finish", "verbose", "insecure", "distribute_keytab")
REPEATABLE = ("env", "localization", "quicklink", "conf")
SINGLE = (
    *("name", "framework", "queue", "docker_image", "keytab", "principal", "f"),
    *("tensorboard_resources", "tensorboard_docker_image", *PATHS, *ROLES.values()),
    *(f"{role}_{key}" for role in ROLES for key in ("resources", "launch_cmd", "docker_image")),
)


class Options:
    """Each value is a cursor, so that it is reported as it was spelt and at its own line."""

    def __init__(self, whole: Cursor) -> None:
        self.whole = whole  # where to report what is missing
        self.given: defaultdict[str, list[Cursor]] = defaultdict(list)
        self._absent: dict[str, Cursor] = {}
        self._unknown: set[Cursor] = set()

    def add(self, name: str, *places: Cursor, known: bool = True) -> None:
        """`known` is false for a value with a blank in it, which has been reported already."""
        for place in places:
            if place:
                self.given[name].append(place)
            else:
                self._absent[name] = place
        self._unknown.update(() if known else places)

    def doubt(self, name: str) -> None:
        """For a value that was found wrong, so that nothing more is made of it."""
        self._unknown.update(self.all(name))

    def __getitem__(self, name: str) -> Cursor:
        nowhere = Cursor(None, self.whole.report, f"--{name}", self.whole.line)
        return next(iter(self.all(name)), self._absent.get(name, nowhere))

    def all(self, name: str) -> list[Cursor]:
        return self.given.get(name, [])

    def known(self, name: str) -> list[Cursor]:
        """Those that can be parsed. A blank is no fault of the file's, so it gets no error."""
        return [place for place in self.all(name) if place not in self._unknown]

    def is_blank(self, name: str) -> bool:
        return self[name] in self._unknown
