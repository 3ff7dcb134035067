"""From a series to the `Scan` that inference is given."""

from typing import Any

import numpy as np

from appliance.scan import Cause, Given, NoNumber, Outcome, Refused, Scan, Timing
from appliance.scp.averaging import average
from appliance.scp.series import Series
from appliance.scp.tracer import identify
from appliance.scp.window import choose_frames, limitation

NOTHING_GIVEN = Given()


def read_scan(series: Series, given: Given = NOTHING_GIVEN) -> Scan:
    """A series that can get no number has no image."""
    known: dict[str, Any] = {"amendment": given.amendment}
    try:
        known["source"] = series.source()
        tracer, known["tracer_basis"] = identify(series.mentions(), given)
        known["tracer"] = tracer.name
        series.check_quantitative()
        frames = series.frames(given.amendment.injected if given.amendment else None)
        on_trust = not series.describes_itself and given.uptake_min is None
        timing = Timing(basis="assumed") if on_trust else choose_frames(frames, tracer, given)
        voxels, movement_mm = average(frames.numbered(timing.frames), frames.affine, realign=True)
    except NoNumber as objection:
        return Scan(**objection.verdict, **known)
    reason = limitation(timing, tracer)
    return Scan(
        outcome=Outcome.LIMITED if reason else Outcome.REPORTED,
        reason=reason,
        cause=Cause.UPTAKE_TIME if reason else None,
        timing=timing.model_copy(update={"movement_mm": movement_mm}),
        arrays={"voxels": voxels, "affine": frames.affine},
        **known,
    )


def read_volume(series: Series) -> tuple[np.ndarray, np.ndarray]:
    """The voxels and affine that would be analysed. With no window, all frames are averaged as they lie."""
    frames = series.frames(None)
    try:
        timing = choose_frames(frames, identify(series.mentions(), NOTHING_GIVEN)[0], NOTHING_GIVEN)
    except Refused:
        return average(frames.frames, frames.affine, realign=False)[0], frames.affine
    return average(frames.numbered(timing.frames), frames.affine, realign=True)[0], frames.affine
