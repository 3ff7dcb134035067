"""The scan beside what the template would look like with the same uptake in each tissue.

Where the two differ, there is a lesion, a focus of amyloid or a fault in the reconstruction. The template's
tissues are used, since those that are estimated from the scan would explain some of that away.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor

from appliance.inference.geometry import Volume
from appliance.inference.normalization import Normalized
from appliance.inference.template import BRAIN, FIELD_GRID, INTRACRANIAL, Tissue, load_template, on_field_grid

SMOOTHING_MM = 6.0
# A typical scanner's resolution together with that smoothing.
RESOLUTION_MM = 9.0


@dataclass(frozen=True)
class Pattern:
    """The images are on FIELD_GRID, after the anatomical warp, and over the cerebellar cortex."""

    sharp: Tensor
    seen: Tensor
    """The same, smoothed."""
    expected: Tensor
    in_view: Tensor
    standard: Tensor
    """Smoothed, but after the standard warp, which cannot step around a lesion."""
    white_contrast: float
    """The brainstem and the cerebellar white matter, over the cerebellar cortex."""
    depth_trend: float
    """How the uptake of white matter changes with its depth in the head. Attenuation lowers it by about 1.1."""


def fit_pattern(normalized: Normalized) -> Pattern:
    warp, tissues = normalized.anatomical, load_template().tissues
    coarse, in_view = warp.scan.coarsened(FIELD_GRID.spacing_mm), warp.scan.contains(warp.coarse_points)
    images = torch.cat([coarse.sample(each.coarse_points, "border") for each in (warp, normalized.standard)])
    smoothed = Volume(images, FIELD_GRID.affine).blurred(SMOOTHING_MM).data
    level = smoothed[0][in_view & (tissues[Tissue.CEREBELLAR_GREY] > 0.7)].mean().clamp(min=1e-12)
    seen, standard = smoothed / level

    hindbrain = tissues[Tissue.CEREBELLAR_WHITE] + tissues[Tissue.BRAINSTEM]
    brain, components = in_view & (tissues[BRAIN].sum(0) > 0.3), _components()[:-2]
    return Pattern(
        sharp=images[0] / level,
        seen=seen,
        expected=torch.tensordot(_solve(components[:, brain], seen[brain]), components, dims=1),
        in_view=in_view,
        standard=standard,
        white_contrast=float(seen[in_view & (hindbrain > 0.7)].mean()),
        depth_trend=_depth_trend(seen, in_view & (hindbrain + tissues[Tissue.WHITE] > 0.7)),
    )


def _depth_trend(seen: Tensor, white: Tensor) -> float:
    components, depth, values = _components()[:, white], _depth()[white], seen[white]
    fitted = _solve(components, values) @ components
    return float(_solve(torch.cat([components, (fitted * (depth - depth.mean()))[None]]), values)[-1])


def _solve(components: Tensor, values: Tensor) -> Tensor:
    wide = components.double().numpy()
    return torch.from_numpy(np.linalg.lstsq(wide @ wide.T, wide @ values.double().numpy())[0]).float()


@cache
def _components() -> Tensor:
    """The tissues as a scanner sees them. The last two are where amyloid gathers, and the white matter next to it."""
    template = load_template()
    tissues = template.tissues

    def blurred(maps: Tensor, fwhm_mm: float = RESOLUTION_MM) -> Tensor:
        return Volume(maps.view(-1, *FIELD_GRID.shape), FIELD_GRID.affine).blurred(fwhm_mm).data

    prone = blurred(on_field_grid(template.centiloid_cortex), 16.0)
    cortex, around = tissues[Tissue.CORTEX], tissues[Tissue.SKULL : Tissue.AIR].sum(0)
    maps = tissues[INTRACRANIAL], around, cortex * (prone + prone.flip(1)) / 2
    return torch.cat([*map(blurred, maps), blurred(cortex, 20.0) * blurred(tissues[Tissue.WHITE])])


@cache
def _depth() -> Tensor:
    """How much head there is around each voxel in its axial plane. Attenuation grows with it."""
    head = Volume(1 - load_template().tissues[Tissue.AIR :], FIELD_GRID.affine)
    padded = Volume(torch.nn.functional.pad(head.data, (0, 0, 20, 20, 20, 20)), head.affine)
    return padded.blurred(np.array([130.0, 130.0, 10.0])).data[0, 20:-20, 20:-20]
