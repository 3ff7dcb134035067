"""The files of the store. Each is whole and synced before the ledger mentions it."""

import os
import shutil
import threading
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from appliance.result import Result
from appliance.scan import Scan

_helpers = ThreadPoolExecutor(thread_name_prefix="while syncing")


@dataclass(frozen=True)
class Spool:
    """No text from the network shapes a path: names are job numbers and digests."""

    directory: Path

    def instance(self, digest: str) -> Path:
        return self.directory / f"instances/{digest[:2]}/{digest}.dcm"

    def job(self, job: int) -> Path:
        return self.directory / "jobs" / str(job)

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.directory).free

    def prepare(self) -> None:
        """Make every folder of instances at once. Made as they are needed, each would cost a sync."""
        make_folder(folder := self.directory / "instances")
        for prefix in range(256):
            (folder / f"{prefix:02x}").mkdir(mode=0o700, exist_ok=True)
        _sync(folder)

    def holds(self, digest: str, size: int) -> bool:
        try:
            return self.instance(digest).stat().st_size == size
        except FileNotFoundError:
            return False

    def add_instance[Found](self, digest: str, content: bytes, examine: Callable[[], Found]) -> Found:
        """Store a received DICOM file. It takes the place of an earlier copy only after `examine` has passed it.

        A first copy is written under its own name, and examined while the disk syncs it. A failure can leave it
        damaged, so it counts only once the ledger names it.
        """
        path = self.instance(digest)
        make_folder(folder := path.parent)
        try:
            first = path.open("xb")
        except FileExistsError:
            found = examine()
            with durable(path) as file:
                file.write(content)
            return found
        with first:
            first.write(content)
            first.flush()
            # Any sooner, and the helper would hold the interpreter while this thread has yet to start the sync.
            examined = _helpers.submit(examine)
            os.fsync(first.fileno())
        _sync(folder)
        return examined.result()

    def save(self, job: int, value: Scan | Result) -> None:
        stem = self.job(job) / type(value).__name__.lower()
        with durable(stem.with_suffix(".npz")) as file:
            np.savez(file, allow_pickle=False, **value.arrays)
        with durable(stem.with_suffix(".json")) as file:
            file.write(value.model_dump_json(indent=2).encode())

    def load[Handover: (Scan, Result)](
        self, job: int, kind: type[Handover], only: Collection[str] | None = None
    ) -> Handover:
        """With all its arrays, or `only` with these."""
        stem = self.job(job) / kind.__name__.lower()
        value = kind.model_validate_json(stem.with_suffix(".json").read_bytes())
        with np.load(stem.with_suffix(".npz")) as arrays:
            return value.model_copy(
                update={"arrays": {name: arrays[name] for name in arrays if only is None or name in only}}
            )


@contextmanager
def durable(path: Path) -> Iterator[BinaryIO]:
    """Write a file so that it is whole or absent, and survives a power cut once the block has ended."""
    make_folder(path.parent)
    partial = path.with_name(f"{path.name}.{threading.get_native_id()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    _sync(path.parent)


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        _sync(folder.parent)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
