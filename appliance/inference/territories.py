"""Which voxels of MNI_GRID the regional means are taken over."""

from functools import cache

import torch
from torch import Tensor

from appliance import regions
from appliance.inference.geometry import Volume
from appliance.inference.template import MNI_GRID, load_template


@cache
def territories() -> list[tuple[Tensor, Tensor]]:
    """For each tissue of GREY, the flat indices of the voxels where it counts, and their labels.

    The cerebellum's two tissues need no names, so each counts in and around all of it.
    """
    names, left = load_template().territories, MNI_GRID.points[..., 0] < 0
    deep = torch.isin(names, torch.tensor(regions.DEEP_GREY))
    cerebellum = torch.isin(names, torch.tensor(regions.WHOLE_CEREBELLUM.both))
    around = Volume(cerebellum[None].float(), MNI_GRID.affine).blurred(10.0).data[0] > 0.05
    grey, white = (
        around * torch.where(left, each[0], each[1])
        for each in (regions.CEREBELLAR_GREY.both, regions.CEREBELLAR_WHITE)
    )
    maps = torch.stack([names * ~(deep | cerebellum), names * deep, grey, white]).flatten(1)
    return [(voxels := each.nonzero()[:, 0], each[voxels]) for each in maps]


@cache
def brain_voxels() -> Tensor:
    """The flat indices of the template's own brain."""
    return load_template().parcels.flatten().nonzero()[:, 0]


@cache
def named_voxels() -> Tensor:
    """Those of the brain and of the territories together."""
    return torch.cat([brain_voxels(), *(voxels for voxels, _ in territories())]).unique()
