"""The uptake window: which time frames are used, and whether their timing allows a Centiloid."""

import numpy as np

from appliance.scan import Cause, Given, Refused, Timing, TimingBasis
from appliance.scp.series import Frames
from appliance.tracers import Tracer

# Before this, the image shows blood flow more than binding.
EARLIEST_START_MIN = 30
# No late acquisition lasts longer, so a longer series that cannot be timed may hold the perfusion phase.
LONGEST_UNTIMED_MIN = 40
# Outside this range, a start comes from a wrong date or clock and not from a real scan.
PLAUSIBLE_START_MIN = (-10, 360)


def choose_frames(series: Frames, tracer: Tracer, given: Given) -> Timing:
    frames, uptake_min = series.frames, given.uptake_min
    starts = np.array([frame.start_min or 0.0 for frame in frames])
    ends = starts + [frame.duration_min or 0.0 for frame in frames]
    basis: TimingBasis = "amended" if given.amendment and given.amendment.injected else "header"
    injected = series.injected_min if frames[0].start_min is not None else None
    if injected is None or not PLAUSIBLE_START_MIN[0] <= starts[0] - injected <= PLAUSIBLE_START_MIN[1]:
        if uptake_min is None:
            if ends[-1] - starts[0] > LONGEST_UNTIMED_MIN:
                raise Refused(
                    f"The series lasts {ends[-1] - starts[0]:.0f} min and has no usable injection time, so its late "
                    "frames cannot be chosen. Enter the injection time and send it again.",
                    Cause.UPTAKE_TIME,
                )
            return Timing(basis="unknown", frames=tuple(range(1, len(frames) + 1)))
        basis, injected = "caller", starts[0] - uptake_min
    starts, ends = starts - injected, ends - injected

    middles = (starts + ends) / 2
    late = starts.round() >= EARLIEST_START_MIN
    if not late.any():
        raise Refused(
            f"The images start {starts[-1]:.0f} min after injection, too early to show amyloid. "
            "Send the late acquisition, or correct the injection time if it is wrong.",
            Cause.UPTAKE_TIME,
        )
    choices = [late & (low <= middles) & (middles <= high) for low, high in (tracer.window_min, tracer.mid_time_min)]
    chosen = np.flatnonzero(next(choice for choice in (*choices, late) if choice.any()))
    return Timing(
        basis=basis,
        start_min=round(starts[chosen[0]], 1),
        end_min=round(ends[chosen[-1]], 1) if frames[chosen[-1]].duration_min else None,
        frames=tuple(int(index) + 1 for index in chosen),
    )


def limitation(timing: Timing, tracer: Tracer) -> str | None:
    """Why the tracer's Centiloid equation does not apply to this timing, or None if it does."""
    if timing.basis == "assumed":
        return None
    if timing.start_min is None:
        return (
            "The header has no usable uptake time, and a Centiloid holds only for a set time after injection. "
            "Enter the injection time and send the series again, or have it supplied with --uptake-min or `jobs amend`."
        )
    low, high = tracer.mid_time_min
    # With no stated length, the scan must be in range whether it lasted 10 or 20 min.
    ends = [timing.start_min + 10, timing.start_min + 20] if timing.end_min is None else [timing.end_min]
    for end in ends:
        if not low <= (middle := (timing.start_min + end) / 2) <= high:
            return (
                f"The scan's mid-time is {'about ' if timing.end_min is None else ''}{middle:.1f} min after injection. "
                f"The Centiloid equation for {tracer.label} holds only for an uptake time of {low} to {high} min."
            )
    return None
