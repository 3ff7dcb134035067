"""What can go wrong with a scan, done to a volume whose axes run roughly along x, y and z."""

from dataclasses import dataclass
from functools import cached_property

import nibabel as nib
import numpy as np
import torch
from nibabel.affines import apply_affine, from_matvec, voxel_sizes
from scipy import ndimage
from scipy.spatial.transform import Rotation

from appliance.config import Inference
from appliance.inference.analysis import volume_from
from appliance.inference.model import load_model
from appliance.inference.pose import find_pose


def moved(volume, affine, shift_mm, degrees, order=3):
    """The head turned about its centre of mass, and then shifted."""
    centre = apply_affine(affine, ndimage.center_of_mass(volume))
    turn = Rotation.from_rotvec(degrees, degrees=True).as_matrix()
    motion = from_matvec(turn, centre - turn @ centre + shift_mm)
    mapping = np.linalg.inv(motion @ affine) @ affine
    return ndimage.affine_transform(volume, mapping, order=order, mode="nearest")


@dataclass(frozen=True)
class Subject:
    """A scan, and the affine from its voxel indices to MNI space, which says where to spoil it."""

    volume: np.ndarray
    affine: np.ndarray
    to_mni: np.ndarray

    @cached_property
    def mni(self):
        return apply_affine(self.to_mni, np.moveaxis(np.indices(self.volume.shape, np.float32), 0, -1))

    def distance_mm(self, point):
        return np.linalg.norm(self.mni - point, axis=-1)

    def slice_at(self, point):
        return round(apply_affine(np.linalg.inv(self.to_mni), point)[2])

    @property
    def level(self):
        """About that of the whole cerebellum."""
        return self.volume[self.distance_mm((0, -62, -34)) < 22].mean()

    @property
    def brain(self):
        return np.linalg.norm((self.mni - (0, -18, 8)) / (68, 86, 66), axis=-1) < 1

    def smoothed(self, volume, sigma_mm):
        return ndimage.gaussian_filter(volume, sigma_mm / voxel_sizes(self.affine))


def direction(rng):
    vector = rng.normal(size=3)
    return vector / np.linalg.norm(vector)


# Each takes a Subject with slices running upwards, a severity from 0 to 1 and a generator.
# It returns the volume, or the volume and a new affine.


def cerebellum_cut_off(scan, severity, rng):
    first = max(0, scan.slice_at((0, -60, -60 + 40 * severity)))
    return scan.volume[..., first:], scan.affine @ from_matvec(np.eye(3), (0, 0, first))


def top_cut_off(scan, severity, rng):
    return scan.volume[..., : scan.slice_at((0, -30, 72 - 50 * severity))]


def side_cut_off(scan, severity, rng):
    axis, limit_mm = [(0, 70), (1, 68)][rng.integers(2)]
    return scan.volume * (scan.mni[..., axis] < limit_mm - 45 * severity)


def empty_slab(scan, severity, rng):
    volume, first = scan.volume.copy(), scan.slice_at((0, -30, rng.uniform(-48, 40)))
    volume[..., first : first + 1 + round(8 * severity)] = 0
    return volume


def wrongly_scaled_slices(scan, severity, rng):
    volume = scan.volume.copy()
    volume[..., : scan.slice_at((0, -30, rng.uniform(-35, 10)))] *= (1.02 + 0.4 * severity) ** rng.choice([-1, 1])
    return volume


def wrong_orientation(scan, severity, rng):
    order, signs = [
        ((0, 1, 2), (1, -1, 1)),
        ((0, 1, 2), (1, 1, -1)),
        ((0, 1, 2), (-1, -1, 1)),
        ((0, 1, 2), (-1, 1, -1)),
        ((1, 0, 2), (1, 1, 1)),
        ((0, 2, 1), (1, 1, 1)),
        ((0, 2, 1), (1, -1, 1)),
        ((2, 1, 0), (1, 1, 1)),
    ][rng.integers(8)]
    return scan.volume, from_matvec(np.eye(3)[list(order)] * signs) @ scan.affine


