"""SUVRs: means over the template's masks, of the scan in MNI space."""

from functools import cache

import torch
from torch import Tensor

from appliance.inference.normalization import Warped
from appliance.inference.template import load_template
from appliance.regions import CEREBELLAR_GREY, COMPOSITES
from appliance.result import RegionalSuvr


@cache
def voxels_of(labels: tuple[int, ...]) -> Tensor:
    """The flat indices on MNI_GRID of these FreeSurfer labels."""
    parcels = load_template().parcels.flatten()
    wanted = torch.zeros(int(parcels.max()) + 1, dtype=torch.bool)
    wanted[list(labels)] = True
    return wanted[parcels].nonzero()[:, 0]


def mean_in(warped: Warped, voxels: Tensor) -> float:
    """Over the part of a mask, or of a list of flat indices, that is in view."""
    voxels = voxels.flatten()
    return float(warped.image.flatten()[voxels].double().sum() / warped.in_view.flatten()[voxels].sum())


def centiloid_suvr(standard: Warped) -> float:
    template = load_template()
    return mean_in(standard, template.centiloid_cortex) / mean_in(standard, template.whole_cerebellum)


def regional_suvrs(anatomical: Warped) -> tuple[RegionalSuvr, ...]:
    reference = mean_in(anatomical, voxels_of(CEREBELLAR_GREY.left + CEREBELLAR_GREY.right))

    def suvr(labels: tuple[int, ...]) -> float:
        return round(mean_in(anatomical, voxels_of(labels)) / reference, 3)

    return tuple(
        RegionalSuvr(
            region=region.name,
            reference=CEREBELLAR_GREY.name,
            left=suvr(region.left),
            right=suvr(region.right),
            both=suvr(region.left + region.right),
        )
        for region in COMPOSITES
    )
