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
from appliance.inference.template import BRAIN, FIELD_GRID, MNI_GRID, Tissue, load_template
from appliance.result import RegionalSuvr

GREY = [Tissue.CORTEX, Tissue.DEEP_GREY, Tissue.CEREBELLAR_GREY, Tissue.CEREBELLAR_WHITE]
WHITE = [Tissue.WHITE, Tissue.CEREBELLAR_WHITE, Tissue.BRAINSTEM]
# The estimate of grey matter is more blurred than a segmentation of an MRI, so its mean holds too much of the white
# matter and of its own outer rim. These shares of each are taken out again, for each tissue of GREY. They are
# from `python -m benchmarks.spill`. The last row serves the whole cerebellum, whose white matter belongs to it.
SPILL = ((0.40, 0.58), (0.41, 0.09), (0.06, 0.11), (0.0, 0.11))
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
    """For each FreeSurfer label, the volume and the activity of its own tissue, of white matter, and of its rim."""

    volumes: Tensor
    activities: Tensor

    def means(self, labels: Sequence[int]) -> list[float]:
        return (self.activities[:, labels].sum(1) / self.volumes[:, labels].sum(1)).tolist()

    def mean(self, labels: Sequence[int]) -> float:
        own, white, rim = self.means(labels)
        of_white, of_rim = SPILL[_channels()[min(labels)]]
        return own + of_white * (own - white) + of_rim * (own - rim)


def tally(normalized: Normalized) -> Tally:
    """The template only names the grey matter. Where it lies, fold by fold, is read from the scan itself."""
    voxels, labels, channels = _territory_voxels()
    warp, tissues = normalized.anatomical, normalized.tissues
    around = torch.stack([tissues.data[WHITE].sum(0), tissues.data[BRAIN.stop :].sum(0)])
    shares = Volume(torch.cat([tissues.data[GREY], around]), tissues.affine).sample(warp.points_at(voxels))
    own, white, outside = shares.gather(0, channels[None])[0], *shares[-2:]
    stretch = jacobian_determinant(warp.coarse_points, FIELD_GRID.spacing_mm).clamp(min=0)
    volume = Volume(stretch[None], FIELD_GRID.affine).regridded(MNI_GRID)[0] * warp.in_view
    weights = (torch.stack([own, white, own * outside]) * volume.take(voxels)).double()
    volumes, activities = (
        torch.stack([labels.bincount(row) for row in each]) for each in (weights, weights * warp.image.take(voxels))
    )
    return Tally(volumes, activities)


@cache
def _channels() -> list[int]:
    """For each label, the place of its tissue in GREY."""
    channels = [0] * (int(load_template().territories.max()) + 1)
    for index, labels in enumerate((regions.DEEP_GREY, regions.CEREBELLAR_GREY.both, regions.CEREBELLAR_WHITE), 1):
        for label in labels:
            channels[label] = index
    return channels


@cache
def _territory_voxels() -> tuple[Tensor, Tensor, Tensor]:
    """The flat indices of the voxels with a territory, their labels, and the place in GREY of their tissues."""
    territories = load_template().territories.flatten()
    voxels = territories.nonzero()[:, 0]
    return voxels, territories[voxels], torch.tensor(_channels())[territories[voxels]]


def regional_numbers(normalized: Normalized) -> dict[str, Any]:
    """The fields of a Result that come from the anatomical warp."""
    own, grey, whole = tally(normalized), regions.CEREBELLAR_GREY, regions.WHOLE_CEREBELLUM
    levels = {reference: own.mean(reference.both) for reference in (grey, whole)}

    def row(name: str, left: tuple[int, ...], reference: regions.Region) -> RegionalSuvr:
        sides = {"left": left, "right": regions.mirrored(left), "both": left + regions.mirrored(left)}
        suvrs = {side: round(own.mean(labels) / levels[reference], 3) for side, labels in sides.items()}
        return RegionalSuvr.model_validate({"region": name, "reference": reference.name} | suvrs)

    others = {name: mean_in(normalized.anatomical, mask) for name, mask in _white_references().items()}
    return {
        "regions": tuple(row(region.name, region.left, grey) for region in regions.REPORTED),
        "regions_over_whole_cerebellum": tuple(row(region.name, region.left, whole) for region in regions.REPORTED),
        "parcels": tuple(row(name, (label,), grey) for label, name in regions.PARCELS.items()),
        "references": {
            name: round(mean / levels[grey], 3) for name, mean in (others | {whole.name: levels[whole]}).items()
        },
        "adni_suvr": round(own.mean(regions.ADNI_SUMMARY) / levels[whole], 3),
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
