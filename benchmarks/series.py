"""Simulated DICOM series of any size."""

from copy import deepcopy

import numpy as np
from pydicom.uid import generate_uid
from scipy import ndimage

from appliance.demo.scanner import GRID, as_dicom, simulate
from tests.support.rewriting import as_frames
from tests.support.series import change
from tests.support.spoiling import moved

# The smallest that a scanner makes, for runs of many series.
SMALL = (64, 72, 45), (3.4, 3.4, 4.0), 1


def make_series(shape: tuple[int, ...], voxel_mm: tuple[float, ...], frames: int, load: float = 0.9) -> list:
    scale = np.divide(voxel_mm, GRID.spacing_mm)
    offset = (np.array(GRID.shape) - scale * shape) / 2
    volume = ndimage.affine_transform(simulate(load, seed=len(shape) + frames), scale, offset, shape, order=1)
    header = {"Rows": shape[1], "Columns": shape[0], "NumberOfSlices": shape[2], "PixelSpacing": list(voxel_mm[:2])}
    [first] = change(as_dicom(simulate())[:1], **header)
    slices = [
        change([deepcopy(first)], ImagePositionPatient=[0, 0, round(k * voxel_mm[2], 3)])[0] for k in range(shape[2])
    ]
    drifting = [moved(volume, np.diag([*voxel_mm, 1]), (n, n, 0), (n, 0, 0), 1) if n else volume for n in range(frames)]
    return as_frames(slices, [5000 * each[::-1, ::-1].T for each in drifting], 10 / frames)


def renamed(slices: list, patient: str = "DEMO") -> list:
    """The same slices, changed in place into a new study."""
    uids = {"StudyInstanceUID": generate_uid(), "SeriesInstanceUID": generate_uid(), "PatientID": patient}
    return [change([each], SOPInstanceUID=generate_uid(), **uids)[0] for each in slices]
