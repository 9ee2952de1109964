"""Loopback ports for the servers that tests start."""

import atexit
import socket
import sys
from contextlib import ExitStack

_reservations = ExitStack()
atexit.register(_reservations.close)


def free_port():
    """It stays bound without listening, so Linux hands it to nobody else, yet a server may name it."""
    holder = _reservations.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    port = holder.getsockname()[1]
    if sys.platform != "linux":
        holder.close()
    return port
