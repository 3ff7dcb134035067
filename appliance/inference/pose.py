"""Finds the head, wherever it lies in the scanner, and the affine that matches it to MNI space."""

from dataclasses import dataclass

import numpy as np
import torch

from appliance.inference.geometry import Volume, fit_affine, transform, translation
from appliance.inference.networks import POSE_GRID, PoseNet, mixed_precision
from appliance.scan import Cause, Withheld

REFINEMENTS = 2
SEARCH_SLAB_MM = 200
SMALLEST_SKULL_ML = 400


@dataclass(frozen=True)
class Pose:
    to_scanner: np.ndarray
    """From MNI millimetres to the scanner's."""
    skull_ml: float
    """The volume inside the skull, as the network saw it."""
    misfit_mm: float
    """How far, on average, the network's answers lie from the affine. It is large for what is not a head."""


def find_pose(image: Volume, network: PoseNet) -> Pose:
    coarse = image.coarsened(POSE_GRID.spacing_mm)
    sightings = [pose for view in _views(coarse) if (pose := _look(coarse, view, network))]
    pose = max(sightings, key=lambda each: each.skull_ml / each.misfit_mm, default=None)
    for _ in range(REFINEMENTS):
        pose = pose and _look(coarse, pose.to_scanner, network)
    if pose is None:
        raise Withheld(
            "No brain was found in the images. Send the amyloid PET of the head, with the whole brain in view.",
            Cause.NO_BRAIN,
        )
    return pose


def _views(image: Volume) -> list[np.ndarray]:
    """Upright views centred on the activity: one for a brain scan, and overlapping ones along a body."""
    roots = image.data[0].clamp(min=0).sqrt()
    active = transform(image.affine, (roots > roots.mean() / 2).nonzero().float())
    if not len(active):
        return []
    height = active[:, 2]
    low, high = float(height.min()), float(height.max())
    count = 1 + max(0, round((high - low - SEARCH_SLAB_MM) / (SEARCH_SLAB_MM / 2)))
    middles = np.linspace(low + SEARCH_SLAB_MM / 2, high - SEARCH_SLAB_MM / 2, count)
    slabs = [active[(height - middle).abs() <= SEARCH_SLAB_MM / 2] for middle in middles] if count > 1 else [active]
    return [translation(slab.mean(0).numpy() - POSE_GRID.centre_mm) for slab in slabs if len(slab)]


def _look(image: Volume, view: np.ndarray, network: PoseNet) -> Pose | None:
    """One pass of the network, over POSE_GRID as `view` places it in the scanner."""
    seen_from = image.sample(transform(view, POSE_GRID.points))[None].to(network.unet.head.bias.device)
    with mixed_precision(seen_from.device):
        logits, mni = (each[0].cpu() for each in network(seen_from))
    inside = logits > 0
    skull_ml = float(inside.sum()) * POSE_GRID.halved.voxel_ml * abs(np.linalg.det(view))
    if skull_ml < SMALLEST_SKULL_ML:
        return None
    seen, mni = POSE_GRID.halved.points[inside], mni[inside]
    to_mni = fit_affine(seen, mni, torch.sigmoid(logits[inside]) - 0.5)
    if not 0.2 < np.linalg.det(to_mni) < 5:
        return None
    misfit_mm = float((transform(to_mni, seen) - mni).norm(dim=-1).mean())
    return Pose(view @ np.linalg.inv(to_mni), skull_ml, misfit_mm)
