"""Listens on the host's loopback, then moves into the lab's network to reach a port there."""

import asyncio
import ctypes
import os
import socket
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

CLONE_NEWNET = 0x40000000


async def pump(reader, writer):
    with suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()
    writer.close()


async def relay(port, reader, writer):
    try:
        answers, requests = await asyncio.open_connection("127.0.0.1", port)
    except OSError:
        writer.close()
    else:
        await asyncio.gather(pump(reader, requests), pump(answers, writer))


async def main(network, port_file, port=6443):
    listener = socket.create_server(("127.0.0.1", 0))
    if ctypes.CDLL(None).setns(os.open(network, os.O_RDONLY), CLONE_NEWNET):
        sys.exit(f"cannot enter {network}")
    Path(port_file).write_text(str(listener.getsockname()[1]))
    server = await asyncio.start_server(partial(relay, int(port)), sock=listener)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
