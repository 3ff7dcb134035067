"""FreeSurfer-style label maps as fractions of the compartments that take up tracer differently."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from appliance.inference.geometry import Volume, translation
from appliance.inference.template import Tissue, read_volume

NECK_VOXELS = 20


class Compartment(NamedTuple):
    tissue: Tissue
    labels: tuple[int, ...]


COMPARTMENTS = {
    "cortex": Compartment(Tissue.CORTEX, (3, 42, *range(1000, 1036), *range(2000, 2036))),
    "hippocampus": Compartment(Tissue.CORTEX, (17, 18, 53, 54)),
    "white": Compartment(Tissue.WHITE, (2, 41, 30, 62, 85, 251, 252, 253, 254, 255)),
    "white_lesion": Compartment(Tissue.WHITE, (25, 57, 77, 80)),
    "striatum": Compartment(Tissue.DEEP_GREY, (11, 12, 26, 50, 51, 58)),
    "thalamus": Compartment(Tissue.DEEP_GREY, (10, 49)),
    "pallidum": Compartment(Tissue.DEEP_GREY, (13, 52)),
    "cerebellar_grey": Compartment(Tissue.CEREBELLAR_GREY, (8, 47)),
    "cerebellar_white": Compartment(Tissue.CEREBELLAR_WHITE, (7, 46)),
    "brainstem": Compartment(Tissue.BRAINSTEM, (16, 28, 60)),
    "ventricle": Compartment(Tissue.VENTRICLE, (4, 5, 14, 15, 31, 43, 44, 63, 72, 136, 137, 163, 164)),
    "csf": Compartment(Tissue.CSF, (24,)),
    "bone": Compartment(Tissue.SKULL, (515,)),
    "marrow": Compartment(Tissue.SKULL, (516,)),
    "blood": Compartment(Tissue.SOFT_TISSUE, (502, 514)),
    "muscle": Compartment(Tissue.SOFT_TISSUE, (507, 508, 530)),
    "mucosa": Compartment(Tissue.SOFT_TISSUE, (509,)),
    "skin": Compartment(Tissue.SOFT_TISSUE, (511,)),
    "eye": Compartment(Tissue.SOFT_TISSUE, (506,)),
    "spinal_cord": Compartment(Tissue.SOFT_TISSUE, (512,)),
}
CHANNEL = {name: index for index, name in enumerate(COMPARTMENTS)}
IN_BRAIN = torch.tensor([compartment.tissue < Tissue.VENTRICLE for compartment in COMPARTMENTS.values()])


def channels_of(labels: Tensor) -> Tensor:
    """The compartment of each label. Air and unknown labels get one past the last."""
    table = torch.full((int(labels.max()) + 3000,), len(COMPARTMENTS), dtype=torch.uint8)
    for index, compartment in enumerate(COMPARTMENTS.values()):
        table[list(compartment.labels)] = index
    return table[labels.long()]


def read_channels(path: Path) -> Volume:
    """Read a label map as the compartment of each voxel."""
    labels = read_volume(path)
    return Volume(channels_of(labels.data), labels.affine)


def compartments_of(channels: Volume) -> Volume:
    """Fractions at about 2 mm, with the lowest slice drawn out into a neck."""
    factors = channels.blocks_for(2.0)
    shape = [size // factor for size, factor in zip(channels.data.shape[1:], factors, strict=True)]
    counts, one = torch.zeros(len(COMPARTMENTS) + 1, *shape), torch.ones(1, *shape)
    for start in np.ndindex(factors):
        voxels = channels.data[:, *map(slice, start, np.multiply(shape, factors), factors, strict=True)]
        counts.scatter_add_(0, voxels.long(), one)
    fractions = counts[:-1] / math.prod(factors)
    # The very lowest slices of a label map are often cut obliquely, and so part empty.
    neck = fractions[..., 3:4] * ~IN_BRAIN.view(-1, 1, 1, 1)
    fractions[..., :3] += neck * (1 - fractions[..., :3].sum(0))
    fractions = torch.cat([neck.expand(-1, -1, -1, NECK_VOXELS), fractions], dim=-1)
    padded = functional.pad(fractions, (0, 2, 2, 2, 2, 2))
    return Volume(padded, channels.affine_of_blocks(factors) @ translation([-2, -2, -NECK_VOXELS]))


def tissues_of(compartments: Volume) -> Volume:
    """Merge compartments into the tissues that the networks tell apart, at about 4 mm."""
    coarse = compartments.coarsened(4.0)
    index = torch.tensor([compartment.tissue for compartment in COMPARTMENTS.values()])
    tissues = coarse.data.new_zeros(len(Tissue), *coarse.data.shape[1:]).index_add_(0, index, coarse.data)
    tissues[Tissue.AIR] = (1 - tissues.sum(0)).clamp(min=0)
    return Volume(tissues, coarse.affine)
