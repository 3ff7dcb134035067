"""systemd's notify protocol (sd_notify(3)). Outside systemd, nothing is sent."""

import os
import socket
import threading
import time
from contextlib import suppress

PING_S = 0.25


def notify(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, suppress(OSError):
            sender.sendto(message.encode(), socket.MSG_DONTWAIT, address.replace("@", "\0", address.startswith("@")))


class Watchdog:
    """Is fed only once every thread that works in a loop has gone round again. So any that hangs starves it."""

    def __init__(self) -> None:
        self._beats: dict[int, float] = {}
        self._fed_at = 0.0

    def beat(self) -> None:
        now = self._beats[threading.get_ident()] = time.monotonic()
        if now - self._fed_at >= PING_S and min(self._beats.copy().values()) > self._fed_at:
            self._fed_at = now
            notify("WATCHDOG=1")


watchdog = Watchdog()
