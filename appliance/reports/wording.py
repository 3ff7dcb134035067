"""The sentences that the SR and the PDF share."""

from appliance.result import Result
from appliance.tracers import TRACERS

DISCLAIMER = "This is not a cleared medical device. A physician must read the images; the numbers only support that."
SIMULATED = "SIMULATED SCAN: this is not a patient."
SUPERSEDES = "The series was sent again with changes. This report replaces the earlier one."


def headline(result: Result) -> str:
    if result.amyloid_status:
        return f"Centiloid in the {result.amyloid_status} range"
    return "SUVRs only: no Centiloid" if result.suvr else "No measurement"


def tracer(result: Result) -> str:
    return TRACERS[result.tracer].label if result.tracer else "no amyloid tracer established"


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
    words = [f"{span} min" + (" as stated" if timing.basis == "caller" else "")]
    if timing.frames != (1,):
        first, last = timing.frames[0], timing.frames[-1]
        words.append(f"frame {first}" if first == last else f"frames {first} to {last}")
    return ", ".join(words)


def equation(result: Result) -> str | None:
    if result.centiloid is None or result.tracer is None:
        return None
    used = TRACERS[result.tracer]
    return f"CL = {used.slope} x SUVR - {-used.intercept} ({used.label}, {used.citation})"
