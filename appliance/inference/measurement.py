"""SUVRs, from the scan as the two warps show it in MNI space."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor

from appliance import regions
from appliance.inference.geometry import Volume, jacobian_determinant
from appliance.inference.normalization import Normalized, Warp
from appliance.inference.template import FIELD_GRID, MNI_GRID, load_template
from appliance.inference.territories import territories
from appliance.result import RegionalSuvr

# Where a scan leaves doubt, the weights lean towards the usual, and so a SUVR does too. This is the line of ours on the
# true one, over cerebellar grey, in simulation. It is from `python -m benchmarks.calibration`.
SLOPE, INTERCEPT = 0.966, 0.04
PONS_Z_MM = (-44, -24)


def mean_in(warp: Warp, mask: Tensor) -> float:
    """Over the part of a mask on MNI_GRID that is in view."""
    return float((warp.image * mask).sum() / (warp.in_view & mask).count_nonzero())


def centiloid_suvr(standard: Warp) -> float:
    """The standard masks' points are all that is sampled."""
    means = []
    for voxels in _standard_voxels():
        values, inside = standard.scan.sample_in_view(standard.points_at(voxels))
        means.append(values.sum() / inside.sum())
    return float(means[0] / means[1])


@cache
def _standard_voxels() -> list[Tensor]:
    template = load_template()
    return [mask.flatten().nonzero()[:, 0] for mask in (template.centiloid_cortex, template.whole_cerebellum)]


@dataclass(frozen=True)
class Tally:
    """For each FreeSurfer label, the person's own volume of it and the activity in that."""

    volumes: Tensor
    activities: Tensor

    def mean(self, labels: Sequence[int]) -> float:
        return float(self.activities[list(labels)].sum() / self.volumes[list(labels)].sum())


def tally(normalized: Normalized) -> Tally:
    """The template only names the grey matter. Where it lies, fold by fold, is read from the scan itself."""
    warp, grey = normalized.anatomical, normalized.grey
    stretch = jacobian_determinant(warp.coarse_points, FIELD_GRID.spacing_mm).clamp(min=0)
    volume = Volume(stretch[None], FIELD_GRID.affine).regridded(MNI_GRID)[0] * warp.in_view
    sums = torch.zeros(2, int(load_template().territories.max()) + 1, dtype=torch.float64)
    for channel, (voxels, labels) in zip(grey.data, territories(), strict=True):
        weights = (Volume(channel[None], grey.affine).sample(warp.points_at(voxels))[0] * volume.take(voxels)).double()
        sums.index_add_(1, labels, torch.stack([weights, weights * warp.image.take(voxels)]))
    return Tally(*sums)


def regional_numbers(normalized: Normalized) -> dict[str, Any]:
    """The fields of a Result that come from the anatomical warp."""
    own, grey, whole = tally(normalized), regions.CEREBELLAR_GREY, regions.WHOLE_CEREBELLUM
    levels = {reference: own.mean(reference.both) for reference in (grey, whole)}

    def suvr(labels: Sequence[int], reference: regions.Region) -> float:
        return round((own.mean(labels) - INTERCEPT * levels[grey]) / SLOPE / levels[reference], 3)

    def row(name: str, left: tuple[int, ...], reference: regions.Region) -> RegionalSuvr:
        sides = {"left": left, "right": regions.mirrored(left), "both": left + regions.mirrored(left)}
        suvrs = {side: suvr(labels, reference) for side, labels in sides.items()}
        return RegionalSuvr.model_validate({"region": name, "reference": reference.name} | suvrs)

    others = {name: mean_in(normalized.anatomical, mask) for name, mask in _white_references().items()}
    return {
        "regions": tuple(row(region.name, region.left, grey) for region in regions.REPORTED),
        "regions_over_whole_cerebellum": tuple(row(region.name, region.left, whole) for region in regions.REPORTED),
        "parcels": tuple(row(name, (label,), grey) for label, name in regions.PARCELS.items()),
        "references": {
            name: round(mean / levels[grey], 3) for name, mean in (others | {whole.name: levels[whole]}).items()
        },
        "adni_suvr": suvr(regions.ADNI_SUMMARY, whole),
    }


@cache
def _white_references() -> dict[str, Tensor]:
    """White matter is eroded as ADNI does it: its mask is smoothed to 8 mm, and cut at 0.7."""
    parcels, height = load_template().parcels, MNI_GRID.points[..., 2]
    white = Volume(((parcels == 2) | (parcels == 41))[None].float(), MNI_GRID.affine)
    return {
        "pons": (parcels == 16) & (height >= PONS_Z_MM[0]) & (height <= PONS_Z_MM[1]),
        "eroded_white_matter": white.blurred(8.0).data[0] > 0.7,
    }
