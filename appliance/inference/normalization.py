"""The non-linear step: from a posed scan to its two warps, and the scan as each shows it in MNI space."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from appliance.inference.geometry import Volume, transform
from appliance.inference.model import Model
from appliance.inference.networks import TissueNet, mixed_precision
from appliance.inference.pose import Pose
from appliance.inference.template import FIELD_GRID, IMAGE_GRID, MNI_GRID
from appliance.inference.territories import named_voxels


@dataclass(frozen=True)
class Warp:
    """A map from MNI space into a scan. All is on the CPU."""

    scan: Volume
    to_scanner: np.ndarray
    """The affine part."""
    field: Tensor
    """The displacement that comes before the affine, ``[3, i, j, k]`` in mm on FIELD_GRID."""
    only: Tensor | None = None
    """If given, the flat indices of the voxels that `image` and `in_view` are filled in for."""

    @cached_property
    def coarse_points(self) -> Tensor:
        """For each voxel of FIELD_GRID, its place in the scanner."""
        return transform(self.to_scanner, FIELD_GRID.points + self.field.movedim(0, -1))

    @cached_property
    def points(self) -> Tensor:
        """The same for MNI_GRID."""
        fine = Volume(self.coarse_points.movedim(-1, 0), FIELD_GRID.affine).regridded(MNI_GRID)
        return fine.movedim(0, -1)

    def points_at(self, voxels: Tensor) -> Tensor:
        """For flat indices into MNI_GRID."""
        return self.points.movedim(-1, 0).flatten(1).gather(1, voxels.expand(3, -1)).T

    @property
    def image(self) -> Tensor:
        """The scan on MNI_GRID, interpolated once from its original voxels."""
        return self._sampled[0]

    @property
    def in_view(self) -> Tensor:
        """Which voxels of MNI_GRID lie inside the scan."""
        return self._sampled[1]

    @cached_property
    def _sampled(self) -> tuple[Tensor, Tensor]:
        if self.only is None:
            return self.scan.sample_in_view(self.points)
        values, inside = self.scan.sample_in_view(self.points_at(self.only))
        return values.new_zeros(MNI_GRID.shape).put_(self.only, values), inside.new_zeros(MNI_GRID.shape).put_(
            self.only, inside
        )


@dataclass(frozen=True)
class Normalized:
    pose: Pose
    posed: Tensor
    """The scan on IMAGE_GRID after the affine alone."""
    tissues: Volume
    """The estimated tissue fractions, in the scanner."""
    grey: Volume
    """For each tissue of GREY, the weights that give its means, in the scanner."""
    anatomical: Warp
    """Follows the person's anatomy. It is the right one for regions whose yardstick is their own MRI."""
    standard: Warp
    """Leaves atrophy in place, as SPM does. It is the right one for the Centiloid masks."""
    opinions: tuple[Warp, ...]
    """Two estimates of the standard warp, which is their mean. They differ where the scan is hard to read."""


def normalize(scan: Volume, pose: Pose, model: Model) -> Normalized:
    image = posed(scan, pose)
    seen, in_scanner = image.to(model.device), pose.to_scanner @ FIELD_GRID.affine
    with mixed_precision(model.device):
        readings = read_tissues(seen, model.tissue)
        tissues = readings.mean(0)
        grey = model.grey(seen[None], tissues[None])[0]
        fields = model.warp.standard(readings)[-1]
        anatomical = model.warp.anatomical(tissues[None])[-1][0]

    def warp(field: Tensor, only: Tensor | None = None) -> Warp:
        return Warp(scan, pose.to_scanner, field.cpu(), only)

    return Normalized(
        pose=pose,
        posed=image,
        tissues=Volume(tissues.cpu(), in_scanner),
        grey=Volume(grey.cpu().contiguous(), in_scanner),
        anatomical=warp(anatomical, named_voxels()),
        standard=warp(fields.mean(0)),
        opinions=tuple(map(warp, fields)),
    )


def posed(scan: Volume, pose: Pose) -> Tensor:
    """The scan on IMAGE_GRID, after the affine."""
    return scan.coarsened(IMAGE_GRID.spacing_mm).sample(transform(pose.to_scanner, IMAGE_GRID.points))


def read_tissues(image: Tensor, network: TissueNet) -> Tensor:
    """Two estimates ``[2, Tissue, i, j, k]`` on FIELD_GRID: from the image, and from its mirror image."""
    direct, mirrored = network(torch.stack([image, image.flip(1)])).contiguous().softmax(1)
    return torch.stack([direct, mirrored.flip(1)])
