"""What a scanner makes of a head: its pose, the field of view, blur, scatter and noise.

The simulator works on torch's default device, where the head must be too.
"""

from dataclasses import dataclass

import numpy as np
import torch
from nibabel.eulerangles import euler2mat
from torch import Tensor

from appliance.inference.geometry import Grid, Volume, spline, transform, translation
from appliance.inference.template import BRAIN_CENTRE_MM
from appliance.training.heads import Head
from appliance.training.uptake import smooth_noise


@dataclass(frozen=True)
class Placement:
    """The map from an image's millimetres to MNI's: a smooth warp of the image, then an affine."""

    grid: Grid
    affine: np.ndarray
    knots: Tensor

    def to_mni(self, grid: Grid) -> Tensor:
        """The point for each voxel of a grid with the same box as this placement's."""
        return transform(self.affine, grid.points + spline(self.knots, grid.shape).movedim(0, -1))

    def from_mni(self, points: Tensor) -> Tensor:
        coarse = self.grid.halved
        warp = Volume(spline(self.knots, coarse.shape), coarse.affine)
        image = unwarped = transform(np.linalg.inv(self.affine), points)
        for _ in range(4):
            image = unwarped - warp.sample(image, "border").movedim(0, -1)
        return image


@dataclass(frozen=True)
class Spread:
    """How far a placement strays: standard deviations, but for `warp_mm`, which is the largest rms."""

    degrees: tuple[float, float, float]
    """About x, then y, then z."""
    shift_mm: float
    size: float
    size_spread: float
    warp_mm: float


def draw_placement(grid: Grid, spread: Spread, rng: np.random.Generator) -> Placement:
    linear = np.eye(4)
    turn = euler2mat(*-np.radians(rng.normal(0, spread.degrees))[::-1]).T
    stretch = np.exp(rng.normal(0, spread.size_spread, 3) + rng.normal(0, spread.size_spread)) / spread.size
    linear[:3, :3] = (np.diag(stretch) + rng.normal(0, 0.012, (3, 3))) @ turn
    centre = np.array(grid.centre_mm) + rng.normal(0, spread.shift_mm, 3)
    counts = np.ceil(np.array(grid.shape) * grid.spacing_mm / rng.uniform(22, 45)).astype(int)
    knots = torch.as_tensor(rng.standard_normal((3, *counts), dtype=np.float32))
    # Spreading the knots leaves a third of their SD, along each of three axes.
    knots *= rng.uniform(0.2, 1) * spread.warp_mm * 3 / np.sqrt(3)
    return Placement(grid, translation(BRAIN_CENTRE_MM) @ linear @ translation(-centre), knots)


@dataclass(frozen=True)
class Scanner:
    """The defaults are those of an ordinary clinical scan."""

    fwhm_mm: tuple[float, ...] = (5.0, 5.0, 5.0)
    noise: float = 0.06
    """The SD where the activity equals that of cerebellar grey."""
    end_noise: float = 0.5
    """How much the noise grows towards the ends of the field of view."""
    iterative: bool = True
    """Iterative reconstruction gives skewed noise that never goes below zero."""
    scatter: float = 0.08
    shading: float = 0.0
    """The SD of a slow gain across the image, such as an imperfect attenuation map leaves."""
    axis: tuple[float, ...] = (0.0, 0.0, 1.0)
    """The scanner's long axis in MNI space."""
    lowest_mm: float = -500.0
    highest_mm: float = 500.0
    edge_mm: float = 1.0
    """The length over which the signal fades at the ends of the field of view."""
    seed: int = 0


def draw_scanner(rng: np.random.Generator) -> Scanner:
    axis = np.array([rng.normal(0, 0.06), rng.normal(0, 0.2), 1.0])
    return Scanner(
        fwhm_mm=tuple(rng.uniform(2.5, 9) * rng.uniform(0.9, 1.15, 3)),
        noise=0.02 + 0.21 * rng.random() ** 1.5,
        end_noise=3 * rng.random() ** 2,
        iterative=rng.random() < 0.6,
        scatter=rng.uniform(0, 0.18),
        shading=rng.uniform(0, 0.07),
        axis=tuple(axis / np.linalg.norm(axis)),
        lowest_mm=rng.uniform(-100, -60) if rng.random() < 0.6 else rng.uniform(-300, -100),
        highest_mm=rng.uniform(66, 100) if rng.random() < 0.3 else 500.0,
        edge_mm=rng.uniform(1, 25) if rng.random() < 0.4 else 1.0,
        seed=int(rng.integers(2**32)),
    )


def acquire(head: Head, activity: Volume, placement: Placement, scanner: Scanner) -> Tensor:
    """The PET image on the placement's grid, ``[1, i, j, k]``."""
    rng = np.random.default_rng(scanner.seed)
    grid, fwhm_mm = placement.grid, np.array(scanner.fwhm_mm)
    mni = placement.to_mni(grid)
    image = Volume(activity.sample(transform(head.from_mni, mni)), grid.affine)
    if mni[..., 2].min() < -150:
        image = Volume(torch.maximum(image.data, _shoulders(mni, image, rng)), grid.affine)

    signal = torch.lerp(image.blurred(fwhm_mm).data, image.blurred(rng.uniform(15, 50)).data, scanner.scatter)
    signal *= 1 + scanner.shading * smooth_noise(image, 90, rng)

    along = mni @ torch.tensor(scanner.axis, dtype=torch.float32)
    depth_mm = torch.minimum(along - scanner.lowest_mm, scanner.highest_mm - along)
    # A 3-D scanner's sensitivity falls in a straight line towards the ends of its field of view.
    variance = 1 + scanner.end_noise * (80 / (depth_mm.clamp(min=0) + 8) - 1).clamp(min=0)
    signal = signal.clamp(min=0) + 1e-4
    spread = scanner.noise * (variance * (signal + 0.01)).sqrt()
    white = Volume(
        torch.randn(signal.shape, generator=torch.Generator(signal.device).manual_seed(scanner.seed)), grid.affine
    )
    grain = white.blurred(fwhm_mm * rng.uniform(0.5, 1.0)).data
    grain /= grain.std()
    if scanner.iterative:
        sigma = (spread / signal).clamp(max=0.9)
        noisy = signal * (sigma * grain - sigma.square() / 2).exp()
    else:
        noisy = signal + spread * grain
    return noisy.clamp(min=0) * (1 + depth_mm / scanner.edge_mm).clamp(0, 1).square()


def _shoulders(mni: Tensor, like: Volume, rng: np.random.Generator) -> Tensor:
    """A neck and a trunk of uneven uptake, below the end of the label maps."""
    x, y, z = mni.unbind(-1)
    half_width_mm = 60 + 140 * ((-rng.uniform(150, 200) - z) / 40).clamp(0, 1)
    inside = ((x / half_width_mm).square() + ((y + 45) / (35 + half_width_mm / 2.4)).square() < 1) & (z < -115)
    return inside * rng.uniform(0.2, 1.0) * (0.6 * smooth_noise(like, 25, rng)).exp()
