"""`evaluate`: the node's numbers against a manifest's reference values."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from appliance.config import SetupError
from appliance.manifest import Row, read_manifest
from appliance.regions import REPORTED
from appliance.result import Result, Thresholds
from appliance.scan import Given
from appliance.tracers import TRACERS
from appliance.training.agreement import HEADINGS, agreement, markdown_table

SCAN_COLUMNS = ("input", "case", "scan")
MEASURES = {"centiloid": "Centiloid", "suvr": "Standard SUVR"} | {each.name: f"{each.label} SUVR" for each in REPORTED}
# Kang's split, on the global SUVR over cerebellar grey.
POSITIVE_ABOVE_GLOBAL = 1.5
GAAIN_SCANS = 79


@dataclass(frozen=True)
class Case:
    path: Path
    given: Given
    reference: dict[str, float]
    """By the names in MEASURES."""


@dataclass(frozen=True)
class Comparison:
    case: Case
    result: Result

    @property
    def reference(self) -> dict[str, float]:
        """With the Centiloid that the reference SUVR gives, where the manifest has none."""
        given, tracer = self.case.reference, self.result.tracer
        return ({"centiloid": TRACERS[tracer].centiloid(given["suvr"])} if tracer and "suvr" in given else {}) | given

    @property
    def pairs(self) -> dict[str, tuple[float, float]]:
        """The reference value and ours, for each measure that has both."""
        ours = {"centiloid": self.result.centiloid, "suvr": self.result.suvr}
        ours |= {row.region: row.both for row in self.result.regions}
        return {name: (value, own) for name, value in self.reference.items() if (own := ours.get(name)) is not None}

    @property
    def group(self) -> str | None:
        for name, threshold in (("centiloid", Thresholds().positive_above_cl), ("global", POSITIVE_ABOVE_GLOBAL)):
            if name in self.reference:
                return "positive" if self.reference[name] > threshold else "negative"
        return None


def read_cases(manifest: Path, tracer: str | None) -> list[Case]:
    """Every row is checked before any scan is analysed. `tracer` is for the rows that name none."""
    cases = [_case(row, tracer) for row in read_manifest(manifest)]
    if not any(case.reference for case in cases):
        raise SetupError(f"{manifest} has no reference values. Their columns may be: {', '.join(MEASURES)}.")
    return cases


def _case(row: Row, tracer: str | None) -> Case:
    if (suvr := row.number("suvr")) is not None and suvr <= 0:
        raise row.fault("an SUVR must be above zero. Leave it empty if unknown.")
    return Case(
        path=row.path(next(filter(row.cells.__contains__, SCAN_COLUMNS), SCAN_COLUMNS[0])),
        given=row.given(Given(tracer=tracer)),
        reference={name: value for name in MEASURES if (value := row.number(name)) is not None},
    )


def series_of(comparisons: Sequence[Comparison], measure: str, group: str = "all") -> tuple[list[float], list[float]]:
    pairs = [each.pairs[measure] for each in comparisons if measure in each.pairs and group in ("all", each.group)]
    return [reference for reference, _ in pairs], [own for _, own in pairs]


def summary(comparisons: Sequence[Comparison]) -> str:
    """As Markdown."""
    rows = [
        [label, group, *found.cells(digits=1 if measure == "centiloid" else 3)]
        for measure, label in MEASURES.items()
        for group in ("all", "positive", "negative")
        if (found := agreement(*series_of(comparisons, measure, group)))
    ]
    table = markdown_table(["Measure", "Scans", *HEADINGS], rows) if rows else "Too few scans for a regression."
    return "\n\n".join([table, *_remarks(comparisons), _verdict(comparisons)]) + "\n"


def _remarks(comparisons: Sequence[Comparison]) -> Iterator[str]:
    errors = [abs(own / reference - 1) for reference, own in zip(*series_of(comparisons, "suvr"), strict=True)]
    if errors:
        yield f"Absolute error of the standard SUVR: mean {sum(errors) / len(errors):.1%}, worst {max(errors):.1%}."
    covered = [
        interval.low <= each.reference["centiloid"] <= interval.high
        for each in comparisons
        if (interval := each.result.centiloid_interval) and "centiloid" in each.reference
    ]
    if covered:
        yield f"The interval covers the reference Centiloid in {sum(covered)} of {len(covered)} scans."
    if missing := sum(each.result.centiloid is None for each in comparisons):
        yield f"{missing} of {len(comparisons)} scans got no Centiloid. scans.csv has the reasons."


def _verdict(comparisons: Sequence[Comparison]) -> str:
    criteria = "Klunk's level-1 criteria (slope 0.98 to 1.02, intercept within 2 CL, R² above 0.98)"
    if not (found := agreement(*series_of(comparisons, "centiloid"))):
        return f"{criteria} need at least three scans with a reference Centiloid."
    complete = found.count == sum(bool({"centiloid", "suvr"} & each.reference.keys()) for each in comparisons)
    verdict = "NOT MET" if not found.meets_level_1 else "MET" if complete else "NOT MET, as some scans got no Centiloid"
    scope = f"They validate a pipeline only on GAAIN's {GAAIN_SCANS} PiB scans. This run compared {found.count} scans."
    return f"{criteria}: {verdict}. {scope}"


def write_scans(comparisons: Sequence[Comparison], path: Path) -> None:
    measures = [name for name in MEASURES if any(name in each.reference for each in comparisons)]
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["input", "outcome", "reason", *(end + name for name in measures for end in ("reference_", ""))])
        for each in comparisons:
            values = [value for name in measures for value in each.pairs.get(name, (each.reference.get(name), None))]
            table.writerow([each.case.path.absolute(), each.result.outcome, each.result.reason, *values])
