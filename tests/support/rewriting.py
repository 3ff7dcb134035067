"""The same series in other forms."""

import subprocess
from copy import deepcopy
from datetime import datetime, timedelta

import numpy as np
from highdicom.legacy import LegacyConvertedEnhancedPETImage
from pydicom import Dataset, dcmread, uid

from tests.support.node import program
from tests.support.series import change, write


def read(folder):
    return sorted((dcmread(path) for path in folder.iterdir()), key=lambda each: int(each.InstanceNumber))


def rewrite(slices, folder, command):
    """Write in another transfer syntax: by a DCMTK command, or in JPEG 2000, which DCMTK lacks."""
    if command == "J2K":
        for dataset in slices:
            dataset.compress(uid.JPEG2000Lossless, generate_instance_uid=False)
        return write(slices, folder)
    name, *options = command.split()
    for file in list(write(slices, folder).iterdir()):
        subprocess.run([program(name), *options, file, file], check=True)
    return folder


def item(**attributes):
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return [dataset]


def enhanced(slices, **attributes):
    """One Enhanced PET instance, with none of classic PET's own attributes."""
    first, dataset = slices[0], Dataset()
    dataset.file_meta = deepcopy(first.file_meta)
    for element in first:
        if element.tag.group in (0x0010, 0x0028) or element.keyword.startswith(("Study", "Series", "Radio", "Mod")):
            dataset.add(deepcopy(element))
    change([dataset], SeriesType=None, CorrectedImage=None, PixelSpacing=None, RescaleSlope=None, RescaleIntercept=None)
    dataset.SOPClassUID, dataset.SOPInstanceUID = uid.EnhancedPETImageStorage, uid.generate_uid()
    dataset.ImageType = ["ORIGINAL", "PRIMARY", first.SeriesType[0], "NONE"]
    dataset.AttenuationCorrected = dataset.DecayCorrected = "YES"
    dataset.NumberOfFrames, dataset.PixelData = len(slices), b"".join(each.PixelData for each in slices)
    dataset.SharedFunctionalGroupsSequence = item(
        PixelMeasuresSequence=item(PixelSpacing=first.PixelSpacing),
        PlaneOrientationSequence=item(ImageOrientationPatient=first.ImageOrientationPatient),
    )
    dataset.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=item(ImagePositionPatient=each.ImagePositionPatient),
            PixelValueTransformationSequence=item(RescaleSlope=each.RescaleSlope, RescaleIntercept=0),
            FrameContentSequence=item(
                FrameAcquisitionDateTime=each.AcquisitionDate + each.AcquisitionTime,
                FrameAcquisitionDuration=float(each.ActualFrameDuration),
            ),
        )[0]
        for each in slices
    ]
    return change([dataset], **attributes)


def legacy_converted(slices):
    """As highdicom converts it."""
    for each in slices:
        for keyword in ("PatientSex", "AccessionNumber", "StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName"):
            each.setdefault(keyword, None)
        change([each], ImageType=["ORIGINAL", "PRIMARY"], FrameOfReferenceUID="2.25.7", SliceThickness=3)
    return [LegacyConvertedEnhancedPETImage(slices, uid.generate_uid(), 9, uid.generate_uid(), 1)]


def volume_of(slices):
    """Indexed [slice, row, column]."""
    return np.stack([each.pixel_array * np.float32(each.RescaleSlope) for each in slices])


def as_frames(slices, volumes, minutes):
    """A dynamic series with these slices' header and these volumes, one after the other."""
    start, frames = datetime.strptime(slices[0].AcquisitionTime, "%H%M%S"), []
    for number, volume in enumerate(volumes):
        for original, plane in zip(slices, volume, strict=True):
            frames.append(dataset := deepcopy(original))
            dataset.RescaleSlope = f"{max(np.abs(plane).max(), 1) / 32_000:.7g}"
            dataset.PixelData = np.rint(plane / dataset.RescaleSlope).astype(np.int16).tobytes()
            dataset.AcquisitionTime = f"{start + timedelta(minutes=number * minutes):%H%M%S}"
            dataset.SOPInstanceUID = uid.generate_uid()
    timing = {"NumberOfTimeSlices": len(volumes), "ActualFrameDuration": round(60_000 * minutes)}
    return change(frames, SeriesType=["DYNAMIC", "IMAGE"], **timing)


def feet_first(slices):
    """Each row runs the other way, and the slices come from the top down, with no numbers."""
    for each in slices:
        along_row = np.array(each.ImageOrientationPatient[:3], float)
        corner = np.array(each.ImagePositionPatient, float) + (each.Columns - 1) * each.PixelSpacing[1] * along_row
        each.PixelData = each.pixel_array[:, ::-1].tobytes()
        each.ImagePositionPatient = list(corner.round(4))
        each.ImageOrientationPatient = [*-along_row, *each.ImageOrientationPatient[3:]]
    return change(slices[::-1], InstanceNumber=None, PatientPosition="FFS")
