import tempfile
from copy import deepcopy
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid

from appliance.scp.files import find_one, find_series
from appliance.scp.intake import read_scan, read_volume
from tests.support.rewriting import rewrite
from tests.support.series import VOXELS, change, pet, scan_of, write

ANGLES = st.tuples(*[st.floats(-3.14, 3.14)] * 3)
SPACINGS = st.tuples(*[st.floats(0.8, 5)] * 3)


@given(ANGLES, SPACINGS, st.sampled_from([-1, 1]), st.permutations(range(6)), st.floats(-9, 9))
def test_every_pixel_lands_where_its_header_puts_it(angles, spacing, direction, order, exponent):
    along_row, along_column, normal = nib.eulerangles.euler2mat(*angles).T
    slices, expected = pet(InstanceNumber=None), {}
    for index, dataset in enumerate(slices):
        corner = np.array([-90, 30, -700]) + direction * index * spacing[2] * normal
        dataset.ImagePositionPatient = [f"{each:.5f}" for each in corner]
        dataset.ImageOrientationPatient = [f"{each:.7f}" for each in (*along_row, *along_column)]
        dataset.PixelSpacing = [f"{each:.6f}" for each in spacing[:2]]
        dataset.RescaleSlope = f"{(index + 1) * 10**exponent:.7g}"
        for row, column in np.ndindex(VOXELS.shape[1:]):
            lps = corner + row * spacing[0] * along_column + column * spacing[1] * along_row
            expected[tuple(lps * [-1, -1, 1])] = int(VOXELS[index, row, column]) * float(dataset.RescaleSlope)
    with tempfile.TemporaryDirectory() as folder:
        arrays = scan_of([slices[index] for index in order], Path(folder)).arrays
    indices = nib.affines.apply_affine(np.linalg.inv(arrays["affine"]), list(expected))
    assert np.allclose(indices, indices.round(), atol=1e-3)
    assert indices.min() > -0.5
    assert np.allclose(arrays["voxels"][tuple(indices.round().astype(int).T)], list(expected.values()), atol=0)


IBSI = ["0_0", "1_0", *(f"2_{n}" for n in range(6)), *(f"3_{n}" for n in range(4)), "4_0", "4_1", "4_2", "5_0"]


@pytest.mark.parametrize(
    "name", ["ge_discovery_st_sts001", "ge_sts002_suv_crop", "nema_iq_bare_header", *(f"ibsi_dro_{n}" for n in IBSI)]
)
def test_series_that_others_wrote_match_dcm2niix(shared, name):
    ours = nib.as_closest_canonical(nib.Nifti1Image(*read_volume(find_one(shared / "data/dicom" / name))))
    theirs = nib.as_closest_canonical(nib.load(shared / f"data/dicom/reference/{name}.nii.gz"))
    assert np.abs(ours.get_fdata() - theirs.get_fdata()).max() <= 1e-5 * theirs.get_fdata().max()
    corners = [(0, 0, 0), np.array(ours.shape) - 1]
    assert np.allclose(*(nib.affines.apply_affine(each.affine, corners) for each in (ours, theirs)), atol=0.1, rtol=0)


@pytest.mark.parametrize(
    "command",
    ["dcmconv +ti", "dcmconv +tb", "dcmconv +td", "dcmcrle", "dcmcjpeg +e1", "dcmcjpeg +el", "dcmcjpls", "J2K"],
)
def test_lossless_transfer_syntaxes_are_bit_exact(command, tmp_path):
    voxels = np.random.default_rng(0).integers(-300, 32_000, (3, 64, 64), dtype=np.int16)
    slices = pet(voxels)
    rewrite(slices, tmp_path, command)
    assert np.array_equal(read_scan(find_one(tmp_path)).arrays["voxels"], voxels.T)


