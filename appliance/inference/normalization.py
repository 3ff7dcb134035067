"""The non-linear step: from a posed scan to its two warps, and the scan as each shows it in MNI space."""

from dataclasses import dataclass

from torch import Tensor

from appliance.inference.geometry import Volume, transform
from appliance.inference.model import Model
from appliance.inference.networks import Cascade
from appliance.inference.pose import Pose
from appliance.inference.template import FIELD_GRID, IMAGE_GRID, MNI_GRID


@dataclass(frozen=True)
class Warped:
    """All on the CPU."""

    points: Tensor
    """For each voxel of FIELD_GRID, its place in the scanner."""
    tissues: Tensor
    """The estimated tissue fractions at those places."""
    image: Tensor
    """The scan on MNI_GRID, interpolated once from its original voxels."""
    in_view: Tensor
    """Which voxels of MNI_GRID lie inside the scan."""


@dataclass(frozen=True)
class Normalized:
    pose: Pose
    anatomical: Warped
    """Follows the person's anatomy. It is the right one for regions whose yardstick is their own MRI."""
    standard: Warped
    """Leaves atrophy in place, as SPM does. It is the right one for the Centiloid masks."""


def normalize(image: Volume, pose: Pose, model: Model) -> Normalized:
    posed = image.coarsened(IMAGE_GRID.spacing_mm).sample(transform(pose.to_scanner, IMAGE_GRID.points))
    tissues = Volume(model.tissue(posed[None])[0].softmax(0).contiguous(), FIELD_GRID.affine)

    def warp(cascade: Cascade) -> Warped:
        field = Volume(cascade(tissues.data)[-1], FIELD_GRID.affine)
        coarse = FIELD_GRID.points.to(model.device) + field.data.movedim(0, -1)
        fine = transform(pose.to_scanner, MNI_GRID.points.to(model.device) + field.regridded(MNI_GRID).movedim(0, -1))
        in_view = image.contains(fine)
        return Warped(
            points=transform(pose.to_scanner, coarse).cpu(),
            tissues=tissues.sample(coarse, "border").cpu(),
            image=(image.sample(fine, "border")[0] * in_view).cpu(),
            in_view=in_view.cpu(),
        )

    return Normalized(pose, warp(model.warp.anatomical), warp(model.warp.standard))
