"""The heads that are simulated: a person's compartments together with their two warps."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from safetensors.torch import load_file, save_file
from torch import Tensor

from appliance.config import SetupError
from appliance.inference.geometry import Volume, fit_affine, lattice, transform
from appliance.inference.template import ASSETS, FIELD_GRID, INTRACRANIAL, MNI_GRID, load_template, read_volume
from appliance.training.anatomy import CHANNEL, read_compartments, tissues_of
from appliance.training.registration import ANATOMICAL, STANDARD, register


@dataclass(frozen=True)
class Head:
    """All in the label map's own millimetres. A warp holds the head's point for each voxel of FIELD_GRID."""

    compartments: Volume
    anatomical: Tensor
    standard: Tensor

    @cached_property
    def tissues(self) -> Volume:
        return tissues_of(self.compartments)

    @cached_property
    def from_mni(self) -> np.ndarray:
        return fit_affine(FIELD_GRID.points, self.standard, load_template().tissues[INTRACRANIAL].sum(0))

    @cached_property
    def amyloid_prone(self) -> Tensor:
        """From 0 to 1 on the compartments' lattice: how near the usual sites of amyloid are."""
        prone = Volume(load_template().centiloid_cortex[None].float(), MNI_GRID.affine).blurred(16.0)
        points = lattice(self.compartments.data.shape[1:], self.compartments.affine)
        return (2.5 * prone.sample(transform(np.linalg.inv(self.from_mni), points))[0]).clamp(max=1)

    @cached_property
    def arbor_vitae(self) -> Tensor:
        """Label maps count the fine branches of white matter as cerebellar grey. This is about where they are."""
        maps = self.compartments.data
        core = Volume(maps[CHANNEL["cerebellar_white"]][None], self.compartments.affine).blurred(22.0).data[0]
        return maps[CHANNEL["cerebellar_grey"]] * core / core.max()

    def coarsened(self, spacing_mm: float) -> "Head":
        return Head(self.compartments.coarsened(spacing_mm), self.anatomical, self.standard)


def template_head() -> Head:
    return Head(read_volume(ASSETS / "head.nii.gz"), FIELD_GRID.points, FIELD_GRID.points)


def load_head(label_map: Path, cache: Path) -> Head:
    """Read a whole-head label map. Its warps take seconds to find, so they are kept in `cache`."""
    compartments = read_compartments(label_map)
    if not compartments.data[CHANNEL["bone"]].any():
        raise SetupError(f"{label_map} has no skull (label 515). Training needs whole-head label maps.")
    kept = cache / f"{zlib.crc32(label_map.read_bytes()):08x}.safetensors"
    if not kept.exists():
        tissues, template = tissues_of(compartments), load_template().tissues
        cache.mkdir(parents=True, exist_ok=True)
        warps = {
            "anatomical": register(tissues, template, ANATOMICAL),
            "standard": register(tissues, template, STANDARD),
        }
        save_file({name: warp.contiguous() for name, warp in warps.items()}, kept)
    return Head(compartments, **load_file(kept))
