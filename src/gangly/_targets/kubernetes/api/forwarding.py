"""Carries one connection to a port of a pod."""

from __future__ import annotations

import socket
from contextlib import suppress

from gangly._model.errors import GanglyError
from gangly._targets.kubernetes.api.channels import V4, open_channels
from gangly._targets.kubernetes.api.client import Api

_DATA, _ERROR = 0, 1
_PORT_BYTES = 2  # with which each channel begins


def carry(api: Api, pod: str, port: int, connection: socket.socket) -> None:
    """Until either side closes it. The protocol has no way to close one direction alone."""
    skip = {_DATA: _PORT_BYTES, _ERROR: _PORT_BYTES}
    with (
        open_channels(api, pod, "portforward", {"ports": port}, (V4,)) as channels,
        suppress(ConnectionError),
    ):
        is_sending, idle = True, 0
        while channels.is_open and idle < 2:
            messages, may_read = channels.exchange(connection.fileno() if is_sending else None)
            idle = 0 if messages or is_sending else idle + 1
            for channel, message in messages:
                data, skip[channel] = message[skip.get(channel, 0) :], 0
                if channel == _DATA:
                    connection.sendall(data)
                elif data:
                    raise GanglyError(_cause(data.decode(errors="replace"), pod, port))
            if may_read:
                is_sending = bool(data := connection.recv(1 << 15))
                channels.send(_DATA, data)


def _cause(said: str, pod: str, port: int) -> str:
    if "connection refused" in said.lower():
        return f"nothing listens on port {port} of {pod}"
    return f"cannot reach port {port} of {pod}: {said}"
