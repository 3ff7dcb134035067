"""Classical registration of tissue maps to the template. It follows the anatomy, atrophy and all."""

import torch
from torch import Tensor

from appliance.inference.geometry import Volume, jacobian_determinant, spline
from appliance.inference.template import BRAIN, BRAIN_CENTRE_MM, FIELD_GRID, Tissue

KNOT_MM = 10.0
STIFFNESS = 0.025


def _features(tissues: Volume) -> Tensor:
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


def squeeze(points: Tensor, spacing_mm: float) -> Tensor:
    """The cost of coming near to a fold."""
    return (0.25 - jacobian_determinant(points, spacing_mm)).relu().square().mean()


def register(tissues: Volume, template: Tensor, steps: int = 80) -> Tensor:
    """For each voxel of FIELD_GRID, the matching point in the head: an affine, then a B-spline warp."""
    fixed = Volume(template, FIELD_GRID.affine)
    pair = Volume(_features(tissues), tissues.affine), Volume(_features(fixed), fixed.affine)
    # Below the foramen magnum the spinal canal says more about the neck's bend than about the head.
    weight = (FIELD_GRID.points[..., 2] > -68).float()
    offsets = (FIELD_GRID.points - torch.tensor(BRAIN_CENTRE_MM)) / 60
    brain = tissues.data[BRAIN].sum(0)
    index = (brain > 0.5).nonzero().double().mean(0).numpy()
    shift = torch.tensor(tissues.affine[:3] @ [*index, 1], dtype=torch.float32, requires_grad=True)
    linear = (55 * torch.eye(3)).requires_grad_()
    counts = [round(size * FIELD_GRID.spacing_mm / KNOT_MM) for size in FIELD_GRID.shape]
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
            strain = sum((knots.diff(dim=axis) / KNOT_MM).square().sum(0).mean() for axis in (1, 2, 3))
            optimizer.zero_grad()
            (loss + STIFFNESS * strain + 10 * squeeze(points, FIELD_GRID.spacing_mm * stride)).backward()
            optimizer.step()
            schedule.step()

    descend([linear, shift], fwhm_mm=12.0, stride=3, step_mm=1.5)
    descend([linear, shift, knots], fwhm_mm=10.0, stride=2, step_mm=0.5)
    descend([knots], fwhm_mm=5.0, stride=1, step_mm=0.3)
    return (offsets @ linear.T + shift + spline(knots, FIELD_GRID.shape).movedim(0, -1)).detach()
