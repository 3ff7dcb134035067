"""Checks that a whole brain was found, and matched to the template."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from appliance.inference.geometry import Volume, jacobian_determinant
from appliance.inference.normalization import Normalized
from appliance.inference.template import BRAIN, FIELD_GRID, INTRACRANIAL, MNI_GRID, load_template
from appliance.regions import COMPOSITES

MOST_MISFIT_MM = 3.3
# Of a region with a margin around it, since a warp pulls a brain that is cut back into view.
# No scanner cuts close to the sides of the head, so the margin can be wider there. It is in x, y and z.
MOST_MISSING = 0.015
# Between these heights the ends of the field of view are far away, so hardly anything may be missing.
WAIST_MM, MOST_MISSING_AT_WAIST = (-5, 40), 0.003
CEREBELLUM_MARGIN_MM, CORTEX_MARGIN_MM = (4, 4, 4), (12, 9, 4)
SKULL_ML = (800, 2500)
MOST_ELONGATION = 1.45
LEAST_OVERLAP = 0.92
MOST_SPREAD = 0.02
FAILED = (
    "The alignment to the brain template failed: {}. Check that the series shows one whole, still head, "
    "and that the patient's orientation was entered correctly."
)


def not_a_head(normalized: Normalized) -> str | None:
    if normalized.pose.misfit_mm <= MOST_MISFIT_MM:
        return None
    return FAILED.format("the image does not have the shape of a brain")


def out_of_view(normalized: Normalized) -> str | None:
    empty = normalized.standard.image == 0
    for name, mask, limit in _needed():
        if (empty & mask).count_nonzero() > limit * mask.count_nonzero():
            return (
                f"Part of the {name} is outside the field of view, or empty. "
                "The scan must cover the whole brain, down to the lower edge of the cerebellum."
            )
    return None


@cache
def _needed() -> list[tuple[str, Tensor, float]]:
    template, height = load_template(), MNI_GRID.points[..., 2]
    composite = _grown(torch.isin(template.parcels, torch.tensor(COMPOSITES[0].both)), CORTEX_MARGIN_MM)
    return [
        ("cerebellum", _grown(template.whole_cerebellum, CEREBELLUM_MARGIN_MM), MOST_MISSING),
        ("cortex", _grown(template.centiloid_cortex, CORTEX_MARGIN_MM), MOST_MISSING),
        ("cortex", composite, MOST_MISSING),
        ("cortex", composite & (height >= WAIST_MM[0]) & (height <= WAIST_MM[1]), MOST_MISSING_AT_WAIST),
    ]


def _grown(mask: Tensor, margin_mm: tuple[int, ...]) -> Tensor:
    # Beyond a flat edge, a mask smoothed by this much is at 0.12 at the margin.
    return Volume(mask[None].float(), MNI_GRID.affine).blurred(2 * np.array(margin_mm)).data[0] > 0.12


def implausible_size(normalized: Normalized) -> str | None:
    scales = np.linalg.svd(normalized.pose.to_scanner[:3, :3], compute_uv=False)
    skull_ml = float(load_template().tissues[INTRACRANIAL].sum()) * FIELD_GRID.voxel_ml * scales.prod()
    if SKULL_ML[0] <= skull_ml <= SKULL_ML[1] and scales[0] / scales[-1] <= MOST_ELONGATION:
        return None
    return (
        f"The head's size or shape is implausible: {skull_ml:.0f} mL inside the skull, and stretched "
        f"{scales[0] / scales[-1]:.2f} times along one axis. Check the voxel size in the header."
    )


def poor_warp(normalized: Normalized, spread: float) -> str | None:
    brain = load_template().tissues[BRAIN].sum(0) > 0.5
    for warp in (normalized.standard, normalized.anatomical):
        if (jacobian_determinant(warp.coarse_points, FIELD_GRID.spacing_mm)[brain] <= 0).any():
            return FAILED.format("the warp folds")
    if not overlap(normalized) >= LEAST_OVERLAP:
        return FAILED.format("the brain does not match the template's outline")
    return None if spread <= MOST_SPREAD else FAILED.format("two estimates of it disagree")


def overlap(normalized: Normalized) -> float:
    """Dice, of the warped brain and the template's."""
    tissues, brain = normalized.tissues, load_template().tissues[BRAIN].sum(0) > 0.5
    found = Volume(tissues.data[BRAIN].sum(0, keepdim=True), tissues.affine)
    warped = found.sample(normalized.anatomical.coarse_points)[0] > 0.5
    return float(2 * (warped & brain).sum() / (warped.sum() + brain.sum()))
