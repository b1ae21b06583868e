"""Reaches into a running replica."""

from __future__ import annotations

import socket
import socketserver
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gangly._model.errors import GanglyError
from gangly._model.run import State
from gangly._targets.kubernetes.api import execution, forwarding
from gangly._targets.kubernetes.handle import AGENT
from gangly._targets.kubernetes.watching.alongside import alongside
from gangly._targets.kubernetes.watching.objects import name_of
from gangly._targets.kubernetes.watching.pods import Member, members, present
from gangly._targets.kubernetes.watching.vigil import Vigil
from gangly._targets.protocol import Place, Streams, Tell

_HERE = "127.0.0.1"


def execute(vigil: Vigil, place: Place, command: Sequence[str], streams: Streams) -> int:
    member = _running(vigil, place)
    if vigil.handle.mode == AGENT:
        command = alongside(vigil.handle.id, command)
    return execution.execute(
        *(vigil.connect(), name_of(member.pod), member.container, command),
        stdin=streams.stdin,
        out=streams.out,
        err=streams.err,
        terminal=streams.terminal,
    )


@contextmanager
def forward(vigil: Vigil, place: Place, ports: tuple[int | None, int], tell: Tell) -> Iterator[int]:
    """Each connection finds the replica's pod anew, so the port outlives a replacement."""
    (local, remote), seat = ports, Place(*_running(vigil, place).seat)

    def carry(connection: socket.socket, *_: object) -> None:
        try:
            pod = name_of(_running(vigil, seat).pod)
            forwarding.carry(vigil.connect(), pod, remote, connection)
        except (GanglyError, OSError) as error:
            tell(str(error))

    try:
        server = _Server((_HERE, remote if local is None else local), carry)  # type: ignore[arg-type]
    except OSError as error:
        if local is not None:
            raise GanglyError(f"cannot listen on port {local}: {error.strerror}") from error
        server = _Server((_HERE, 0), carry)  # type: ignore[arg-type]
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 64


def _running(vigil: Vigil, place: Place) -> Member:
    """The first that fits, in the order of ranks."""
    seated = present(members(vigil.handle, vigil.look().pods))
    seats = [
        s
        for s in (*vigil.handle.seats(), *seated)
        if place.role in (None, s[0]) and place.number in (None, s[1])
    ]
    if not seats:
        raise GanglyError(f"{vigil.handle.id} has no such replica")
    member = seated.get(seats[0])
    if member is None or member.state is not State.RUNNING:
        raise GanglyError(
            f"{seats[0][0]}-{seats[0][1]} of {vigil.handle.id} is not running. Choose another "
            "with --role and --index; `gangly status` lists them."
        )
    return member
