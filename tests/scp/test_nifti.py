import json

import nibabel as nib
import numpy as np
import pytest

from appliance.scan import Given
from appliance.scp.intake import read_scan
from appliance.scp.nifti import NiftiSeries

FRAMES = np.ones((4, 5, 6, 3), np.float32) * [100, 1, 3]
SIDECAR = {"TracerName": "AV45", "InjectionStart": 0, "FrameTimesStart": [0, 3000, 3300], "FrameDuration": [300] * 3}


def scan_with(folder, image, sidecar=None):
    nib.save(image, folder / "pet.nii.gz")
    if sidecar:
        (folder / "pet.json").write_text(json.dumps(sidecar), "utf-8-sig")
    return read_scan(NiftiSeries(folder / "pet.nii.gz"), Given(tracer="florbetapir"))


def test_a_sidecar_chooses_the_frames(tmp_path):
    scan = scan_with(tmp_path, nib.Nifti1Image(FRAMES, np.eye(4)), SIDECAR)
    assert (scan.outcome, scan.timing.frames) == ("reported", (2, 3))
    assert np.allclose(scan.arrays["voxels"], 2)


@pytest.mark.parametrize(
    ("sidecar", "words"),
    [
        (None, "needs a PET-BIDS sidecar"),
        (SIDECAR | {"TracerName": "raclopride"}, "raclopride, which is not"),
        (SIDECAR | {"FrameTimesStart": [0, 300, 600]}, "too early"),
        (SIDECAR | {"FrameDuration": "long"}, "FrameDuration"),
    ],
)
def test_frames_that_cannot_be_placed_are_refused(sidecar, words, tmp_path):
    assert words in scan_with(tmp_path, nib.Nifti1Image(FRAMES, np.eye(4)), sidecar).reason


def test_an_image_with_no_orientation_is_refused(tmp_path):
    assert "no orientation" in scan_with(tmp_path, nib.Nifti1Image(FRAMES[..., 0], None)).reason


def test_metres_and_missing_values_are_read_without_changing_the_callers_image():
    image = nib.Nifti1Image(np.full((4, 5, 6), np.nan, np.float32), np.diag([0.002, 0.002, 0.002, 1]))
    image.header.set_xyzt_units("meter")
    arrays = read_scan(NiftiSeries(image), Given(tracer="pib")).arrays
    assert np.allclose(arrays["affine"], np.diag([2, 2, 2, 1]))
    assert not arrays["voxels"].any()
    assert np.isnan(image.dataobj).all()