def test_the_decay_that_a_scanner_left_uncorrected_is_corrected(shared):
    """The two reference objects hold the same activity. In one, the bed positions' decay is left in."""
    raw, corrected = (read_volume(find_one(shared / f"data/dicom/ibsi_dro_{n}"))[0] for n in ("3_4", "0_0"))
    both = (raw > 0) & (corrected > 0)
    assert np.allclose(raw[both], corrected[both], rtol=2e-3)


def twice(slices):
    return [*slices, *change([deepcopy(each) for each in slices], InstanceNumber=99)]


def part(index, **attributes):
    return lambda slices: change(slices[index : index + 1], **attributes) and slices


def every(**attributes):
    return lambda slices: change(slices, **attributes)


@pytest.mark.parametrize(
    ("spoil", "outcome", "words"),
    [
        (lambda slices: slices[:-1], "withheld", "5 of its 6"),
        (lambda slices: change(slices[:2] + slices[3:], NumberOfSlices=None), "withheld", "gap of 6.0 mm"),
        (part(2, ImagePositionPatient=[0, 0, 3]), "withheld", "doubled or missing"),
        (twice, "withheld", "come twice"),
        (part(2, ImagePositionPatient=None), "withheld", "no position"),
        (part(2, ImagePositionPatient=[9, 0, 6]), "withheld", "regular stack"),
        (part(2, PixelSpacing=[2, 3]), "withheld", "regular stack"),
        (every(PixelSpacing=None), "withheld", "PixelSpacing"),
        (part(2, RescaleSlope=None), "withheld", "rescale slope"),
        (part(2, PatientID="someone else"), "withheld", "differ in PatientID"),
        (part(2, RadiopharmaceuticalStartTime="091000"), "withheld", "differ in RadiopharmaceuticalStartTime"),
        (part(2, PixelData=b"\0\0"), "withheld", "damaged"),
        (every(CorrectedImage=["DECY"]), "refused", 'Series 4 "PET Brain" is not attenuation corrected'),
        (every(CorrectedImage=None), "refused", "does not say"),
        (every(LossyImageCompression="01"), "refused", "lossy"),
        (every(Modality="NM"), "refused", "modality NM"),
        (every(SOPClassUID=uid.EnhancedPETImageStorage), "withheld", "multi-frame"),
        (every(Rows=60_000, Columns=60_000), "refused", "past the limit"),
    ],
)
def test_a_spoiled_series_gets_its_reason_and_no_image(spoil, outcome, words, tmp_path):
    scan = scan_of(spoil(pet()), tmp_path)
    assert (scan.outcome, scan.arrays) == (outcome, {})
    assert words in scan.reason
    assert scan.source.header["StudyInstanceUID"]


def test_a_file_cut_short_anywhere_gives_no_image(tmp_path):
    file = write(pet(), tmp_path) / "0003.dcm"
    whole = file.read_bytes()
    for length in range(0, len(whole), 37):
        file.write_bytes(whole[:length])
        assert not any(read_scan(found.open()).arrays for found in find_series(tmp_path))


def test_strangers_and_repeats_are_left_out_and_subfolders_are_joined(tmp_path):
    slices = pet()
    capture = change([deepcopy(slices[0])], SOPClassUID=uid.SecondaryCaptureImageStorage, SOPInstanceUID="2.25.1")
    write([*slices[:3], slices[0], *capture], tmp_path / "a")
    write(slices[3:], tmp_path / "b")
    write(pet(SeriesType=["STATIC", "REPROJECTION"]), tmp_path / "mip")
    (tmp_path / "notes.txt").write_text("not DICOM")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    [found] = find_series(tmp_path)
    assert found.place == tmp_path
    assert np.array_equal(read_scan(found.open()).arrays["voxels"], VOXELS.T)


def test_copies_of_a_series_in_two_folders_stay_apart(tmp_path):
    slices = pet()
    folders = [write(slices, tmp_path / "a"), write(change(slices, RescaleSlope=2), tmp_path / "b")]
    assert [found.place for found in find_series(tmp_path)] == folders
