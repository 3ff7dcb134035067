"""From a series to the `Scan` that inference is given."""

from typing import Any

import numpy as np

from appliance.scan import NoNumber, Outcome, Refused, Scan, Timing
from appliance.scp.series import Series
from appliance.scp.tracer import identify
from appliance.scp.window import average, choose_frames, limitation
from appliance.tracers import Tracer


def read_scan(series: Series, stated: Tracer | None = None, uptake_min: float | None = None) -> Scan:
    """The caller's tracer and uptake time only fill blanks. A series that can get no number has no image."""
    known: dict[str, Any] = {}
    try:
        known["source"] = series.source()
        tracer = identify(series.mentions(), stated)
        known["tracer"] = tracer.name
        series.check_quantitative()
        frames = series.frames()
        on_trust = not series.describes_itself and uptake_min is None
        timing = Timing(basis="assumed") if on_trust else choose_frames(frames, tracer, uptake_min)
        voxels = average([frames.frames[number - 1] for number in timing.frames])
    except NoNumber as objection:
        return Scan(outcome=objection.outcome, reason=str(objection), **known)
    reason = limitation(timing, tracer)
    return Scan(
        outcome=Outcome.LIMITED if reason else Outcome.REPORTED,
        reason=reason,
        timing=timing,
        arrays={"voxels": voxels, "affine": frames.affine},
        **known,
    )


def read_volume(series: Series) -> tuple[np.ndarray, np.ndarray]:
    """The voxels and affine that would be analysed. With no window to choose by, all frames are averaged."""
    frames = series.frames()
    try:
        timing = choose_frames(frames, identify(series.mentions(), None), None)
    except Refused:
        return average(frames.frames), frames.affine
    return average([frames.frames[number - 1] for number in timing.frames]), frames.affine
