"""A site's own negative scans of one tracer, against which regional SUVRs become z-scores."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import ValidationError

from appliance.config import SetupError
from appliance.result import RegionalSuvr, Result, Status, Thresholds, ZScores
from appliance.scan import Value

LEAST_PEOPLE = 20
SIDES = ("left", "right", "both")


class Normals(Value):
    """It holds nothing of any one person."""

    format_version: Literal[1] = 1
    name: str
    tracer: str
    model_version: str
    people: int
    means: tuple[RegionalSuvr, ...]
    sds: tuple[RegionalSuvr, ...]

    def z_scores(self, rows: Iterable[RegionalSuvr]) -> ZScores:
        rows = tuple(rows)
        scores = (_table(rows) - _table(self.means)) / _table(self.sds)
        return ZScores(database=self.name, people=self.people, regions=_rows(scores.round(1) + 0.0, rows))


def unfit(result: Result, tracer: str, taken: Iterable[Result]) -> str | None:
    """Why this scan cannot join those that a database has taken so far."""
    if result.centiloid is None:
        return result.reason
    if result.source and result.source.simulated:
        return "It is simulated."
    if result.tracer != tracer:
        return f"Its tracer is {result.tracer}."
    if Thresholds().status(result.centiloid) is not Status.NEGATIVE or result.focal_uptake:
        return f"It is not negative: {result.centiloid} CL{', with focal uptake' if result.focal_uptake else ''}."
    if any(result.regions == other.regions or (_person(result) or True) == _person(other) for other in taken):
        return "The database already has a scan of this person."
    return None


def build_normals(name: str, tracer: str, results: list[Result]) -> Normals:
    if len(results) < LEAST_PEOPLE:
        raise ValueError(f"A database needs negative scans of {LEAST_PEOPLE} people, and there are {len(results)}.")
    tables, like = np.array([_table(result.regions_over_both) for result in results]), results[0].regions_over_both
    return Normals(
        name=name,
        tracer=tracer,
        model_version=results[0].model_version or "",
        people=len(results),
        means=_rows(tables.mean(0).round(5), like),
        sds=_rows(tables.std(0, ddof=1).round(5), like),
    )


def load_normals(paths: Iterable[Path]) -> dict[str, Normals]:
    """By tracer."""
    found: dict[str, Normals] = {}
    for path in paths:
        try:
            normals = Normals.model_validate_json(path.read_bytes())
        except (OSError, ValidationError) as error:
            why = error.strerror if isinstance(error, OSError) else "`normals build` did not write it"
            raise SetupError(f"report.normals: cannot use {path}: {why}.") from error
        if found.setdefault(normals.tracer, normals) is not normals:
            raise SetupError(f"report.normals: there are two databases for {normals.tracer}. Keep one.")
    return found


def _person(result: Result) -> str | None:
    return result.source.header.get("PatientID") if result.source else None


def _table(rows: Iterable[RegionalSuvr]) -> np.ndarray:
    return np.array([[getattr(row, side) for side in SIDES] for row in rows])


def _rows(table: np.ndarray, like: Iterable[RegionalSuvr]) -> tuple[RegionalSuvr, ...]:
    pairs = zip(like, table.tolist(), strict=True)
    return tuple(row.model_copy(update=dict(zip(SIDES, values, strict=True))) for row, values in pairs)
