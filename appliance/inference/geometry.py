"""Volumes in millimetre space, and the few ways in which they are sampled and smoothed.

Arrays are indexed ``[channel, i, j, k]``. Points are ``[..., 3]`` in RAS millimetres, and an affine
is a 4 × 4 numpy matrix, as in NIfTI.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

FWHM_PER_SIGMA = math.sqrt(8 * math.log(2))


def transform(affine: np.ndarray, points: Tensor) -> Tensor:
    """Apply an affine to points. In memory the result holds all x, then all y, then all z, which is the faster."""
    matrix = torch.as_tensor(affine, dtype=points.dtype, device=points.device)
    return torch.addmm(matrix[:3, 3:], matrix[:3, :3], points.reshape(-1, 3).T).T.view(points.shape)


def translation(offset_mm: Sequence[float] | np.ndarray) -> np.ndarray:
    affine = np.eye(4)
    affine[:3, 3] = offset_mm
    return affine


def fit_affine(source: Tensor, target: Tensor, weights: Tensor) -> np.ndarray:
    """The affine that takes `source` points nearest to `target`, by weighted least squares."""
    root = weights.reshape(-1, 1).double().sqrt().cpu()
    design = functional.pad(source.reshape(-1, 3).double().cpu(), (0, 1), value=1.0) * root
    solution = np.linalg.lstsq(design, target.reshape(-1, 3).double().cpu() * root, rcond=None)[0]
    return np.vstack([solution.T, [0, 0, 0, 1]])


@dataclass(frozen=True)
class Grid:
    """An axis-aligned lattice of cubic voxels."""

    shape: tuple[int, int, int]
    spacing_mm: float
    centre_mm: tuple[float, float, float]

    @property
    def affine(self) -> np.ndarray:
        corner = np.array(self.centre_mm) - self.spacing_mm * (np.array(self.shape) - 1) / 2
        return translation(corner) @ np.diag([self.spacing_mm] * 3 + [1.0])

    @property
    def voxel_ml(self) -> float:
        return self.spacing_mm**3 / 1000

    @property
    def points(self) -> Tensor:
        """Voxel centres, ``[*shape, 3]``, on torch's default device."""
        return _points(self, torch.get_default_device())

    def points_like(self, other: Tensor) -> Tensor:
        return _points(self, other.device)

    @cached_property
    def halved(self) -> Grid:
        """The same box with half as many voxels along each axis."""
        i, j, k = self.shape
        return Grid((i // 2, j // 2, k // 2), self.spacing_mm * 2, self.centre_mm)


@cache
def _points(grid: Grid, device: torch.device) -> Tensor:
    with torch.inference_mode(False), device:
        return lattice(grid.shape, grid.affine)


def lattice(shape: Sequence[int], affine: np.ndarray) -> Tensor:
    """The centre of every voxel, ``[*shape, 3]``."""
    axes = [torch.arange(n, dtype=torch.float32) for n in shape]
    return transform(affine, torch.stack(torch.meshgrid(*axes, indexing="ij"), dim=-1))


@dataclass(frozen=True)
class Volume:
    """Channels of voxels, with the affine from voxel indices to millimetres.

    `regridded` and `blurred` also take a batch of such channels.
    """

    data: Tensor
    affine: np.ndarray

    @property
    def voxel_mm(self) -> np.ndarray:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    def sample(self, points: Tensor, outside: str = "zeros") -> Tensor:
        """Trilinear values at the points, ``[channel, ...]``. `outside` is "zeros" or "border"."""
        return self._sample(transform(self._to_unit_cube(), points.to(self.data.device)), outside)

    def sample_in_view(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The first channel's values, which are zero outside the volume; and which points lie inside it."""
        unit = transform(self._to_unit_cube(), points)
        inside = _in_cube(unit)
        return self._sample(unit, "border")[0].mul_(inside), inside

    def _sample(self, unit: Tensor, outside: str) -> Tensor:
        # On the CPU, grid_sample shares out only its batch axis between threads.
        parts, flat = torch.get_num_threads() if unit.is_cpu else 1, unit.reshape(-1, 3).T
        count = flat.shape[1]
        if count % parts:
            flat = functional.pad(flat, (0, -count % parts))
        values = functional.grid_sample(
            self.data.expand(parts, -1, -1, -1, -1),
            flat.T.reshape(parts, -1, 1, 1, 3),
            padding_mode=outside,
            align_corners=False,
        )
        return values.transpose(0, 1).flatten(1)[:, :count].reshape(len(self.data), *unit.shape[:-1])

    def regridded(self, grid: Grid) -> Tensor:
        """Trilinear values on a grid whose axes are this volume's own, with the edges carried on."""
        to_index = np.linalg.inv(self.affine) @ grid.affine
        weights = []
        for axis, size in enumerate(self.data.shape[-3:]):
            index = (torch.arange(grid.shape[axis]) * to_index[axis, axis] + to_index[axis, 3]).clamp(0, size - 1)
            weights.append((1 - (index[:, None] - torch.arange(size)).abs()).clamp(min=0))
        return along_each_axis(self.data, weights)

    def to(self, device: torch.device) -> Volume:
        return Volume(self.data.to(device), self.affine)

    def contains(self, points: Tensor) -> Tensor:
        return _in_cube(transform(self._to_unit_cube(), points))

    def coarsened(self, spacing_mm: float) -> Volume:
        """Average whole blocks of voxels up to about this spacing, so that sampling does not alias."""
        if (block := self.blocks_for(spacing_mm)) == (1, 1, 1):
            return self
        if block not in self._coarse:
            # avg_pool3d shares out only its channels between threads, so each slab is made a channel.
            slabs = self.data[:, : self.data.shape[1] // block[0] * block[0]].unflatten(1, (-1, block[0]))
            self._coarse[block] = Volume(functional.avg_pool3d(slabs, block)[:, :, 0], self.affine_of_blocks(block))
        return self._coarse[block]

    def blocks_for(self, spacing_mm: float) -> tuple[int, ...]:
        return tuple(map(int, np.floor(spacing_mm / self.voxel_mm + 0.25).clip(1, self.data.shape[1:])))

    def affine_of_blocks(self, block: tuple[int, ...]) -> np.ndarray:
        return self.affine @ translation((np.array(block) - 1) / 2) @ np.diag([*block, 1])

    @cached_property
    def _coarse(self) -> dict[tuple[int, ...], Volume]:
        return {}

    def blurred(self, fwhm_mm: float | np.ndarray) -> Volume:
        """Gaussian smoothing, with one width or one for each axis."""
        kernels = []
        for size, sigma in zip(self.data.shape[-3:], fwhm_mm / FWHM_PER_SIGMA / self.voxel_mm, strict=True):
            distance = (torch.arange(size) - torch.arange(size)[:, None]).abs() / sigma
            # Cutting the tails keeps slow denormal numbers out of the products.
            kernel = torch.exp(-0.5 * distance.square()) * (distance < 5)
            kernels.append(kernel / kernel.sum(1, keepdim=True))
        return Volume(along_each_axis(self.data, kernels), self.affine)

    def _to_unit_cube(self) -> np.ndarray:
        """Millimetres to grid_sample's coordinates, which run from -1 to 1 with the last axis first."""
        size = np.array(self.data.shape[1:])
        to_cube = translation(1 / size - 1) @ np.diag([*2 / size, 1])
        return (to_cube @ np.linalg.inv(self.affine))[[2, 1, 0, 3]]


def _in_cube(unit: Tensor) -> Tensor:
    return unit.movedim(-1, 0).abs().amax(0) <= 1


def spline(knots: Tensor, shape: Sequence[int]) -> Tensor:
    """Spread ``[..., a, b, c]`` cubic B-spline coefficients over a finer lattice of the same box."""
    bases = []
    for count, size in zip(knots.shape[-3:], shape, strict=True):
        distance = ((torch.arange(size)[:, None] + 0.5) * count / size - 0.5 - torch.arange(count)).abs()
        basis = (2 - distance).clamp(min=0) ** 3 - 4 * (1 - distance).clamp(min=0) ** 3
        bases.append(basis / basis.sum(1, keepdim=True))
    return along_each_axis(knots, bases)


def jacobian_determinant(points: Tensor, spacing_mm: float) -> Tensor:
    """The local change of volume under a map given as ``[i, j, k, 3]`` points. A fold is negative."""
    di, dj, dk = torch.gradient(points, spacing=spacing_mm, dim=(0, 1, 2))
    return (torch.linalg.cross(di, dj) * dk).sum(-1)


def along_each_axis(data: Tensor, matrices: Sequence[Tensor]) -> Tensor:
    first, second, third = (matrix.to(data) for matrix in matrices)
    data = second @ (data @ third.T)
    return (first @ data.flatten(-2)).unflatten(-1, data.shape[-2:])
