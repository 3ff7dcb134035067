"""What a cohort consists of: a task for each series that its inputs and manifests name."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from appliance.config import DEFAULT_KINDS, Inference, Kind, Report, SetupError
from appliance.manifest import read_manifest
from appliance.result import Result
from appliance.scan import Given, Refused
from appliance.scp.files import Found, find_series
from appliance.scp.nifti import SUFFIX


@dataclass(frozen=True)
class Options:
    """What all the tasks of a cohort share."""

    out: Path | None
    """An absolute path. With none, nothing is written."""
    inference: Inference
    reports: bool = False
    settings: Report = field(default_factory=Report)
    kinds: frozenset[Kind] = DEFAULT_KINDS


@dataclass(frozen=True)
class Task:
    found: Found
    given: Given
    folder: str = ""
    refusal: Result | None = None
    """For an input that holds no series. It has no folder."""


def find_tasks(inputs: Sequence[Path], given: Given) -> list[Task]:
    """Each series once."""
    named = [each for path in inputs for each in _named_by(path, given)]
    tasks: dict[str, Task] = {}
    for path, known in named:
        try:
            series = find_series(path)
        except Refused as objection:
            tasks[str(path.absolute())] = Task(Found(path), known, refusal=Result(**objection.verdict))
            continue
        for found in series:
            name = _folder_name(found)
            if tasks.setdefault(name, Task(found, known, name)).given != known:
                raise SetupError(f"{found.place} is named twice, with another tracer or uptake time.")
    return list(tasks.values())


def _named_by(path: Path, given: Given) -> Iterator[tuple[Path, Given]]:
    if path.suffix.lower() == ".csv" and path.is_file():
        yield from ((row.path("scan"), row.given(given)) for row in read_manifest(path))
    else:
        yield path, given


def _folder_name(found: Found) -> str:
    """The input's name, and a digest that keeps inputs of the same name apart."""
    place = found.place.absolute()
    stem = re.sub(r"[^\w.-]+", "_", SUFFIX.sub("", place.name))[:48].lstrip(".-")
    return f"{stem}-{hashlib.sha256(os.fsencode(f'{place.resolve()} {found.series_uid}')).hexdigest()[:10]}"
