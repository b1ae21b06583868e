"""One replica's container, from its start to its removal."""

from __future__ import annotations

import contextlib
import os
import posixpath
from typing import Any, Iterable, Mapping

from ..launch import Spawn
from ..stopping import GIVE_UP_AFTER
from . import commands, scripts
from .commands import Box
from .engine import Engine, EngineError, Image
from .holder import Holder
from .lent_shell import lent_shell


class Cabin:
    def __init__(self, box: Box, images: Mapping[str, Image], scratch: str) -> None:
        self.box = box
        self.ports: dict[int, int] = {}  # each published one's stand-in on the host
        self.pid = 0  # of the holder, on the host
        self._images = images
        self._scratch = scratch
        self._lent: tuple[str, ...] = ()
        self._kills = 0  # by the kernel for lack of memory, that have been accounted for
        self._kill_at = 0.0
        self._asked = False
        _furnish(box, scratch)
        self.holder = self._hold()

    @property
    def shell(self) -> tuple[str, ...]:
        return self._lent or (self.holder.shell or "/bin/sh",)

    def is_starting(self) -> bool:
        if self.holder.starting:
            return True
        has_no_shell = self.holder.shell is None and "/bin/sh" in self.holder.complaint
        if has_no_shell and not self._lent and (lent := lent_shell()):
            self._lent, box = lent.argv, self.box
            self.box = box._replace(name=f"{box.name}-sh", volumes=box.volumes + lent.volumes)
            self.holder = self._hold()
            return True
        return False

    def learn(self, found: Mapping[str, Any]) -> str:
        """Takes what the engine knows of the running container, and returns its address."""
        network = found["NetworkSettings"]
        self.pid = found["State"]["Pid"]
        for port, bindings in (network.get("Ports") or {}).items():
            if bindings:
                self.ports[int(port.partition("/")[0])] = int(bindings[0]["HostPort"])
        return str(network["Networks"][commands.network_name(self.box.run_id)]["IPAddress"])

    def adapt(self, spawn: Spawn, secrets: Iterable[str]) -> Spawn:
        text, apart = commands.variables(self.box, spawn, secrets)
        path = os.path.join(self._scratch, f"variables-{os.urandom(6).hex()}")
        with open(path, "w", encoding="utf-8") as file:
            file.write(text)
        options = [f"--env-file={path}", *(f"--env={name}" for name in apart)]
        if spawn.image:
            image = self._images[spawn.image].id
            argv = commands.companion_command(self.box, image, spawn, options)
        else:
            argv = commands.exec_command(self.box, self.shell, spawn, options)
        return spawn._replace(argv=tuple(argv), env={**os.environ, **apart}, workdir="/")

    def lost_a_process_to_memory(self) -> bool:
        """Since the last time that this was asked."""
        before, self._kills = self._kills, self.holder.ask(scripts.MEMORY) or self._kills
        return self._kills > before

    def doom(self, kill_at: float, *, ask: bool) -> None:
        self._kill_at, self._asked = kill_at, not ask

    def sweep(self, now: float) -> bool:
        """Signals whom it is time to. Returns whether it is empty."""
        if not self._asked and now < self._kill_at:
            order = scripts.TERMINATE  # until it finds someone: a process may still be starting
        else:
            order = scripts.KILL if now >= self._kill_at else scripts.COUNT
        found_nobody = self.holder.ask(order)
        self._asked = self._asked or found_nobody == 0
        return bool(found_nobody) or self.holder.gone

    def is_stuck(self, now: float) -> bool:
        return now > self._kill_at + GIVE_UP_AFTER

    def bring_out(self, engine: Engine, patterns: Iterable[str]) -> list[str]:
        """Copies those that no folder of the host holds. Says what could not be."""
        box = self.box
        paths = (posixpath.normpath(posixpath.join(box.workdir, each)) for each in patterns)
        wanted = [path for path in paths if not box.volume_of(path)]
        if not wanted or not self.holder.runs:
            return []
        try:
            found = engine.ask("exec", box.name, *self.shell, "-c", scripts.MATCHES, "-", *wanted)
            for path in filter(None, found.split("\0")):
                if not box.volume_of(path) and path != "/":
                    folder = os.path.dirname(box.outside(path))
                    os.makedirs(folder, exist_ok=True)
                    engine.ask("cp", f"{box.name}:{path}", folder, patience=None)
        except (EngineError, OSError) as error:
            return [f"could not copy the outputs of {box.seat.name} from its container: {error}"]
        return []

    def _hold(self) -> Holder:
        image = self._images[self.box.plan.image].id
        return Holder(commands.holder_command(self.box, image, self._lent or ("/bin/sh",)))


def _furnish(box: Box, scratch: str) -> None:
    for volume in box.volumes:
        if volume.source.startswith(box.seat.root + os.sep) and not os.path.lexists(volume.source):
            os.makedirs(volume.source)
    # Or the engine would make these on the host, as root.
    for folder in (box.workdir, *(posixpath.dirname(volume.path) for volume in box.volumes)):
        around = box.volume_of(folder)
        if around and not around.read_only:
            with contextlib.suppress(OSError):
                os.makedirs(box.outside(folder), exist_ok=True)
    if box.plan.remote_shell:
        os.makedirs(os.path.join(scratch, "peers", box.seat.name), exist_ok=True)
        path = box.outside(f"{scripts.BIN}/ssh")
        with open(path, "w") as file:
            file.write(scripts.SSH)
        os.chmod(path, 0o755)
