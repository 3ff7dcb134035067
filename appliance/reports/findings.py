"""What a reader must know beside the numbers. Each finding is a code in the SR and a sentence on page 1."""

from collections.abc import Iterator
from datetime import datetime
from enum import StrEnum

from appliance.regions import REGIONS
from appliance.reports.document import Document
from appliance.reports.wording import listed
from appliance.result import Result, Status
from appliance.tracers import TRACERS

# The second reader is heard only where it contradicts a clear Centiloid.
CLEARLY_NEGATIVE_CL, CLEARLY_POSITIVE_CL = 10, 50


class Finding(StrEnum):
    """The value is the code's meaning."""

    FOCAL = "Focal or one-sided uptake"
    READERS_DISAGREE = "The second reader disagrees"
    NEAR_THRESHOLD = "The interval crosses a threshold"
    OFF_WINDOW = "Scanned outside the calibrated window"
    TIME_NOT_STATED = "The uptake time is not from the header"
    TRACER_ASSUMED = "The tracer is not from the header"
    AMENDED = "Amended by the administrator"
    REALIGNED = "Time frames were realigned"
    SUPERSEDES = "Replaces an earlier report"


def findings(document: Document) -> Iterator[tuple[Finding, str]]:
    """The most important comes first."""
    result, timing = document.result, document.result.timing
    if result.focal_uptake:
        yield (
            Finding.FOCAL,
            f"Focal or one-sided uptake, which the Centiloid can miss: {foci(result)}. Read the images there.",
        )
    if _contradicted(result):
        yield (
            Finding.READERS_DISAGREE,
            f"A second network, which reads three slices, calls this scan {result.resnet_status}. "
            "Check the alignment and read the images.",
        )
    if result.centiloid_interval and (crossed := result.centiloid_interval.crosses):
        limits = listed([f"{each:g}" for each in crossed])
        yield Finding.NEAR_THRESHOLD, f"The interval crosses {limits} CL, so the true value may lie in another range."
    if result.centiloid is not None and result.tracer and timing:
        first, last = TRACERS[result.tracer].window_min
        if (
            timing.start_min is not None
            and not first <= (timing.start_min + (timing.end_min or timing.start_min)) / 2 <= last
        ):
            yield (
                Finding.OFF_WINDOW,
                f"The scan is near, but not in, the {first} to {last} min for which the equation was made.",
            )
        if timing.basis in ("assumed", "caller"):
            yield Finding.TIME_NOT_STATED, "The uptake time is not from the scan's header. The Centiloid depends on it."
        if result.tracer_basis in ("site", "caller"):
            yield Finding.TRACER_ASSUMED, "The scan's header names no tracer. Check that the one above was given."
    if amended := result.amendment:
        clock = f"%{'Y-%m-%d %' if isinstance(amended.injected, datetime) else ''}H:%M"
        changes = [f"the tracer to {TRACERS[amended.tracer].label}"] if amended.tracer else []
        changes += [f"the injection time to {amended.injected:{clock}}"] if amended.injected else []
        yield Finding.AMENDED, f"The node's administrator amended {listed(changes)}."
    if timing and timing.movement_mm is not None:
        yield (
            Finding.REALIGNED,
            f"The time frames were realigned and averaged. The largest movement was {timing.movement_mm} mm.",
        )
    if document.predecessor:
        yield Finding.SUPERSEDES, "This report replaces the earlier one on the same series."


def _contradicted(result: Result) -> bool:
    if result.centiloid is None or result.resnet_status in (None, result.amyloid_status):
        return False
    if result.resnet_status is Status.POSITIVE:
        return result.centiloid < CLEARLY_NEGATIVE_CL
    return result.centiloid > CLEARLY_POSITIVE_CL


def foci(result: Result) -> str:
    sides: dict[str, list[str]] = {}
    for focus in result.focal_uptake:
        sides.setdefault(focus.side, []).append(REGIONS[focus.region].label.lower())
    return "; ".join(f"{side} {listed(regions)}" for side, regions in sides.items())
