"""What every object has in common: its place in the source's study, and who made it."""

import uuid
from datetime import datetime
from typing import Any

from pydicom import Dataset, config
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import DataElement
from pydicom.uid import ExplicitVRLittleEndian, generate_uid

from appliance.result import Result
from appliance.scan import Reference, Source
from appliance.version import PRODUCT

TYPE_2 = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex"),
    *("StudyInstanceUID", "StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
)
OPTIONAL = ("IssuerOfPatientID", "StudyDescription", "PatientAge", "PatientSize", "PatientWeight", "SyntheticData")
FIRST_SERIES_NUMBER = 9000
SR_NAME = "sr.dcm"


def new_uid() -> str:
    return generate_uid(prefix=None)


def device_uid(result: Result) -> str:
    """Changes with the software and with the model, as IHE's AI Results profile asks."""
    return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, f'{PRODUCT} {result.software_version} {result.model_version}').int}"


def series_arguments(result: Result, source: Source, offset: int, kind: str) -> dict[str, Any]:
    """highdicom's arguments for a new series. Its number and description tell which source it reports on."""
    number = source.header.get("SeriesNumber", "")
    number = number if number.isdecimal() and len(number) <= 8 else ""
    now = datetime.now()
    return {
        "series_instance_uid": new_uid(),
        "series_number": FIRST_SERIES_NUMBER + 10 * int(number or 0) + offset,
        "series_description": f"{PRODUCT} {'report' if result.suvr else 'notice'}"
        + (f" on series {number}" if number else "")
        + f" ({kind})",
        "series_date": now.date(),
        "series_time": now.time(),
        "content_date": now.date(),
        "content_time": now.time(),
        "manufacturer": PRODUCT,
        "manufacturer_model_name": "amyloid-node",
        "software_versions": result.software_version,
        "transfer_syntax_uid": ExplicitVRLittleEndian,
    }


def file_in_study(dataset: Dataset, source: Source) -> None:
    """Give an object its source's patient and study, to the letter, even where those break the standard.

    highdicom would reject such values, but a PACS matches on them, so they are copied in afterwards.
    """
    header = source.header
    for keyword in (*TYPE_2, *(each for each in (*OPTIONAL, "SpecificCharacterSet") if each in header)):
        value = header.get(keyword, "")
        try:
            element = DataElement(keyword, dictionary_VR(keyword), value, validation_mode=config.IGNORE)
        except ValueError:  # Text where a number belongs, such as a weight of "72,5".
            continue
        dataset.add(element)
    # Text with no character set stated was read as Latin-1.
    if "SpecificCharacterSet" not in header and not all(value.isascii() for value in header.values()):
        dataset.SpecificCharacterSet = "ISO_IR 100"


def instance_item(reference: Reference) -> Dataset:
    item = Dataset()
    item.ReferencedSOPClassUID = reference.sop_class_uid
    item.ReferencedSOPInstanceUID = reference.sop_instance_uid
    return item


def reference_to(dataset: Dataset) -> Reference:
    return Reference(
        sop_class_uid=dataset.SOPClassUID, sop_instance_uid=dataset.SOPInstanceUID, series_uid=dataset.SeriesInstanceUID
    )
