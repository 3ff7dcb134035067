"""Small PET series with known contents."""

from io import BytesIO

import numpy as np
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, PositronEmissionTomographyImageStorage, generate_uid

from appliance.scan import Given
from appliance.scp.files import find_one
from appliance.scp.intake import read_scan

VOXELS = np.arange(1, 121, dtype=np.int16).reshape(6, 5, 4)  # slice, row, column


def code(value, scheme, meaning=""):
    item = Dataset()
    item.CodeValue, item.CodingSchemeDesignator, item.CodeMeaning = value, scheme, meaning
    return item


def change(datasets, **attributes):
    """Set attributes, or with None remove them. Those of the radiopharmaceutical go into its sequence."""
    for dataset in datasets:
        for keyword, value in attributes.items():
            target = dataset.RadiopharmaceuticalInformationSequence[0] if keyword.startswith("Radio") else dataset
            if value is None:
                target.pop(keyword, None)
            else:
                setattr(target, keyword, value)
    return datasets


def pet(voxels=VOXELS, **attributes):
    """A static florbetapir series from 50 to 60 min, in axial slices 3 mm apart."""
    study, series, slices = generate_uid(), generate_uid(), []
    for index, plane in enumerate(voxels):
        dataset = Dataset()
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        dataset.SOPClassUID, dataset.Modality = PositronEmissionTomographyImageStorage, "PT"
        dataset.StudyInstanceUID, dataset.SeriesInstanceUID = study, series
        dataset.PatientName, dataset.PatientID, dataset.PatientBirthDate = "Quimby^Rosalind", "MRN-774411", "19470305"
        dataset.SeriesNumber, dataset.SeriesDescription, dataset.SeriesType = 4, "PET Brain", ["STATIC", "IMAGE"]
        dataset.NumberOfSlices, dataset.InstanceNumber = len(voxels), index + 1
        dataset.AcquisitionDate, dataset.AcquisitionTime, dataset.ActualFrameDuration = "20260302", "095000", 600_000
        dataset.CorrectedImage, dataset.DecayCorrection = ["ATTN", "DECY"], "START"
        dataset.ImageOrientationPatient, dataset.ImagePositionPatient = [1, 0, 0, 0, 1, 0], [0, 0, 3 * index]
        dataset.PixelSpacing, dataset.RescaleSlope, dataset.RescaleIntercept = [2, 2], 1, 0
        dataset.RadiopharmaceuticalInformationSequence = [Dataset()]
        dataset.set_pixel_data(plane, "MONOCHROME2", 16)
        slices.append(dataset)
    change(slices, Radiopharmaceutical="Florbetapir", RadiopharmaceuticalStartTime="090000")
    return change(slices, **{"RadionuclideHalfLife": 6586.2, **attributes})


def dynamic(frames, **attributes):
    """Frames of (start in minutes after injection, minutes long, gain on VOXELS), numbered against time."""
    slices = []
    for start, length, gain in reversed(frames):
        time = f"{9 + start // 60:02}{start % 60:02}00"
        slices += pet(AcquisitionTime=time, ActualFrameDuration=60_000 * length, RescaleSlope=gain)
    for number, dataset in enumerate(slices, start=1):
        dataset.InstanceNumber = number
    shared = {keyword: slices[0].get(keyword) for keyword in ("StudyInstanceUID", "SeriesInstanceUID")}
    return change(slices, SeriesType=["DYNAMIC", "IMAGE"], NumberOfTimeSlices=len(frames), **shared, **attributes)


def encode(dataset):
    file = BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


def write(slices, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for index, dataset in enumerate(slices):
        (folder / f"{index:04}.dcm").write_bytes(encode(dataset))
    return folder


def scan_of(slices, folder, **given):
    return read_scan(find_one(write(slices, folder)), Given(**given))
