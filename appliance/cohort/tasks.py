"""What a cohort consists of: a task for each series that its inputs and manifests name."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from appliance.config import DEFAULT_KINDS, Inference, Kind, Report, SetupError
from appliance.manifest import Row, read_manifest
from appliance.result import Result
from appliance.scan import Given, Refused
from appliance.scp.files import Found, find_series
from appliance.scp.nifti import SUFFIX
from appliance.tracers import tracer_named

LONGEST_UPTAKE_MIN = 360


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
        yield from ((row.path("scan"), _given_by(row, given)) for row in read_manifest(path))
    else:
        yield path, given


def _given_by(row: Row, otherwise: Given) -> Given:
    # Passed over in silence, a column like these could give a Centiloid to a scan that should have none.
    for word, column in (("tracer", "tracer"), ("uptake", "uptake_min")):
        if column not in row.cells and (near := [heading for heading in row.cells if word in heading]):
            raise row.fault(f'the column "{near[0]}" would not be read. Name it "{column}", or remove it.')
    uptake_min = row.number("uptake_min")
    if uptake_min is not None and not 0 <= uptake_min <= LONGEST_UPTAKE_MIN:
        raise row.fault(f'"uptake_min" must be from 0 to {LONGEST_UPTAKE_MIN}.')
    try:
        tracer = tracer_named(name).name if (name := row.cells.get("tracer")) else otherwise.tracer
    except ValueError as error:
        raise row.fault(str(error)) from error
    return Given(tracer=tracer, uptake_min=otherwise.uptake_min if uptake_min is None else uptake_min)


def _folder_name(found: Found) -> str:
    """The input's name, and a digest that keeps inputs of the same name apart."""
    place = found.place.absolute()
    stem = re.sub(r"[^\w.-]+", "_", SUFFIX.sub("", place.name))[:48].lstrip(".-")
    return f"{stem}-{hashlib.sha256(os.fsencode(f'{place.resolve()} {found.series_uid}')).hexdigest()[:10]}"
