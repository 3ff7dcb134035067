"""Checks that the uptake is that of an amyloid tracer, in a cerebellum that can be the reference."""

from functools import cache

import torch
from torch import Tensor

from appliance.inference.geometry import Volume
from appliance.inference.pattern import Pattern
from appliance.inference.template import FIELD_GRID, Tissue, load_template, on_field_grid

LEAST_DEPTH_TREND = -0.5
LEAST_WHITE_CONTRAST = 1.3
LEAST_OF_OTHER_SIDE, LEAST_OF_MEDIAN = 0.68, 0.52


def not_attenuation_corrected(pattern: Pattern) -> str | None:
    if pattern.depth_trend >= LEAST_DEPTH_TREND:
        return None
    return (
        "The image does not look corrected for attenuation: white matter is much darker in the middle of the head "
        "than at its edge. Send the corrected reconstruction."
    )


def not_amyloid(pattern: Pattern) -> str | None:
    """All five tracers stay in white matter, whatever the amyloid load. FDG, tau tracers and early frames do not."""
    if pattern.white_contrast >= LEAST_WHITE_CONTRAST:
        return None
    return (
        "The image does not look like a late, corrected amyloid scan: the brainstem and cerebellar white matter are "
        "hardly brighter than the cerebellar cortex. Check the tracer, the uptake time and the attenuation correction."
    )


def cerebellar_lesion(pattern: Pattern) -> str | None:
    of_other_side, of_median = darkest(pattern)
    if of_other_side >= LEAST_OF_OTHER_SIDE and of_median >= LEAST_OF_MEDIAN:
        return None
    return (
        "Part of the cerebellum takes up much less tracer than the rest, as an infarct or a cyst does, so it cannot "
        "be the reference. Read the scan visually, and check the CT or MRI."
    )


def darkest(pattern: Pattern) -> tuple[float, float]:
    """The darkest hundredth of the cerebellum's core: against the other side, and against the whole."""
    seen, standard = Volume(torch.stack([pattern.seen, pattern.standard]), FIELD_GRID.affine).blurred(6.0).data
    whole, core = _cerebellum()
    return float((seen / seen.flip(0))[core].quantile(0.01)), float(
        standard[core].quantile(0.01) / standard[whole].median()
    )


@cache
def _cerebellum() -> tuple[Tensor, Tensor]:
    """The reference mask, and the part of it that atrophy does not reach."""
    template = load_template()
    whole = on_field_grid(template.whole_cerebellum) > 0.5
    tissue = template.tissues[[Tissue.CEREBELLAR_GREY, Tissue.CEREBELLAR_WHITE]].sum(0, keepdim=True)
    return whole, whole & (Volume(tissue, FIELD_GRID.affine).blurred(10.0).data[0] > 0.85)
