"""The scan as a report shows it. Values are over the whole cerebellum, and every lattice is RAS.

| Array | Holds |
|---|---|
| `standard`, `affine` | The scan after the standard warp, on MNI_GRID |
| `comparison` | Its axial slices at COMPARED_MM, which is all that a later scan's report needs |
| `upright`, `upright_to_scanner` | The scan turned into the AC-PC plane but not deformed, on the same lattice |
| `upright_masks` | On that: 1 for the standard cortex, and 2 for the whole cerebellum |
| `upright_parcels` | On that: the template's FreeSurfer labels |
| `surfaces` | `[side, view, j, k]`: the left and right cortex, seen laterally and medially; NaN off the cortex |
| `surface_depths` | How far along the line of sight each of those lies, in mm; NaN off the brain |
| `scan_affine`, `scan_shape` | The lattice of the source |
"""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from appliance.inference.geometry import Volume, transform, translation
from appliance.inference.measurement import mean_in
from appliance.inference.normalization import Normalized, Warp
from appliance.inference.template import BRAIN_CENTRE_MM, FIELD_GRID, MNI_GRID, load_template

COMPARED_MM = (-8, 6, 18, 30, 42)
INVERSION_STEPS = 5
SURFACE_VOXELS = 3


def standard_view(normalized: Normalized) -> dict[str, np.ndarray]:
    standard = (normalized.standard.image / _level(normalized)).numpy()
    planes = [round((z - MNI_GRID.affine[2, 3]) / MNI_GRID.spacing_mm) for z in COMPARED_MM]
    return {"affine": MNI_GRID.affine, "standard": standard, "comparison": standard[..., planes]}


def report_views(normalized: Normalized) -> dict[str, np.ndarray]:
    template, scan, level = load_template(), normalized.standard.scan, _level(normalized)
    upright = _nearest_rigid(normalized.pose.to_scanner)
    masks = (template.centiloid_cortex + 2 * template.whole_cerebellum).byte()
    voxels, depths = _sight_lines()
    surfaces = normalized.anatomical.image.flatten()[voxels.clamp(min=0)].where(voxels >= 0, torch.nan).nanmean(0)
    return {
        "upright": (scan.sample(transform(upright, MNI_GRID.points))[0] / level).numpy(),
        "upright_to_scanner": upright @ MNI_GRID.affine,
        "upright_masks": _carried(masks, normalized.standard, upright),
        "upright_parcels": _carried(template.parcels.short(), normalized.anatomical, upright),
        "surfaces": (surfaces / level).numpy(),
        "surface_depths": depths.numpy().copy(),
    }


def _level(normalized: Normalized) -> float:
    return mean_in(normalized.standard, load_template().whole_cerebellum)


def _nearest_rigid(affine: np.ndarray) -> np.ndarray:
    """The affine without its stretch. The two agree at the brain's centre."""
    left, _, right = np.linalg.svd(affine[:3, :3])
    turn, centre = np.eye(4), np.array(BRAIN_CENTRE_MM)
    turn[:3, :3] = left @ right
    return translation(affine[:3, :3] @ centre + affine[:3, 3]) @ turn @ translation(-centre)


def _carried(labels: Tensor, warp: Warp, upright: np.ndarray) -> np.ndarray:
    """Labels on MNI_GRID, taken back through the warp onto the upright scan."""
    field = Volume(warp.field, FIELD_GRID.affine)
    mni = posed = transform(np.linalg.inv(warp.to_scanner) @ upright, FIELD_GRID.points)
    for _ in range(INVERSION_STEPS):
        mni = torch.lerp(mni, posed - field.sample(mni, "border").movedim(0, -1), 0.75)
    coarse = transform(np.linalg.inv(MNI_GRID.affine), mni).movedim(-1, 0)
    fine = Volume(coarse, FIELD_GRID.affine).regridded(MNI_GRID).round_()
    i, j, k = (index.clamp_(0, size - 1).int() for index, size in zip(fine, MNI_GRID.shape, strict=True))
    return labels[i, j, k].numpy()


@cache
def _sight_lines() -> tuple[Tensor, Tensor]:
    """The flat indices `[step, side, view, j, k]` of the first cortical voxels along x, or -1; and their depths."""
    parcels, x = load_template().parcels, MNI_GRID.points[..., 0]
    flat = torch.arange(parcels.numel()).view(parcels.shape)
    cerebrum = (parcels > 0) & ~torch.isin(parcels, torch.tensor([7, 8, 16, 46, 47]))
    voxels, depths = [], []
    for sign in (-1, 1):
        for order in (-sign, sign):
            brain, labels, indices = (
                each.flip(0) if order < 0 else each for each in (cerebrum & (sign * x > 0), parcels, flat)
            )
            first = brain.byte().argmax(0)
            steps = (first + torch.arange(SURFACE_VOXELS)[:, None, None]).clamp(max=len(brain) - 1)
            cortex = brain.gather(0, steps) & (labels.gather(0, steps) > 1000)
            voxels.append(indices.gather(0, steps).where(cortex & cortex[0], -1))
            depths.append((first * MNI_GRID.spacing_mm).where(brain.any(0), torch.nan))
    return torch.stack(voxels, 1).unflatten(1, (2, 2)), torch.stack(depths).unflatten(0, (2, 2))
