"""The sentences that the SR and the PDF share."""

from collections.abc import Sequence

from appliance.reports.document import Document
from appliance.reports.follow_up import TEST_RETEST, Change
from appliance.result import Result
from appliance.scan import Cause
from appliance.tracers import TRACERS

DISCLAIMER = "This is not a cleared medical device. A physician must read the images; the numbers only support that."
SIMULATED = "SIMULATED SCAN: this is not a patient."
TREATMENT = "This node does not know whether the patient has been treated, and gives no advice on treatment."


def listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def headline(result: Result) -> str:
    if result.amyloid_status:
        return f"Centiloid in the {result.amyloid_status} range"
    if result.cause is Cause.WITHDRAWN:
        return "Report withdrawn"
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
    found = result.centiloid_interval
    return f"95% interval {found.low} to {found.high} CL" if found else None


def bands(result: Result) -> str:
    low, high = result.thresholds.negative_below_cl, result.thresholds.positive_above_cl
    return f"Negative is below {low:g} CL, and positive is above {high:g} CL"


def change(found: Change) -> str:
    return f"{found.centiloids:+.1f} CL since {found.since}"


def noise(found: Change) -> str:
    if found.beyond_noise is not None:
        verdict = "exceeds" if found.beyond_noise else "is within"
        return f"The SUVR changed by {found.suvr_share:+.1%}, which {verdict} test-retest noise ({TEST_RETEST:.1%})."
    why = [f"the two scans differ in {listed(found.differing)}"] if found.differing else []
    why += [f"the headers do not state the {listed(found.unstated)}"] if found.unstated else []
    return f"The change cannot be set against test-retest noise: {', and '.join(why)}."


def dictation(document: Document) -> str | None:
    result = document.result
    if result.centiloid is None or result.tracer is None:
        return None
    words = (
        f"Automated quantification of this {TRACERS[result.tracer].label} PET gives a Centiloid of "
        f"{result.centiloid:.1f} ({interval(result)}), which is in the {result.amyloid_status} range"
    )
    words += ", with focal or one-sided uptake" if result.focal_uptake else ""
    if document.visits:
        words += f", against {document.visits[-2].centiloid:.1f} on {document.visits[-2].day}"
    return f"{words}."


def equation(result: Result) -> str | None:
    if result.centiloid is None or result.tracer is None:
        return None
    used = TRACERS[result.tracer]
    return f"CL = {used.slope} x SUVR - {-used.intercept} ({used.label}, {used.citation})"
