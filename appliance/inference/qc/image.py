"""Checks of the voxels themselves: their scale, their noise and their sharpness."""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from appliance.inference.geometry import Volume, transform
from appliance.inference.measurement import mean_in
from appliance.inference.normalization import Normalized
from appliance.inference.pattern import Pattern
from appliance.inference.template import BRAIN, FIELD_GRID, MNI_GRID, Tissue, load_template
from appliance.inference.territories import brain_voxels

# Beyond the median of this many neighbouring steps. Anatomy can rise steeply for two or three planes, but not for one.
LARGEST_STEPS = {3: 0.05, 5: 0.09}
# In a sharp scan the fissure between the hemispheres is one dark plane. This near it, a step counts by this much.
FISSURE_MM, AT_FISSURE = 8, 0.5
MOST_SATURATED = 0.01
MOST_BACKGROUND = 0.02
# Noise moves the SUVR by a share of itself, so a high Centiloid can bear less of it. Between the two limits, the
# noise may be worth this many CL. The Centiloid's SD is about an eighth of that.
NOISE_LIMITS, MOST_NOISE_CL = (0.10, 0.18), 33
LEAST_SHARPNESS = 1.6
AGAIN = "Reconstruct or export the series again."


def uneven_slices(normalized: Normalized) -> str | None:
    if largest_step(normalized) <= 1:
        return None
    return f"The activity jumps between neighbouring slices of the brain, so some are empty or wrongly scaled. {AGAIN}"


def largest_step(normalized: Normalized) -> float:
    """The largest change of gain from one plane of voxels to the next, beyond the trend around it, over its limit."""
    warp = normalized.standard
    indices = transform(
        np.linalg.inv(warp.scan.affine), warp.coarse_points[load_template().tissues[BRAIN].sum(0) > 0.5]
    )
    low, high = indices.quantile(torch.tensor([0.004, 0.996]), dim=0).round().int().clamp(min=0).tolist()
    box = warp.scan.data[0, low[0] : high[0] + 1, low[1] : high[1] + 1, low[2] : high[2] + 1].clamp(min=0)
    sideways = np.abs(np.linalg.solve(warp.scan.affine, warp.to_scanner)[:3, 0] * warp.scan.voxel_mm).argmax()
    largest = 0.0
    for axis, others in enumerate(((1, 2), (0, 2), (0, 1))):
        steps = (box.sum(others) + 1e-9).log().diff()
        off_centre = (low[axis] + 0.5 + torch.arange(len(steps)) - indices[:, axis].mean()).abs()
        weights = torch.where(
            (off_centre * warp.scan.voxel_mm[axis] < FISSURE_MM) & bool(axis == sideways), AT_FISSURE, 1
        )
        for count, limit in LARGEST_STEPS.items():
            if len(steps) >= count:
                trend = functional.pad(steps[None], (count // 2,) * 2, "replicate")[0].unfold(0, count, 1).median(1)
                largest = max(largest, float(((steps - trend.values).abs() * weights).max()) / limit)
    return largest


def saturated(normalized: Normalized) -> str | None:
    if (share := saturated_share(normalized)) <= MOST_SATURATED:
        return None
    return f"The image is saturated: {share:.1%} of the brain is cut off at its highest value. {AGAIN}"


def saturated_share(normalized: Normalized) -> float:
    brain = normalized.anatomical.image.flatten()[brain_voxels()]
    return float((brain >= 0.995 * brain.max()).float().mean())


def background(normalized: Normalized) -> str | None:
    if abs(level := air_level(normalized)) <= MOST_BACKGROUND:
        return None
    return (
        f"The air around the head reads {level:.0%} of the cerebellum. Check the attenuation and scatter "
        "corrections, and the rescale intercept."
    )


def air_level(normalized: Normalized) -> float:
    """The lower quartile of the air in view, over the whole cerebellum."""
    warp = normalized.standard
    points = warp.coarse_points[_air()]
    air = warp.scan.sample(points)[0][warp.scan.contains(points)]
    level = mean_in(warp, load_template().whole_cerebellum)
    # Noise puts the lower quartile below zero, so there the upper one is what counts.
    return float(air.quantile(0.25).clamp(min=0) + air.quantile(0.75).clamp(max=0)) / level if len(air) else 0.0


@cache
def _air() -> Tensor:
    air = Volume(load_template().tissues[Tissue.AIR :], FIELD_GRID.affine).blurred(16.0).data[0]
    return (air > 0.98) & (FIELD_GRID.points[..., 2] > -30)


def too_noisy(normalized: Normalized, cl_per_share: float) -> str | None:
    if (share := noise(normalized)) <= np.clip(MOST_NOISE_CL / max(cl_per_share, 1), *NOISE_LIMITS):
        return None
    return (
        f"The scan has too few counts: noise is {share:.0%} of the cerebellum's uptake. Check the injection site, "
        "the dose and the scan's length."
    )


def noise(normalized: Normalized) -> float:
    """The SD of the whole cerebellum's detail between 4 and 12 mm, over its mean. What both sides share is anatomy."""
    lowest = slice(round(MNI_GRID.shape[2] / 2.5))
    image = Volume(normalized.standard.image[None, ..., lowest], MNI_GRID.affine)
    mask = (load_template().whole_cerebellum & normalized.standard.in_view)[..., lowest]
    fine, coarse = (image.blurred(fwhm_mm).data[0] for fwhm_mm in (4.0, 12.0))
    detail = fine - coarse
    return float((detail - detail.flip(0))[mask].std() / 2**0.5 / fine[mask].mean())


def blurred(pattern: Pattern) -> str | None:
    if sharpness(pattern) >= LEAST_SHARPNESS:
        return None
    return (
        "The image is too blurred, as from movement of the head or a heavy filter. Reconstruct the frames in which "
        "the patient lay still, or use less smoothing."
    )


def sharpness(pattern: Pattern) -> float:
    """In the least sharp direction, how many times the energy of the gradients falls under 12 mm of smoothing.

    Each gradient is multiplied by that of the mirror image. The two share their anatomy, but not their noise.
    """
    image = Volume(pattern.sharp[None], FIELD_GRID.affine)
    brain, energies = load_template().tissues[BRAIN].sum(0) > 0.3, []
    for each in (image.data[0], image.blurred(12.0).data[0]):
        own, mirrored = (torch.stack(torch.gradient(side))[:, brain] for side in (each, each.flip(0)))
        energies.append((own @ mirrored.T + mirrored @ own.T).numpy())
    return float(np.linalg.eigvals(np.linalg.pinv(energies[1]) @ energies[0]).real.min())
