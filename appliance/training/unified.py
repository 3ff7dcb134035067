"""The warp that defines the Centiloid, found for a label map in the way that SPM8 finds it for a T1 image.

The model is unified segmentation (Ashburner and Friston, NeuroImage 2005;26:839) with SPM8's default settings.
A mixture of Gaussians explains the image, under tissue priors that an affine and a smooth warp carry onto it.
"""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from appliance.inference.geometry import Volume, along_each_axis, lattice, transform
from appliance.inference.template import FIELD_GRID, read_volume
from appliance.training.anatomy import COMPARTMENTS

PRIOR_FILES = ("grey.nii", "white.nii", "csf.nii")
SAMPLING_MM = 3.0
CUTOFF_MM = 25.0
# The weight of the bending energy against the log-likelihood of one sample: warpreg, times fudge cubed.
STIFFNESS = 1 * 5.0**3
# The class of each Gaussian (grey, white, CSF, the rest), and the intensity at which it starts.
CLASSES = torch.tensor([0, 0, 1, 1, 2, 2, 3, 3, 3, 3])
FIRST_MEANS = (0.55, 0.7, 0.9, 1.0, 0.15, 0.3, 0.05, 0.25, 0.5, 0.9)
# As on an MPRAGE, over white matter.
T1_LEVELS = {
    "cortex": 0.6,
    "hippocampus": 0.6,
    "striatum": 0.7,
    "thalamus": 0.8,
    "pallidum": 0.9,
    "cerebellar_grey": 0.65,
    "white": 1.0,
    "white_lesion": 0.65,
    "cerebellar_white": 0.95,
    "brainstem": 0.92,
    "spinal_cord": 0.8,
    "ventricle": 0.15,
    "csf": 0.2,
    "eye": 0.15,
    "blood": 0.4,
    "bone": 0.08,
    "marrow": 0.55,
    "muscle": 0.5,
    "mucosa": 0.45,
    "skin": 0.95,
}
T1_NOISE = 0.04


def read_priors(folder: Path) -> Volume:
    maps = [read_volume(folder / name) for name in PRIOR_FILES]
    return Volume(torch.cat([each.data for each in maps]), maps[0].affine)


def t1_of(compartments: Volume) -> Volume:
    levels = torch.tensor([T1_LEVELS[name] for name in COMPARTMENTS])
    return Volume(torch.tensordot(levels, compartments.data, dims=1)[None], compartments.affine)


class Mixture:
    """The intensities of the samples, and the Gaussians that explain them."""

    def __init__(self, intensities: Tensor) -> None:
        self._intensities = intensities[:, None]
        self._weights = torch.ones(len(CLASSES))
        self._set(torch.tensor(FIRST_MEANS), torch.full((len(CLASSES),), 0.01))

    def fit(self, priors: Tensor) -> None:
        """Expectation maximization, under each sample's priors ``[sample, class]``."""
        priors = priors[:, CLASSES]
        for _ in range(8):
            shares = self._densities * self._weights * priors
            shares /= shares.sum(1, keepdim=True)
            counts = shares.sum(0) + 1e-3
            means = (shares * self._intensities).sum(0) / counts
            variances = (shares * (self._intensities - means).square()).sum(0) / counts
            self._weights = counts / (priors / (priors @ self._weights)[:, None]).sum(0)
            self._set(means, variances.clamp(min=1e-4))

    def log_likelihood(self, priors: Tensor) -> Tensor:
        return ((priors * self._by_class).sum(1) / (priors @ self._class_weights)).log().sum()

    def posterior(self, priors: Tensor) -> Tensor:
        return torch.nn.functional.normalize(priors * self._by_class, p=1, eps=1e-30)

    def _set(self, means: Tensor, variances: Tensor) -> None:
        exponents = (-0.5 * (self._intensities - means).square() / variances).clamp(min=-30)
        self._densities = exponents.exp() / variances.sqrt()
        members = torch.nn.functional.one_hot(CLASSES) * self._weights[:, None]
        self._by_class, self._class_weights = self._densities @ members, members.sum(0)


