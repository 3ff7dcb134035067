"""Focal or one-sided uptake, which a mean over the whole cortex can hide."""

from functools import cache

import torch
from torch import Tensor

from appliance.inference.pattern import Pattern
from appliance.inference.template import load_template, on_field_grid
from appliance.regions import REGIONS
from appliance.result import Focus

SEARCHED = ("frontal", "cingulate_precuneus", "lateral_parietal", "lateral_temporal", "occipital")
# In SUVR over cerebellar grey: above the cortex's median, and above the other side.
LEAST_EXCESS, LEAST_ASYMMETRY = 0.2, 0.18


def excesses(pattern: Pattern) -> Tensor:
    """``[region, side]``: what the scan has beyond the expected, less the median of that over the cortex."""
    weights = _weights() * pattern.in_view.flatten()
    excess = (weights * (pattern.seen - pattern.expected).flatten()).sum(-1) / weights.sum(-1)
    return excess - excess.flatten().quantile(0.5)


def focal_uptake(pattern: Pattern) -> tuple[Focus, ...]:
    """A side that only stands out because the other has an infarct is not above the median, and is no focus."""
    excess = excesses(pattern)
    one_sided = (excess - excess.flip(1) > LEAST_ASYMMETRY) & (excess > LEAST_ASYMMETRY / 3)
    found = ((excess > LEAST_EXCESS) | one_sided).nonzero().tolist()
    return tuple(Focus(region=SEARCHED[region], side="right" if side else "left") for region, side in found)


@cache
def _weights() -> Tensor:
    parcels, regions = load_template().parcels, [REGIONS[name] for name in SEARCHED]
    masks = [torch.isin(parcels, torch.tensor(labels)) for region in regions for labels in (region.left, region.right)]
    return on_field_grid(torch.stack(masks)).view(len(regions), 2, -1)
