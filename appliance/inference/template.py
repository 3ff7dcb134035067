"""MNI space: its grids, its tissue maps and its region masks."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from pathlib import Path

import nibabel as nib
import numpy as np
import torch
from torch import Tensor

from appliance.inference.geometry import Grid, Volume

ASSETS = Path(__file__).with_name("assets")
BRAIN_CENTRE_MM = (0.0, -18.0, 8.0)
IMAGE_GRID = Grid((96, 112, 96), 2.0, BRAIN_CENTRE_MM)
FIELD_GRID = IMAGE_GRID.halved
# The lattice of the standard Centiloid masks, on which all regions are measured.
MNI_GRID = Grid((91, 109, 91), 2.0, (0.0, -18.0, 18.0))


class Tissue(IntEnum):
    """The channels of a tissue map. The brain's come first."""

    CORTEX = 0
    WHITE = 1
    DEEP_GREY = 2
    CEREBELLAR_GREY = 3
    CEREBELLAR_WHITE = 4
    BRAINSTEM = 5
    VENTRICLE = 6
    CSF = 7
    SKULL = 8
    SOFT_TISSUE = 9
    AIR = 10


BRAIN = slice(Tissue.VENTRICLE)
INTRACRANIAL = slice(Tissue.SKULL)
# What regions are made of.
GREY = [Tissue.CORTEX, Tissue.DEEP_GREY, Tissue.CEREBELLAR_GREY, Tissue.CEREBELLAR_WHITE]


@dataclass(frozen=True)
class Template:
    tissues: Tensor
    """Fractions on FIELD_GRID, a channel for each Tissue."""
    parcels: Tensor
    """FreeSurfer labels on MNI_GRID."""
    territories: Tensor
    """On MNI_GRID, the nearest label of grey matter or of cerebellar white, as far as a person's own may lie."""
    centiloid_cortex: Tensor
    """The standard cortical mask on MNI_GRID."""
    whole_cerebellum: Tensor
    """The standard reference mask on MNI_GRID."""


def read_volume(path: Path) -> Volume:
    """Read a 3-D or 4-D NIfTI file, with its axes turned to RAS."""
    image = nib.as_closest_canonical(nib.Nifti1Image.from_filename(path))
    data = image.get_fdata(dtype=np.float32).reshape(*image.shape[:3], -1)
    return Volume(torch.from_numpy(np.ascontiguousarray(np.moveaxis(data, -1, 0))), image.affine)


def on_field_grid(masks: Tensor) -> Tensor:
    """Masks on MNI_GRID, with or without a leading axis, as shares on FIELD_GRID."""
    return Volume(masks.reshape(-1, *MNI_GRID.shape).float(), MNI_GRID.affine).regridded(FIELD_GRID).squeeze(0)


@cache
def load_template() -> Template:
    return Template(
        tissues=read_volume(ASSETS / "tissues.nii.gz").data,
        parcels=read_volume(ASSETS / "parcels.nii.gz").data[0].long(),
        territories=read_volume(ASSETS / "territories.nii.gz").data[0].long(),
        centiloid_cortex=read_volume(ASSETS / "voi_ctx_2mm.nii.gz").data[0] > 0,
        whole_cerebellum=read_volume(ASSETS / "voi_WhlCbl_2mm.nii.gz").data[0] > 0,
    )
