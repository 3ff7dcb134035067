"""Classical registration of tissue maps to the template. Its warps are what the networks learn."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from appliance.inference.geometry import Volume, jacobian_determinant, spline
from appliance.inference.template import BRAIN, BRAIN_CENTRE_MM, FIELD_GRID, INTRACRANIAL, Tissue


@dataclass(frozen=True)
class Recipe:
    features: Callable[[Volume], Tensor]
    knot_mm: float
    stiffness: float


def _brain_features(tissues: Volume) -> Tensor:
    maps = tissues.data
    cerebellum = maps[Tissue.CEREBELLAR_GREY] + maps[Tissue.CEREBELLAR_WHITE]
    return torch.stack(
        [
            maps[BRAIN].sum(0),
            cerebellum,
            0.5 * maps[Tissue.CORTEX],
            0.7 * maps[Tissue.WHITE],
            0.7 * maps[Tissue.DEEP_GREY],
            0.4 * maps[Tissue.CEREBELLAR_WHITE],
            0.7 * maps[Tissue.BRAINSTEM],
            maps[Tissue.VENTRICLE],
        ]
    )


def _skull_features(tissues: Volume) -> Tensor:
    """The inner skull and the posterior fossa, which atrophy leaves in place, and the brain more faintly."""
    brain = Volume(tissues.data[BRAIN], tissues.affine).blurred(10.0).data
    hindbrain_share = brain[Tissue.CEREBELLAR_GREY :].sum(0) / (brain.sum(0) + 1e-3)
    cavity = tissues.data[INTRACRANIAL].sum(0)
    return torch.cat([torch.stack([cavity, cavity * hindbrain_share]), 0.4 * _brain_features(tissues)])


# Follows the person's own anatomy, and so stretches an atrophic brain to fill the template.
ANATOMICAL = Recipe(_brain_features, knot_mm=10.0, stiffness=0.025)
# Leaves most atrophy in place, as the SPM normalization that defines the Centiloid does.
STANDARD = Recipe(_skull_features, knot_mm=24.0, stiffness=0.02)


def register(tissues: Volume, template: Tensor, recipe: Recipe, steps: int = 80) -> Tensor:
    """For each voxel of FIELD_GRID, the matching point in the head: an affine, then a B-spline warp."""
    fixed = Volume(template, FIELD_GRID.affine)
    pair = Volume(recipe.features(tissues), tissues.affine), Volume(recipe.features(fixed), fixed.affine)
    # Below the foramen magnum the spinal canal says more about the neck's bend than about the head.
    weight = (FIELD_GRID.points[..., 2] > -68).float()
    offsets = (FIELD_GRID.points - torch.tensor(BRAIN_CENTRE_MM)) / 60
    brain = tissues.data[BRAIN].sum(0)
    index = (brain > 0.5).nonzero().double().mean(0).numpy()
    shift = torch.tensor(tissues.affine[:3] @ [*index, 1], dtype=torch.float32, requires_grad=True)
    linear = (55 * torch.eye(3)).requires_grad_()
    counts = [round(size * FIELD_GRID.spacing_mm / recipe.knot_mm) for size in FIELD_GRID.shape]
    knots = torch.zeros(3, *counts, requires_grad=True)

    def descend(parameters: list[Tensor], fwhm_mm: float, stride: int, step_mm: float) -> None:
        moving, target = (volume.blurred(fwhm_mm) for volume in pair)
        every = slice(None, None, stride)
        some = (..., every, every, every)
        optimizer = torch.optim.Adam(parameters, step_mm, betas=(0.8, 0.95), eps=1e-7)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.05, steps)
        for _ in range(steps):
            warp = spline(knots, FIELD_GRID.shape)[some]
            points = offsets[::stride, ::stride, ::stride] @ linear.T + shift + warp.movedim(0, -1)
            loss = ((moving.sample(points) - target.data[some]).square().sum(0) * weight[some]).mean()
            strain = sum((knots.diff(dim=axis) / recipe.knot_mm).square().sum(0).mean() for axis in (1, 2, 3))
            squeeze = (0.25 - jacobian_determinant(points, FIELD_GRID.spacing_mm * stride)).relu().square().mean()
            optimizer.zero_grad()
            (loss + recipe.stiffness * strain + 10 * squeeze).backward()
            optimizer.step()
            schedule.step()

    descend([linear, shift], fwhm_mm=12.0, stride=3, step_mm=1.5)
    descend([linear, shift, knots], fwhm_mm=10.0, stride=2, step_mm=0.5)
    descend([knots], fwhm_mm=5.0, stride=1 if recipe.knot_mm < 16 else 2, step_mm=0.3)
    return (offsets @ linear.T + shift + spline(knots, FIELD_GRID.shape).movedim(0, -1)).detach()
