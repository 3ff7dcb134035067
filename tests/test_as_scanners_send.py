"""A real scan, rewritten in the ways that senders really write, through the whole analysis."""

from copy import deepcopy

import nibabel as nib
import numpy as np
import pytest
from pydicom import uid
from pydicom.fileset import FileSet

import appliance
from tests.support.rewriting import as_frames, enhanced, feet_first, legacy_converted, read, rewrite, volume_of
from tests.support.series import change, code, write
from tests.support.spoiling import moved

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
NAME = "318614_florbetapir"


@pytest.fixture(scope="module")
def centiloid(cases):
    return appliance.quantify(cases / NAME).centiloid


@pytest.fixture
def slices(cases):
    return read(cases / NAME)


def every(**attributes):
    return lambda slices: change(slices, **attributes)


def in_suv(slices):
    for each in slices:
        each.RescaleSlope, each.Units = f"{each.RescaleSlope * 2.4e-9:.8g}", "GML"
    return slices


def coronal(slices):
    volume, first = volume_of(slices).transpose(1, 0, 2), slices[0]
    corner, (along_row, along_column) = (
        np.array(first.ImagePositionPatient),
        np.reshape(first.ImageOrientationPatient, (2, 3)),
    )
    step = np.subtract(slices[1].ImagePositionPatient, corner)
    shared = {
        "Rows": len(slices),
        "NumberOfSlices": len(volume),
        "PixelSpacing": [round(np.linalg.norm(step), 5), first.PixelSpacing[1]],
        "ImageOrientationPatient": [*along_row, *(step / np.linalg.norm(step)).round(6)],
    }
    planes = [
        change(
            [deepcopy(first)], ImagePositionPatient=list((corner + row * first.PixelSpacing[0] * along_column).round(4))
        )[0]
        for row in range(len(volume))
    ]
    return as_frames(change(planes, **shared), [volume], 10)


def with_a_stranger(slices):
    return slices + change([deepcopy(slices[9])], SOPClassUID=uid.SecondaryCaptureImageStorage, SOPInstanceUID="2.25.1")


def after_a_perfusion_phase(slices):
    volume = volume_of(slices)
    return as_frames(change(slices, AcquisitionTime="090000"), [np.sqrt(volume.clip(0))] * 5 + [volume], 10)


def left_to_decay(slices):
    volume = volume_of(slices)
    return change(as_frames(slices, [volume, volume * 0.5 ** (300 / 6586.2)], 5), DecayCorrection="NONE")


HARMLESS = {
    "tiny slopes in other units": in_suv,
    "feet first": feet_first,
    "coronal": coronal,
    "a stranger": with_a_stranger,
    "enhanced": enhanced,
    "legacy converted": legacy_converted,
    "after a perfusion phase": after_a_perfusion_phase,
    "left to decay": left_to_decay,
    "misleading times": every(SeriesTime="090000", FrameReferenceTime=0, NumberOfTimeSlices=6),
    "midnight": every(AcquisitionTime="002000", RadiopharmaceuticalStartTime="233000"),
    "an old code": every(Radiopharmaceutical="Other", RadiopharmaceuticalCodeSequence=[code("C-E0269", "SNM3")]),
    "a bare header": every(AccessionNumber=None, PatientBirthDate=None, NumberOfSlices=None, Units=None),
    "another script": every(SpecificCharacterSet="ISO IR 192", PatientName="山田^太郎", SeriesDescription="NAC FBP"),
}
HARMFUL = {
    "gap of": lambda slices: change(slices[:30] + slices[31:], NumberOfSlices=None),
    "incomplete": lambda slices: slices[:-1],
    "doubled": lambda slices: slices + change([deepcopy(slices[30])], SOPInstanceUID="2.25.1"),
    "rescale slope": lambda slices: change(slices[30:32], RescaleSlope=None) and slices,
    "not attenuation corrected": every(CorrectedImage=["DECY"]),
    "lossy": every(LossyImageCompression="01"),
    "too early": every(AcquisitionTime="090100"),
    "tracer is unknown": every(Radiopharmaceutical=None, RadiopharmaceuticalCodeSequence=None),
    "contradicts itself": every(Radiopharmaceutical="FDG"),
    "half-life": every(RadionuclideHalfLife=4057),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_form_gives_the_same_centiloid(name, slices, centiloid, tmp_path):
    result = appliance.quantify(write(HARMLESS[name](slices), tmp_path))
    assert result.centiloid == pytest.approx(centiloid, abs=0.5), result.reason


@pytest.mark.parametrize("command", ["dcmconv +tb", "dcmconv +td", "dcmcrle", "dcmcjpeg +e1", "dcmcjpls", "J2K"])
def test_compression_changes_nothing(command, slices, centiloid, tmp_path):
    assert appliance.quantify(rewrite(slices, tmp_path, command)).centiloid == centiloid


@pytest.mark.parametrize("words", HARMFUL)
def test_a_harmful_form_gives_its_cause_and_no_number(words, slices, tmp_path):
    result = appliance.quantify(write(HARMFUL[words](slices), tmp_path))
    assert (result.suvr, words in result.reason) == (None, True), result.reason


def test_a_dicomdir_stands_for_its_tree(slices, centiloid, tmp_path):
    files = FileSet()
    for each in slices:
        files.add(each)
    files.write(tmp_path)
    assert appliance.quantify(tmp_path / "DICOMDIR").centiloid == centiloid


def test_four_moving_frames_give_the_still_scans_centiloid(slices, centiloid, cases, tmp_path):
    volume = volume_of(slices)
    affine = np.diag([*nib.load(cases / f"{NAME}.nii.gz").header.get_zooms()[::-1], 1])
    motions = [((3, -2, 1), (2, 0, 1)), ((-4, 5, 4.5), (0, 3, -4)), ((8, 0, 0), (0, 0, 5))]
    frames = as_frames(slices, [volume, *(moved(volume, affine, *each) for each in motions)], 2.5)
    result = appliance.quantify(write(frames, tmp_path))
    assert result.centiloid == pytest.approx(centiloid, abs=2)
    assert (result.timing.frames, result.timing.movement_mm) == ((1, 2, 3, 4), pytest.approx(9, abs=1.5))