def standard_warp(t1: Volume, priors: Volume, from_mni: np.ndarray) -> Tensor:
    """For each voxel of FIELD_GRID, the matching point in the head. `from_mni` is a rough affine to start from."""
    shape = np.floor(np.array(t1.data.shape[1:]) * t1.voxel_mm / SAMPLING_MM).astype(int)
    affine = t1.affine @ np.diag([*SAMPLING_MM / t1.voxel_mm, 1])
    points = lattice(shape, affine)
    noise = T1_NOISE * torch.randn(points.shape[:3], generator=torch.Generator().manual_seed(0))
    intensities = (t1.sample(points)[0] + noise).abs()

    def priors_at(mni: Tensor) -> Tensor:
        brain = priors.sample(mni).T
        return torch.cat([brain, (1 - brain.sum(1, keepdim=True)).clamp(min=0)], dim=1) + 1e-4

    def descend(start: np.ndarray, unknowns: Tensor, model: Callable[[Tensor], tuple[Tensor, Tensor]]) -> None:
        """`model` gives the MNI points of the chosen samples, and the cost of bending to reach them."""
        near_brain = priors.sample(transform(start, points)).sum(0) > 1 / 512
        mixture = Mixture(intensities[near_brain])

        def cost() -> Tensor:
            unknowns.grad = None
            mni, bending = model(near_brain)
            value = (bending - mixture.log_likelihood(priors_at(mni))) / near_brain.sum()
            value.backward()
            return value

        for _ in range(4):
            mixture.fit(priors_at(model(near_brain)[0].detach()))
            torch.optim.LBFGS([unknowns], max_iter=15, line_search_fn="strong_wolfe").step(cost)

    rough = np.linalg.inv(from_mni)
    roughly = transform(rough, points)
    per_mm = torch.tensor([1 / 40, 1 / 40, 1 / 40, 1])
    change = torch.zeros(3, 4, requires_grad=True)

    def by_affine(chosen: Tensor) -> tuple[Tensor, Tensor]:
        step, mni = change * per_mm, roughly[chosen]
        return mni + mni @ step[:, :3].T + step[:, 3], torch.zeros(())

    descend(rough, change, by_affine)
    to_mni = (np.eye(4) + np.vstack([(change.detach() * per_mm).numpy(), np.zeros(4)])) @ rough

    cosines, energies = _cosines(shape)
    # Scaling each term by its stiffness makes the problem well conditioned.
    scales = 30 * (1 + STIFFNESS * energies / 0.005).rsqrt() * math.sqrt(shape.prod()) / 10
    terms = torch.zeros(3, *energies.shape, requires_grad=True)

    def displacement() -> Tensor:
        return along_each_axis(terms * scales, cosines)

    def by_warp(chosen: Tensor) -> tuple[Tensor, Tensor]:
        moved = (points + displacement().movedim(0, -1))[chosen]
        return transform(to_mni, moved), 0.5 * STIFFNESS * ((terms * scales).square() * energies).sum()

    descend(to_mni, terms, by_warp)
    return _inverse(Volume(displacement().detach(), affine), transform(np.linalg.inv(to_mni), FIELD_GRID.points))


def _cosines(shape: np.ndarray) -> tuple[list[Tensor], Tensor]:
    """Orthonormal cosines along each axis, down to the cutoff, and the bending energy of each product of three."""
    bases, squares = [], []
    for size in shape:
        orders = torch.arange(round(size * SAMPLING_MM / CUTOFF_MM))
        basis = torch.cos(math.pi * (torch.arange(size)[:, None] + 0.5) * orders / size)
        bases.append(basis / basis.norm(dim=0))
        squares.append((math.pi * orders / (size * SAMPLING_MM)).square())
    i, j, k = squares
    return bases, (i[:, None, None] + j[:, None] + k).square()


def _inverse(displacement: Volume, targets: Tensor) -> Tensor:
    """The points that the displacement takes to the targets. Half steps converge under a strong stretch too."""
    points = targets
    for _ in range(15):
        points = torch.lerp(points, targets - displacement.sample(points, "border").movedim(0, -1), 0.5)
    return points
