"""The heads that are simulated: a person's compartments together with their warps."""

import zlib
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from appliance.config import SetupError
from appliance.inference.geometry import Volume, fit_affine, lattice
from appliance.inference.template import ASSETS, FIELD_GRID, INTRACRANIAL, MNI_GRID, load_template, read_volume
from appliance.training.anatomy import CHANNEL, compartments_of, read_channels, tissues_of
from appliance.training.registration import register
from appliance.training.unified import standard_warp, t1_of


@dataclass(frozen=True)
class Head:
    """All in the label map's own millimetres. A warp holds the head's point for each voxel of FIELD_GRID."""

    compartments: Volume
    anatomical: Tensor
    standard: Tensor
    standard_if_mirrored: Tensor
    """To the mirror image of SPM's priors, which are not symmetric."""
    channels: Volume | None = None
    """The compartment of each of the label map's own voxels."""

    @cached_property
    def tissues(self) -> Volume:
        return tissues_of(self.compartments)

    @cached_property
    def from_mni(self) -> np.ndarray:
        return _nearest_affine((self.standard + self.standard_if_mirrored) / 2)

    @cached_property
    def amyloid_prone(self) -> Tensor:
        """From 0 to 1 on the compartments' lattice: how near the usual sites of amyloid are."""
        prone = Volume(load_template().centiloid_cortex[None].float(), MNI_GRID.affine).blurred(16.0)
        return (2.5 * prone.to(self.anatomical.device).sample(self.mni_points)[0]).clamp(max=1)

    @cached_property
    def side(self) -> Tensor:
        """On the compartments' lattice: -1 in the left hemisphere, and 1 in the right."""
        return (self.mni_points[..., 0] / 4).clamp(-1, 1)

    @property
    def mni_points(self) -> Tensor:
        """The compartments' lattice after the affine alone."""
        return lattice(self.compartments.data.shape[1:], np.linalg.inv(self.from_mni) @ self.compartments.affine)

    @cached_property
    def arbor_vitae(self) -> Tensor:
        """Label maps count the fine branches of white matter as cerebellar grey. This is about where they are."""
        maps = self.compartments.data
        core = Volume(maps[CHANNEL["cerebellar_white"]][None], self.compartments.affine).blurred(22.0).data[0]
        return maps[CHANNEL["cerebellar_grey"]] * core / core.max()

    @cached_property
    def white_relief(self) -> Tensor:
        """Two maps of where white matter is uneven: its rim, which has less myelin, and its dense central tracts."""
        maps, mni = self.compartments.data, self.mni_points
        white = maps[CHANNEL["white"]]
        depth = Volume(maps[[CHANNEL["cortex"]]], self.compartments.affine).blurred(10.0).data[0]
        from_capsule = torch.stack([mni[..., 0].abs() - 16, mni[..., 1] + 18, mni[..., 2] + 2], dim=-1).norm(dim=-1)
        central = (white + maps[CHANNEL["brainstem"]] + maps[CHANNEL["thalamus"]]) * (-((from_capsule / 18) ** 2)).exp()
        return torch.stack([white * (2.5 * depth).clamp(max=1), central])

    @cached_property
    def scalp(self) -> Tensor:
        """Label maps do not tell the scalp, which is often the hotter, from the muscles of the face and neck."""
        maps = self.compartments.data
        return (maps[CHANNEL["muscle"]] + maps[CHANNEL["skin"]]) * ((self.mni_points[..., 2] + 30) / 40).clamp(0, 1)

    def to(self, device: torch.device) -> Head:
        return Head(*(part.to(device) for each in fields(self) if (part := getattr(self, each.name)) is not None))

    def coarsened(self, spacing_mm: float) -> Head:
        return replace(self, compartments=self.compartments.coarsened(spacing_mm))


def _nearest_affine(warp: Tensor) -> np.ndarray:
    return fit_affine(FIELD_GRID.points, warp, load_template().tissues[INTRACRANIAL].sum(0))


def template_head() -> Head:
    points = FIELD_GRID.points
    return Head(read_volume(ASSETS / "head.nii.gz"), points, points, points)


def load_head(label_map: Path, priors: Volume, cache: Path) -> Head:
    """Read a whole-head label map. Its warps take seconds to find, so they are kept in `cache`."""
    compartments = compartments_of(channels := read_channels(label_map))
    if not compartments.data[CHANNEL["bone"]].any():
        raise SetupError(f"{label_map} has no skull (label 515). Training needs whole-head label maps.")
    kept = cache / f"{zlib.crc32(label_map.read_bytes(), zlib.crc32(priors.data.numpy().data)):08x}.safetensors"
    if not kept.exists():
        anatomical = register(tissues_of(compartments), load_template().tissues)
        t1, rough = t1_of(compartments), _nearest_affine(anatomical)
        mirrored = Volume(priors.data, np.diag([-1, 1, 1, 1]) @ priors.affine)
        warps = {
            "anatomical": anatomical,
            "standard": standard_warp(t1, priors, rough),
            "standard_if_mirrored": standard_warp(t1, mirrored, rough),
        }
        cache.mkdir(parents=True, exist_ok=True)
        save_file({name: warp.contiguous() for name, warp in warps.items()}, kept)
    return Head(compartments, **load_file(kept), channels=channels)
