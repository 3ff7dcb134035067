"""Each service holds a lock while it runs. That keeps out a second one, and tells others that it is there."""

import fcntl
import time
from pathlib import Path
from typing import IO

from appliance.config import SetupError

SERVICES = ("listener", "inference", "sender")
PATIENCE_S = 1.0


def hold(directory: Path, service: str) -> IO[str]:
    """The lock lasts until the file is closed. Whoever is only looking lets go within moments."""
    file, deadline = (directory / f"{service}.lock").open("w"), time.monotonic() + PATIENCE_S
    while not _lock(file, fcntl.LOCK_EX):
        if time.monotonic() > deadline:
            file.close()
            raise SetupError(f"Another {service} is already running on {directory}.")
        time.sleep(0.05)
    return file


def is_running(directory: Path, service: str) -> bool:
    try:
        with (directory / f"{service}.lock").open() as file:
            return not _lock(file, fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def _lock(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
