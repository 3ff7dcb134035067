"""Quality control. Each check gives a reason that a technologist can act on, or None.

A limit lies outside what sound scans show, and short of where the fault moves a Centiloid by 10.
"""

from appliance.inference.normalization import Normalized
from appliance.inference.pattern import Pattern
from appliance.inference.qc import alignment, image, uptake
from appliance.scan import Withheld


def check(normalized: Normalized, pattern: Pattern, spread: float) -> None:
    """Raises Withheld with the first reason found. Causes come before the faults that they lead to."""
    reason = (
        alignment.not_a_head(normalized)
        or alignment.out_of_view(normalized)
        or image.too_noisy(normalized)
        or image.uneven_slices(normalized)
        or image.saturated(normalized)
        or alignment.implausible_size(normalized)
        or image.background(normalized)
        or uptake.not_attenuation_corrected(pattern)
        or uptake.not_amyloid(pattern)
        or uptake.cerebellar_lesion(pattern)
        or image.blurred(pattern)
        or alignment.poor_warp(normalized, spread)
    )
    if reason:
        raise Withheld(reason)
