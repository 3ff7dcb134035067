"""The sentences that the SR and the PDF share."""

from datetime import datetime

from appliance.regions import REGIONS
from appliance.result import Result
from appliance.tracers import TRACERS

DISCLAIMER = "This is not a cleared medical device. A physician must read the images; the numbers only support that."
SIMULATED = "SIMULATED SCAN: this is not a patient."
SUPERSEDES = "This report replaces the earlier one on the same series."


def headline(result: Result) -> str:
    if result.amyloid_status:
        return f"Centiloid in the {result.amyloid_status} range"
    return "SUVRs only: no Centiloid" if result.suvr else "No measurement"


def tracer(result: Result) -> str:
    if result.tracer is None:
        return "no amyloid tracer established"
    basis = {"site": " (by this site's rule)", "caller": " (as stated)", "amended": " (amended)"}
    return TRACERS[result.tracer].label + basis.get(result.tracer_basis or "", "")


def uptake(result: Result) -> str:
    timing = result.timing
    if timing is None:
        return "not assessed"
    if timing.basis == "assumed":
        return "assumed to be in the calibrated window"
    if timing.start_min is None:
        return "unknown"
    span = (
        f"from {timing.start_min:.0f}" if timing.end_min is None else f"{timing.start_min:.0f} to {timing.end_min:.0f}"
    )
    words = [f"{span} min" + {"caller": " (as stated)", "amended": " (amended)"}.get(timing.basis, "")]
    if timing.frames != (1,):
        first, last = timing.frames[0], timing.frames[-1]
        words.append(f"frame {first}" if first == last else f"frames {first} to {last}")
    return ", ".join(words)


def interval(result: Result) -> str | None:
    if not (found := result.centiloid_interval):
        return None
    words = f"95% interval {found.low} to {found.high} CL"
    return f"{words}, which crosses {' and '.join(map(str, found.crosses))} CL" if found.crosses else words


def notes(result: Result, supersedes: bool) -> list[str]:
    """What a reader must know beside the numbers, most important first."""
    sentences = []
    if result.focal_uptake:
        places = ", ".join(f"{each.side} {REGIONS[each.region].label.lower()}" for each in result.focal_uptake)
        sentences.append(f"Focal or one-sided uptake, which the Centiloid can miss: {places}. Read the images there.")
    if amended := result.amendment:
        clock = f"%{'Y-%m-%d %' if isinstance(amended.injected, datetime) else ''}H:%M"
        changes = [f"the tracer to {TRACERS[amended.tracer].label}"] if amended.tracer else []
        changes += [f"the injection time to {amended.injected:{clock}}"] if amended.injected else []
        sentences.append(f"The node's administrator amended {' and '.join(changes)}.")
    if result.timing and (movement_mm := result.timing.movement_mm) is not None:
        sentences.append(f"The time frames were realigned and averaged. The largest movement was {movement_mm} mm.")
    return [*sentences, SUPERSEDES] if supersedes else sentences


def equation(result: Result) -> str | None:
    if result.centiloid is None or result.tracer is None:
        return None
    used = TRACERS[result.tracer]
    return f"CL = {used.slope} x SUVR - {-used.intercept} ({used.label}, {used.citation})"