def wrong_voxel_size(scan, severity, rng):
    axes = np.array([(1, 1, 1), (1, 1, 0), (0, 0, 1)][rng.integers(3)])
    return scan.volume, scan.affine @ np.diag([*(1.05 + 0.7 * severity) ** (axes * rng.choice([-1, 1])), 1])


def motion(scan, severity, rng):
    """The head lay in two places, for about half of the scan each."""
    shift_mm, degrees = (4 + 20 * severity) * direction(rng), 12 * severity * direction(rng)
    return scan.volume + rng.uniform(0.6, 1) * moved(scan.volume, scan.affine, shift_mm, degrees, order=1)


def no_attenuation_correction(scan, severity, rng):
    """Each voxel keeps the mean transmission of the lines through it, in a head of water."""
    steps = np.maximum(1, np.round(5 / voxel_sizes(scan.affine))).astype(int)
    head = np.linalg.norm((scan.mni - (0, -15, -5)) / (84, 104, 102), axis=-1) < 1
    head |= (scan.mni[..., 2] < -5) & (np.linalg.norm((scan.mni[..., :2] - (0, -10)) / (74, 96), axis=-1) < 1)
    coarse = np.pad(head[:: steps[0], :: steps[1], :: steps[2]].astype(np.float32), [(12, 12), (12, 12), (0, 0)])
    kept = np.zeros_like(coarse)
    for degrees in range(0, 180, 15):
        path_mm = (
            ndimage.rotate(coarse, degrees, reshape=False, order=1).sum(0) * steps[0] * voxel_sizes(scan.affine)[0]
        )
        kept += ndimage.rotate(
            np.broadcast_to(np.exp(-0.0096 * path_mm), coarse.shape), -degrees, reshape=False, order=1, mode="nearest"
        )
    return scan.volume * ndimage.affine_transform(
        kept, 1 / steps, (12, 12, 0), scan.volume.shape, order=1, mode="nearest"
    )


def saturation(scan, severity, rng):
    return np.minimum(scan.volume, np.quantile(scan.volume[scan.brain], 1 - 0.002 * 300**severity))


def few_counts(scan, severity, rng):
    grain = scan.smoothed(rng.standard_normal(scan.volume.shape, np.float32), 1.7)
    spread = 0.1 * 15**severity * np.sqrt(scan.volume.clip(0) * scan.level)
    return (scan.volume + spread * grain / grain.std()).clip(0)


def cerebellar_lesion(scan, severity, rng):
    centre = rng.uniform((-36, -72, -44), (36, -54, -28))
    lesion = scan.smoothed((scan.distance_mm(centre) < 8 + 20 * severity).astype(np.float32), 2.5)
    return scan.volume * (1 - rng.uniform(0.6, 0.9) * lesion)


def added_background(scan, severity, rng):
    """As from a wrong rescale intercept."""
    return scan.volume + 0.02 * 25**severity * scan.level


def heavy_smoothing(scan, severity, rng):
    return scan.smoothed(scan.volume, (5 + 13 * severity) / 2.355)


def no_brain(scan, severity, rng):
    return scan.volume * (1 - scan.smoothed(scan.brain.astype(np.float32), 4))


SPOILERS = {
    spoil.__name__.replace("_", " "): spoil
    for spoil in (
        *(cerebellum_cut_off, top_cut_off, side_cut_off, empty_slab, wrongly_scaled_slices, wrong_orientation),
        *(wrong_voxel_size, motion, no_attenuation_correction, saturation, few_counts, cerebellar_lesion),
        *(added_background, heavy_smoothing, no_brain),
    )
}


def spoiled(scan, name, severity, rng):
    made = SPOILERS[name](scan, severity, rng)
    volume, affine = made if isinstance(made, tuple) else (made, scan.affine)
    return nib.Nifti1Image(volume.astype(np.float32), affine)


def subject_of(image):
    """The node's own pose says where the head's parts are."""
    image = nib.as_closest_canonical(image)
    volume = np.nan_to_num(image.get_fdata(dtype=np.float32))
    with torch.inference_mode():
        pose = find_pose(volume_from(volume, image.affine), load_model(Inference()).pose)
    return Subject(volume, image.affine, np.linalg.inv(pose.to_scanner) @ image.affine)
