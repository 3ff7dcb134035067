"""Training of the anatomical warp on a site's own PET and T1 pairs, with the loss of Kang et al. (2023).

The T1 serves only the loss: the field that is predicted from the PET must bring the T1 onto the template's.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from appliance.inference.analysis import volume_from
from appliance.inference.geometry import Volume, transform
from appliance.inference.model import Model
from appliance.inference.networks import Network, WarpNet
from appliance.inference.normalization import Normalized, normalize
from appliance.inference.pose import find_pose
from appliance.inference.template import BRAIN, FIELD_GRID, INTRACRANIAL, Tissue, load_template
from appliance.manifest import Row
from appliance.scan import NoNumber
from appliance.scp.files import find_one
from appliance.scp.intake import read_volume
from appliance.scp.nifti import NiftiSeries
from appliance.training.heads import template_head
from appliance.training.lessons import POSED, Example, Lesson
from appliance.training.registration import squeeze
from appliance.training.simulator import draw_placement
from appliance.training.unified import Mixture, t1_of

GREY = [Tissue.CORTEX, Tissue.DEEP_GREY, Tissue.CEREBELLAR_GREY]
WHITE = [Tissue.WHITE, Tissue.CEREBELLAR_WHITE, Tissue.BRAINSTEM]
WINDOW_VOXELS = 5
SMOOTHNESS = 0.3
# Of the T1 with the one that the PET's tissues imply.
LEAST_CORRELATION = 0.3
TRIAL_SHIFT_VOXELS = 2


@dataclass(frozen=True)
class Pair:
    """On FIELD_GRID, after the PET's affine."""

    tissues: Tensor
    """As estimated from the PET."""
    mri: Tensor
    """Two channels: the T1, over its white matter, and its grey matter."""


def read_pet(row: Row, column: str, model: Model) -> Normalized:
    try:
        pet = volume_from(*read_volume(find_one(row.path(column))))
        return normalize(pet, find_pose(pet, model.pose), model)
    except (NoNumber, ValueError) as error:
        raise row.fault(str(error)) from error


@torch.no_grad()
def read_pair(row: Row, model: Model) -> Pair:
    normalized = read_pet(row, "pet", model)
    try:
        t1 = volume_from(*read_volume(NiftiSeries(row.path("t1"))))
    except (NoNumber, ValueError) as error:
        raise row.fault(str(error)) from error
    tissues, to_scanner = normalized.tissues, normalized.pose.to_scanner
    image = t1.coarsened(2.0).blurred(3.0).sample(transform(to_scanner, FIELD_GRID.points))[0]
    grey, white, inside = (tissues.data[channels].sum(0) for channels in (GREY, WHITE, INTRACRANIAL))
    if not _coregistered(image, 0.45 * grey + 0.85 * white, inside > 0.5):
        raise row.fault("the T1 does not match the PET. Coregister the two, and check that they are of one person.")

    image = image / image[white > 0.8].median()
    priors = Volume(torch.stack([grey, white, inside - grey - white, 1 - inside]), FIELD_GRID.affine).blurred(6.0).data
    near = priors[-1] < 0.95
    chosen, mixture, segmented = priors[:, near].T.clamp(min=1e-3), Mixture(image[near]), torch.zeros_like(image)
    mixture.fit(chosen)
    segmented[near] = mixture.posterior(chosen)[:, 0]
    return Pair(tissues.data, torch.stack([image, segmented]))


def _coregistered(t1: Tensor, implied: Tensor, cavity: Tensor) -> bool:
    """They match, and better than with the T1 shifted by 8 mm. So they lie within about 4 mm of each other."""
    shifted = (t1.roll(sign * TRIAL_SHIFT_VOXELS, axis) for axis in range(3) for sign in (-1, 1))
    own, *others = (
        float(torch.corrcoef(torch.stack([each[cavity], implied[cavity]]))[0, 1]) for each in (t1, *shifted)
    )
    return own >= LEAST_CORRELATION and own >= max(others)


class PairedLesson(Lesson):
    network = WarpNet
    steps = 2_000
    batch_size = 1
    reuse = 2

    def __init__(self, pairs: Sequence[Pair], models: Path, device: torch.device) -> None:
        super().__init__([], models, device)
        self.pairs = pairs
        template = load_template().tissues
        self.template_t1 = t1_of(template_head().compartments).blurred(3.0).regridded(FIELD_GRID)[0]
        self.template_grey = template[GREY].sum(0)
        self.brain = Volume(template[BRAIN].sum(0, keepdim=True), FIELD_GRID.affine).blurred(6.0).data[0] > 0.1

    def example(self, rng: np.random.Generator) -> Example:
        pair, points = (
            self.pairs[int(rng.integers(len(self.pairs)))],
            draw_placement(FIELD_GRID, POSED, rng).to_mni(FIELD_GRID),
        )
        return {
            name: Volume(maps, FIELD_GRID.affine).to(self.device).sample(points, "border")
            for name, maps in vars(pair).items()
        }

    def losses(self, network: Network, batch: Example) -> dict[str, Tensor]:
        assert isinstance(network, WarpNet)
        mri, losses = Volume(batch["mri"][0], FIELD_GRID.affine), {}
        t1, grey, brain = (each.to(mri.data) for each in (self.template_t1, self.template_grey, self.brain))
        for stage, (field,) in enumerate(network.anatomical(batch["tissues"]), start=1):
            with torch.autocast(field.device.type, enabled=False):
                points = FIELD_GRID.points_like(field) + field.movedim(0, -1)
                warped_t1, warped_grey = mri.sample(points, "border")
                strain = sum(
                    (field.diff(dim=axis) / FIELD_GRID.spacing_mm).square().sum(0).mean() for axis in (1, 2, 3)
                )
                losses[f"correlation_{stage}"] = 1 - (_local_correlation(warped_t1, t1) * brain).sum() / brain.sum()
                losses[f"dice_{stage}"] = (
                    1 - 2 * (warped_grey * grey).sum() / (warped_grey.square() + grey.square()).sum()
                )
                losses[f"smoothness_{stage}"] = SMOOTHNESS * strain + 10 * squeeze(points, FIELD_GRID.spacing_mm)
        return losses


def _local_correlation(one: Tensor, other: Tensor) -> Tensor:
    """In a window around each voxel, so that the MRI's slow changes of gain do not matter."""
    means = torch.stack([one, other, one * one, other * other, one * other])
    for axis in range(3):
        size = [WINDOW_VOXELS if axis == each else 1 for each in range(3)]
        means = functional.avg_pool3d(means, size, stride=1, padding=[each // 2 for each in size])
    a, b, aa, bb, ab = means
    return (ab - a * b) / ((aa - a * a) * (bb - b * b) + 1e-5).sqrt()
