"""Rigid realignment of time frames to the first of them."""

from functools import reduce

import numpy as np
from nibabel.affines import apply_affine, from_matvec, voxel_sizes
from scipy import ndimage
from scipy.spatial.transform import Rotation

from appliance.scan import Cause, Withheld

SPACING_MM = 4.0
# Down from the top of the head. The neck and the trunk do not move with it.
HEAD_HEIGHT_MM = 165
MARGIN_MM = 25
SIGMAS_MM = (8.0, 3.0)
# Less than this is within the noise of the fit, and not worth an interpolation.
STILL_MM = 0.3
# Past this, a frame no longer fits the attenuation map that corrected it.
MOST_MOVEMENT_MM = 20
LEAST_CORRELATION = 0.85
WAY_OUT = "Reconstruct the frames in which the patient lay still, and send those."


class Reference:
    """The head in the first frame."""

    def __init__(self, voxels: np.ndarray, affine: np.ndarray) -> None:
        self._affine = affine
        self._block = np.maximum(1, np.round(SPACING_MM / voxel_sizes(affine))).astype(int)
        self._coarse_affine = affine @ from_matvec(np.diag(self._block), (self._block - 1) / 2)
        coarse = self._coarsened(voxels)
        self._levels = [self._smoothed(coarse, sigma_mm) for sigma_mm in SIGMAS_MM]

        smooth = self._levels[0]
        active = np.argwhere(smooth > 0.2 * smooth[smooth >= smooth.mean()].mean())
        if not len(active):
            raise Withheld(f"The first time frame in the uptake window is empty. {WAY_OUT}")
        heights = apply_affine(self._coarse_affine, active)[:, 2]
        self._head = active[heights > heights.max() - HEAD_HEIGHT_MM]
        self._points = apply_affine(self._coarse_affine, self._head)
        self._centre = self._points.mean(0)

        margin = MARGIN_MM / voxel_sizes(affine)
        low = np.maximum(self._head.min(0) * self._block - margin, 0).astype(int)
        self._box = tuple(map(slice, low, ((self._head.max(0) + 1) * self._block + margin).astype(int), strict=True))
        self._box_affine = affine @ from_matvec(np.eye(3), low)
        self._voxels = voxels[self._box].copy()

    def realign(self, voxels: np.ndarray) -> float:
        """Move a frame's head onto this one's, in place. Returns how far it had moved, as a mean in mm."""
        motion, gain = self._find_motion(self._coarsened(voxels))
        moved_mm = float(np.linalg.norm(apply_affine(motion, self._points) - self._points, axis=1).mean())
        if moved_mm > MOST_MOVEMENT_MM:
            raise Withheld(f"The head moved by {moved_mm:.0f} mm between time frames. {WAY_OUT}", Cause.MOTION)
        if moved_mm > STILL_MM:
            mapping = np.linalg.inv(self._box_affine) @ motion @ self._box_affine
            # Cubic, since a linear interpolation would blur the cortex and lower a high SUVR.
            back = ndimage.affine_transform(voxels[self._box], mapping, order=3, cval=np.nan)
            voxels[self._box] = np.where(np.isnan(back), gain * self._voxels, back)
        return moved_mm

    def _find_motion(self, coarse: np.ndarray) -> tuple[np.ndarray, float]:
        """Gauss-Newton, for the map from this frame's millimetres to the other's, and the other's gain."""
        motion, to_index, head = np.eye(4), np.linalg.inv(self._coarse_affine), tuple(self._head.T)
        for sigma_mm, level in zip(SIGMAS_MM, self._levels, strict=True):
            moving, target = self._smoothed(coarse, sigma_mm), level[head].astype(float)
            slopes = np.stack([each[head] for each in np.gradient(level)], axis=1) @ to_index[:3, :3]
            design = np.column_stack([slopes, np.cross(self._points - self._centre, slopes), target])
            for _ in range(20):
                indices = apply_affine(to_index @ motion, self._points).T
                found = ndimage.map_coordinates(moving, indices, order=1, cval=np.nan)
                seen = ~np.isnan(found)
                fit = np.linalg.lstsq(design[seen].T @ design[seen], design[seen].T @ found[seen])[0]
                if (gain := fit[6]) <= 0:
                    raise Withheld(f"A time frame in the uptake window is empty. {WAY_OUT}")
                shift_mm, turn = -fit[:3] / gain, Rotation.from_rotvec(-fit[3:6] / gain)
                motion = motion @ from_matvec(turn.as_matrix(), self._centre - turn.apply(self._centre) + shift_mm)
                if np.linalg.norm(shift_mm) + 60 * turn.magnitude() < 0.02:
                    break
        if not np.corrcoef(found[seen], target[seen])[0, 1] >= LEAST_CORRELATION:
            raise Withheld(
                f"The time frames cannot be aligned: the head moved far, or counts are too few. {WAY_OUT}", Cause.MOTION
            )
        return motion, float(gain)

    def _coarsened(self, voxels: np.ndarray) -> np.ndarray:
        for axis in (2, 1, 0):
            step, along = self._block[axis], np.moveaxis(voxels, axis, 0)
            end = len(along) - len(along) % step
            voxels = np.moveaxis(reduce(np.add, (along[start:end:step] for start in range(step))), 0, axis)
        return voxels

    def _smoothed(self, coarse: np.ndarray, sigma_mm: float) -> np.ndarray:
        return ndimage.gaussian_filter(coarse, sigma_mm / voxel_sizes(self._coarse_affine), truncate=3)
