"""The two objects that a viewer shows beside the source: the regions, and the scan in the AC-PC plane."""

from collections.abc import Iterable

import numpy as np
from highdicom import AlgorithmIdentificationSequence, SOPClass, Volume, seg
from highdicom.sr import CodedConcept
from pydicom import Dataset
from pydicom.sr.coding import Code
from pydicom.uid import PositronEmissionTomographyImageStorage
from scipy import ndimage

from appliance.config import Kind
from appliance.regions import OUTLINED
from appliance.reports import codes, filing
from appliance.reports.document import Document
from appliance.reports.figures import brightest
from appliance.scan import Source
from appliance.version import PRODUCT

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
ANATOMY = Code("91723000", "SCT", "Anatomical Structure")
NEURAL_NETWORK = Code("123110", "DCM", "Artificial Intelligence")
STORED_PER_SUVR = 2000


def segmentation(document: Document, source: Source) -> Dataset:
    """A segment for each side of each region, on the source's own voxels."""
    result, arrays = document.result, document.result.arrays
    algorithm = AlgorithmIdentificationSequence(PRODUCT, NEURAL_NETWORK, result.software_version)
    numbers, descriptions = np.zeros(arrays["upright_parcels"].max() + 1000, np.uint8), []
    for number, (region, side) in enumerate(
        ((each, side) for each in OUTLINED for side in codes.LATERALITIES), start=1
    ):
        numbers[list(getattr(region, side))] = number
        description = seg.SegmentDescription(
            number, f"{region.label}, {side}", ANATOMY, Code(*region.code), "AUTOMATIC", algorithm
        )
        description.SegmentedPropertyTypeCodeSequence[0].SegmentedPropertyTypeModifierCodeSequence = [
            CodedConcept.from_code(codes.LATERALITIES[side])
        ]
        descriptions.append(description)

    # Slice, row, column. A tilted gantry's slices are sheared, and a Segmentation's may not be.
    affine = arrays["scan_affine"][:, [2, 1, 0, 3]]
    normal = np.cross(affine[:3, 1], affine[:3, 2])
    affine[:3, 0] = normal * (affine[:3, 0] @ normal) / (normal @ normal)
    to_upright = np.linalg.inv(arrays["upright_to_scanner"]) @ affine
    labels = ndimage.affine_transform(
        numbers[arrays["upright_parcels"]], to_upright, output_shape=tuple(arrays["scan_shape"][::-1]), order=0
    )
    volume = Volume(labels, RAS_TO_LPS @ affine, "PATIENT")
    image = filing.stand_in(source.instances[0], source)
    image.FrameOfReferenceUID, (image.Rows, image.Columns) = source.header["FrameOfReferenceUID"], labels.shape[1:]
    image.ImagePositionPatient, image.ImageOrientationPatient = [0, 0, 0], [1, 0, 0, 0, 1, 0]
    image.Modality, image.PixelSpacing, image.SliceThickness = "PT", [1, 1], 1
    dataset = seg.Segmentation(
        [image],
        volume,
        "BINARY",
        descriptions,
        sop_instance_uid=filing.new_uid(),
        instance_number=1,
        device_serial_number=filing.device_uid(result),
        **filing.series_arguments(document, source, Kind.SEGMENTATION),
    )
    # The regions come from the whole series, and not from the one instance that highdicom was shown.
    dataset.SourceImageSequence = [filing.instance_item(each) for each in source.instances]
    dataset.ReferencedSeriesSequence[0].ReferencedInstanceSequence = dataset.SourceImageSequence
    dataset.LossyImageCompression = "00"
    return dataset


def resliced(document: Document, source: Source) -> list[Dataset]:
    """PS3.3 A.21. The values are SUVRs over the whole cerebellum, and the positions are the scanner's."""
    arrays = document.result.arrays
    planes = np.rint(STORED_PER_SUVR * arrays["upright"][::-1, ::-1].T).clip(0, 2**15 - 1).astype(np.int16)
    affine = RAS_TO_LPS @ arrays["upright_to_scanner"]
    spacing_mm = float(np.linalg.norm(affine[:3, 0]))
    white = brightest(document.result)
    series = filing.series_arguments(document, source, Kind.RESLICED)
    shared = {
        "ImageType": ["DERIVED", "PRIMARY"],
        "DerivationDescription": "Averaged, resliced in the AC-PC plane, and divided by the whole cerebellum",
        "FrameOfReferenceUID": source.header.get("FrameOfReferenceUID") or filing.new_uid(),
        "ImageOrientationPatient": _decimals(-affine[:3, :2].T.flatten() / spacing_mm),
        "PixelSpacing": _decimals([spacing_mm] * 2),
        "SliceThickness": _decimals([spacing_mm]),
        "BodyPartExamined": "BRAIN",
        "SeriesType": ["STATIC", "IMAGE"],
        "NumberOfSlices": len(planes),
        "Units": "NONE",
        "CountsSource": "EMISSION",
        "CorrectedImage": ["ATTN"],
        "DecayCorrection": "NONE",
        "FrameReferenceTime": 0,
        "RescaleIntercept": 0,
        "RescaleSlope": 1 / STORED_PER_SUVR,
        "WindowCenter": _decimals([white / 2]),
        "WindowWidth": _decimals([max(white, 1)]),
        **dict.fromkeys(("PositionReferenceIndicator", "CollimatorType", "ActualFrameDuration")),
        **dict.fromkeys(("AcquisitionDate", "AcquisitionTime")),
        **{f"{name}Sequence": [] for name in ("RadiopharmaceuticalInformation", "AcquisitionContext")},
        **{f"Patient{name}CodeSequence": [] for name in ("Orientation", "GantryRelationship")},
    }
    slices: list[Dataset] = []
    for index, plane in enumerate(planes):
        dataset = SOPClass(
            study_instance_uid=source.header["StudyInstanceUID"],
            sop_instance_uid=filing.new_uid(),
            sop_class_uid=PositronEmissionTomographyImageStorage,
            instance_number=index + 1,
            modality="PT",
            **series,
        )
        for keyword, value in shared.items():
            setattr(dataset, keyword, value)
        dataset.ImageIndex = index + 1
        dataset.ImagePositionPatient = _decimals((affine @ [plane.shape[1] - 1, plane.shape[0] - 1, index, 1])[:3])
        dataset.set_pixel_data(plane, "MONOCHROME2", 16, generate_instance_uid=False)
        slices.append(dataset)
    return slices


def _decimals(values: Iterable[float]) -> list[str]:
    return [f"{value:.6f}" for value in values]
