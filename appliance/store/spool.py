"""The files of the store. Each is whole or absent, and synced before the ledger mentions it."""

import hashlib
import os
import shutil
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from appliance.result import Result
from appliance.scan import Scan

_naming = threading.Lock()


@dataclass(frozen=True)
class Spool:
    """No text from the network shapes a path: names are job numbers and digests."""

    directory: Path

    def instance(self, digest: str) -> Path:
        return self.directory / "instances" / digest[:2] / f"{digest}.dcm"

    def job(self, job: int) -> Path:
        return self.directory / "jobs" / str(job)

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.directory).free

    def add_instance(self, preamble: memoryview, dataset: memoryview) -> str:
        """Store a received instance as a DICOM file, and return its digest."""
        digest = hashlib.sha256(dataset).hexdigest()
        with durable(self.instance(digest), name_first=True) as file:
            file.write(preamble)
            file.write(dataset)
        return digest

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
def durable(path: Path, name_first: bool = False) -> Iterator[BinaryIO]:
    """Write a file so that it survives a power cut once the block has ended.

    With `name_first`, a file that replaces none takes one commit of the file system's journal in place of two. A power
    cut within the block can then leave it damaged, so it must count only once the ledger names it.
    """
    make_folder(path.parent)
    partial = path.with_name(f"{path.name}.{threading.get_native_id()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            with _naming:
                if named := name_first and not path.exists():
                    partial.replace(path)
            os.fsync(file.fileno())
        if not named:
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
