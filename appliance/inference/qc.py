"""Quality control. Each check gives a reason that a technologist can act on, or None."""

import numpy as np
import torch

from appliance.inference.geometry import Volume, jacobian_determinant, transform
from appliance.inference.measurement import mean_in, voxels_of
from appliance.inference.normalization import Normalized
from appliance.inference.template import BRAIN, FIELD_GRID, INTRACRANIAL, load_template
from appliance.regions import CEREBELLAR_GREY, COMPOSITES
from appliance.scan import Withheld

SKULL_ML = (800, 2500)
MOST_ELONGATION = 1.45
MOST_MISFIT_MM = 5.0
LEAST_OVERLAP = 0.85
MOST_MISSING = 0.03
LARGEST_STEP = 1.35
LEAST_WHITE_CONTRAST = 1.1
CEREBELLAR_WHITE_AND_BRAINSTEM = (7, 46, 16)
ALIGNMENT_FAILED = (
    "The alignment to the brain template failed: {}. Check that the series shows one whole, still head, "
    "and that the patient's orientation was entered correctly."
)


def check(image: Volume, normalized: Normalized) -> None:
    """Raises Withheld with the first reason found. Causes come before the faults that they lead to."""
    reason = (
        _not_a_head(normalized)
        or _out_of_view(normalized)
        or _uneven_slices(image, normalized)
        or _implausible_size(normalized)
        or _poor_warp(normalized)
        or _not_amyloid(normalized)
    )
    if reason:
        raise Withheld(reason)


def _not_a_head(normalized: Normalized) -> str | None:
    if normalized.pose.misfit_mm <= MOST_MISFIT_MM:
        return None
    return ALIGNMENT_FAILED.format("the image does not have the shape of a brain")


def _out_of_view(normalized: Normalized) -> str | None:
    template, cortex = load_template(), COMPOSITES[0]
    for name, warped, voxels in (
        ("cerebellum", normalized.standard, template.whole_cerebellum),
        ("cortex", normalized.standard, template.centiloid_cortex),
        ("cortex", normalized.anatomical, voxels_of(cortex.left + cortex.right)),
    ):
        missing = float((warped.image.flatten()[voxels.flatten()] == 0).float().mean())
        if missing > MOST_MISSING:
            return (
                f"About {missing:.0%} of the {name} is outside the field of view, or empty. "
                "The scan must cover the whole brain, down to the lower edge of the cerebellum."
            )
    return None


def _uneven_slices(image: Volume, normalized: Normalized) -> str | None:
    """An empty or wrongly scaled slice shows as a jump in the activity from one plane to the next."""
    in_brain = normalized.standard.points[load_template().tissues[BRAIN].sum(0) > 0.5]
    indices = transform(np.linalg.inv(image.affine), in_brain)
    low, high = indices.quantile(torch.tensor([0.003, 0.997]), dim=0).round().int().clamp(min=0).tolist()
    box = image.data[0, low[0] : high[0] + 1, low[1] : high[1] + 1, low[2] : high[2] + 1].clamp(min=0)
    for others in ((1, 2), (0, 2), (0, 1)):
        planes = box.sum(others) + 1e-9
        if float(planes.log().diff().abs().max()) > np.log(LARGEST_STEP):
            return (
                "The activity jumps between neighbouring slices of the brain, so some are empty or wrongly scaled. "
                "Reconstruct the series again."
            )
    return None


def _implausible_size(normalized: Normalized) -> str | None:
    scales = np.linalg.svd(normalized.pose.to_scanner[:3, :3], compute_uv=False)
    skull_ml = float(load_template().tissues[INTRACRANIAL].sum()) * FIELD_GRID.voxel_ml * scales.prod()
    if SKULL_ML[0] <= skull_ml <= SKULL_ML[1] and scales[0] / scales[-1] <= MOST_ELONGATION:
        return None
    return (
        f"The head's size or shape is implausible: {skull_ml:.0f} mL inside the skull, and stretched "
        f"{scales[0] / scales[-1]:.2f} times along one axis. Check the voxel size in the header."
    )


def _poor_warp(normalized: Normalized) -> str | None:
    template = load_template().tissues
    brain = template[BRAIN].sum(0) > 0.5
    for warped in (normalized.standard, normalized.anatomical):
        if (jacobian_determinant(warped.points, FIELD_GRID.spacing_mm)[brain] <= 0).float().mean() > 0.001:
            return ALIGNMENT_FAILED.format("the warp folds")
    found = normalized.anatomical.tissues[BRAIN].sum(0) > 0.5
    if 2 * (found & brain).sum() / (found.sum() + brain.sum()) < LEAST_OVERLAP:
        return ALIGNMENT_FAILED.format("the brain does not match the template's outline")
    return None


def _not_amyloid(normalized: Normalized) -> str | None:
    """All five tracers stay in white matter, whatever the amyloid load. FDG and early frames favour grey."""
    white, grey = (
        mean_in(normalized.anatomical, voxels_of(labels))
        for labels in (CEREBELLAR_WHITE_AND_BRAINSTEM, CEREBELLAR_GREY.left + CEREBELLAR_GREY.right)
    )
    if grey > 0 and white / grey >= LEAST_WHITE_CONTRAST:
        return None
    return (
        "The image does not look like a late, corrected amyloid scan: the brainstem and cerebellar white matter "
        "are no brighter than the cerebellar cortex. Check the tracer, the uptake time and the attenuation correction."
    )
