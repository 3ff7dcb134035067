"""Takes DICOM files from a folder once they have stopped growing, and deletes those that are in the store."""

import logging
import os
import stat
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from watchdog.events import FileCreatedEvent, FileMovedEvent, FileSystemEvent, FileSystemEventHandler
from watchdog.observers import Observer

from appliance.children import describe
from appliance.config import HotFolder
from appliance.scan import Refused
from appliance.scp import limits
from appliance.scp.arrival import Unreadable, parse
from appliance.scp.reception import Reception
from appliance.systemd import watchdog

# Events only hasten the next look. A network share sends none.
IDLE_LOOK_S, BUSY_LOOK_S = 3.0, 0.25
# Whoever is copying into a folder fails if it goes, so an empty one is left for a while.
EMPTY_FOLDER_S = 60.0

log = logging.getLogger(__name__)


@dataclass
class Sighting:
    signature: tuple[int, ...]
    since: float
    settled: bool = False
    """It has been dealt with, and stays where it is unless it changes."""


class Watcher(FileSystemEventHandler):
    """File names can identify a patient, so none is logged."""

    def __init__(self, settings: HotFolder, reception: Reception) -> None:
        self._settings, self._reception = settings, reception
        self._seen: dict[Path, Sighting] = {}
        self._woken = threading.Event()

    def listen(self) -> None:
        observer = Observer()
        try:
            events: list[type[FileSystemEvent]] = [FileCreatedEvent, FileMovedEvent]
            observer.schedule(self, str(self._settings.directory), recursive=True, event_filter=events)
            observer.start()
        except OSError as error:
            log.warning("The hot folder gives no events (%s). It is still looked at regularly", error.strerror)

    def on_any_event(self, event: FileSystemEvent) -> None:
        self._woken.set()

    def turn(self) -> None:
        self._woken.clear()
        waiting = self.look(time.monotonic())
        time.sleep(BUSY_LOOK_S)
        if not waiting:
            self._woken.wait(IDLE_LOOK_S)

    def look(self, now: float) -> bool:
        """Take each file that has stood still for long enough. Returns whether any is yet to."""
        before, self._seen, waiting = self._seen, {}, False
        for path, status in self._entries():
            sighting = before.get(path)
            if sighting is None or sighting.signature != _signature(status):
                sighting = Sighting(_signature(status), now)
            self._seen[path] = sighting
            if stat.S_ISDIR(status.st_mode):
                if now - sighting.since >= EMPTY_FOLDER_S:
                    with suppress(OSError):
                        path.rmdir()
            elif now - sighting.since < self._settings.settle_s:
                waiting = True
            elif not sighting.settled:
                watchdog.beat()
                self._take(path, sighting, status.st_size)
                sighting.settled = True
        return waiting

    def _entries(self) -> list[tuple[Path, os.stat_result]]:
        """Folders and plain files. Hidden ones are left out, as copying programs keep unfinished files there."""
        entries = []
        for folder, subfolders, names in os.walk(self._settings.directory):
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            for name in (*sorted(name for name in names if not name.startswith(".")), *subfolders):
                with suppress(OSError):
                    entries.append((path := Path(folder, name), path.lstat()))
        return [
            (path, status) for path, status in entries if stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFDIR)
        ]

    def _take(self, path: Path, sighting: Sighting, size: int) -> None:
        """A fault of the store is raised, so that the file is tried again."""
        try:
            limits.check("bytes in an instance", size, limits.MAX_INSTANCE_BYTES)
            file = path.read_bytes()
            unchanged = _signature(path.lstat()) == sighting.signature
        except (OSError, Refused) as error:
            log.warning("A file stays in the hot folder: %s", error if isinstance(error, Refused) else describe(error))
            return
        try:
            if not (unchanged and (arrival := parse(file))):
                return
            if not arrival.whole:
                raise Unreadable("The file is cut short")
            self._reception.take(file, time.time(), self._settings.tracer)
        except (Unreadable, Refused) as error:
            log.warning("A file stays in the hot folder: %s", error)
            return
        try:
            if _signature(path.lstat()) == sighting.signature:
                path.unlink()
        except OSError as error:
            log.warning("A file is in the store, but cannot be deleted from the hot folder: %s", error.strerror)


def _signature(status: os.stat_result) -> tuple[int, ...]:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
