"""Quality control. Each check gives a reason that a technologist can act on, or None.

A limit lies outside what sound scans show, and short of where the fault moves a Centiloid by 10.
"""

from collections.abc import Iterator

from appliance.inference.normalization import Normalized
from appliance.inference.pattern import Pattern
from appliance.inference.qc import alignment, image, uptake
from appliance.scan import Cause, Withheld


def check(normalized: Normalized, pattern: Pattern, spread: float, cl_per_share: float) -> None:
    """Raises Withheld with the first reason found. Causes come before the faults that they lead to.

    `cl_per_share` turns a relative error of the SUVR into Centiloids.
    """
    for cause, reason in _verdicts(normalized, pattern, spread, cl_per_share):
        if reason:
            raise Withheld(reason, cause)


def _verdicts(
    normalized: Normalized, pattern: Pattern, spread: float, cl_per_share: float
) -> Iterator[tuple[Cause, str | None]]:
    yield Cause.ALIGNMENT, alignment.not_a_head(normalized)
    yield Cause.FIELD_OF_VIEW, alignment.out_of_view(normalized)
    yield Cause.FEW_COUNTS, image.too_noisy(normalized, cl_per_share)
    yield Cause.SLICE_SCALING, image.uneven_slices(normalized)
    yield Cause.SATURATION, image.saturated(normalized)
    yield Cause.HEAD_SIZE, alignment.implausible_size(normalized)
    yield Cause.BACKGROUND, image.background(normalized)
    yield Cause.UNCORRECTED, uptake.not_attenuation_corrected(pattern)
    yield Cause.UNLIKE_AMYLOID, uptake.not_amyloid(pattern)
    yield Cause.CEREBELLUM, uptake.cerebellar_lesion(pattern)
    yield Cause.MOTION, image.blurred(pattern)
    yield Cause.ALIGNMENT, alignment.poor_warp(normalized, spread)
