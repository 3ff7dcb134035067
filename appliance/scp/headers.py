"""Reading the few things that intake needs from one DICOM header."""

import math
import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

import numpy as np
from pydicom import Dataset, uid
from pydicom.dataelem import RawDataElement, convert_raw_data_element
from pydicom.multival import MultiValue
from pydicom.tag import Tag

from appliance.scan import RECONSTRUCTION, SCANNER, Reference, Source
from appliance.version import PRODUCT

CLASSIC_PET = uid.PositronEmissionTomographyImageStorage
PET_CLASSES = (CLASSIC_PET, uid.EnhancedPETImageStorage, uid.LegacyConvertedEnhancedPETImageStorage)

# What a report needs in order to be filed with its source, and to say whose it is.
PATIENT_AND_STUDY = (
    *("SpecificCharacterSet", "PatientName", "PatientID", "IssuerOfPatientID", "PatientBirthDate", "PatientSex"),
    *("StudyInstanceUID", "StudyDate", "StudyTime", "StudyID", "AccessionNumber", "StudyDescription"),
    *("ReferringPhysicianName", "PatientAge", "PatientSize", "PatientWeight"),
)
SERIES = (
    *("SeriesNumber", "SeriesDescription", "AcquisitionDate", "FrameOfReferenceUID", "SyntheticData"),
    *SCANNER,
    *RECONSTRUCTION,
)


def values(header: Dataset, keyword: str) -> list[Any]:
    """An attribute's values, however many. One that is absent, empty or malformed has none."""
    if (element := header.get_item(_tag(keyword), keep_deferred=True)) is None:
        return []
    encoding = header.original_character_set
    try:
        if isinstance(element, RawDataElement) and element.value is not None and encoding:
            value = _decoded(element[:4], element[5:], encoding if isinstance(encoding, str) else tuple(encoding))
        else:
            value = header[element.tag].value
    except ValueError:
        return []
    if value is None or value == "":
        return []
    return list(value) if isinstance(value, MultiValue) else [value]


_tag = cache(Tag)


@lru_cache(maxsize=1024)
def _decoded(content: tuple[Any, ...], layout: tuple[Any, ...], encoding: str | tuple[str, ...]) -> Any:
    """The slices of a series repeat nearly all their values, and decoding is most of the cost of reading them."""
    # Its place in the file, which lies between the two, differs from slice to slice.
    element = RawDataElement._make((*content, 0, *layout))
    return convert_raw_data_element(element, encoding=encoding if isinstance(encoding, str) else list(encoding)).value


def text(header: Dataset, keyword: str) -> str:
    return "\\".join(map(str, values(header, keyword)))


def numbers(header: Dataset, keyword: str, count: int) -> np.ndarray | None:
    """Exactly `count` finite numbers, or None."""
    try:
        found = np.array(values(header, keyword), dtype=float)
    except ValueError:
        return None
    return found if len(found) == count and np.isfinite(found).all() else None


def number(header: Dataset, keyword: str) -> float | None:
    found = numbers(header, keyword, 1)
    return None if found is None else float(found[0])


def is_pet_image(header: Dataset) -> bool:
    """False for the rest of a study: CT, screen captures, reports, MIPs stored as PET, and our own images."""
    if text(header, "Manufacturer") == PRODUCT:
        return False
    kinds = {*values(header, "SeriesType"), *values(header, "ImageType")}
    return text(header, "SOPClassUID") in PET_CLASSES and not kinds & {"REPROJECTION", "MIP", "MAX_IP", "LOCALIZER"}


def is_corrected(header: Dataset) -> bool:
    """For attenuation."""
    return "ATTN" in values(header, "CorrectedImage")


def declared_planes(header: Dataset) -> int | None:
    """How many planes the series has, by PS3.3 C.8.9.1. Static series often hold a stray NumberOfTimeSlices."""
    factors = {"DYNAMIC": ["NumberOfTimeSlices"], "GATED": ["NumberOfRRIntervals", "NumberOfTimeSlots"]}
    kind = text(header, "SeriesType").split("\\")[0]
    counts = [number(header, keyword) or 0 for keyword in ("NumberOfSlices", *factors.get(kind, []))]
    return int(math.prod(counts)) or None


def depth_mm(header: Dataset) -> float | None:
    """The slice's position along its own normal."""
    position, cosines = numbers(header, "ImagePositionPatient", 3), numbers(header, "ImageOrientationPatient", 6)
    if position is None or cosines is None:
        return None
    return float(np.linalg.det([cosines[:3], cosines[3:], position]))


def source_of(first: Dataset, instances: Iterable[Dataset]) -> Source:
    header = {keyword: value for keyword in (*PATIENT_AND_STUDY, *SERIES) if (value := text(first, keyword))}
    if "SpecificCharacterSet" in header:
        header["SpecificCharacterSet"] = re.sub(r"ISO.IR.", "ISO_IR ", header["SpecificCharacterSet"])
    series_uid = text(first, "SeriesInstanceUID")
    references = [
        Reference(
            sop_class_uid=text(each, "SOPClassUID"),
            sop_instance_uid=text(each, "SOPInstanceUID"),
            series_uid=series_uid,
        )
        for each in instances
    ]
    return Source(header=header, instances=tuple(references))
