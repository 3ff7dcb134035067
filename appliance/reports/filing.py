"""What every object has in common: its place in the source's study, and who made it."""

import uuid
from datetime import datetime
from typing import Any

from pydicom import Dataset, config
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import DataElement
from pydicom.uid import ExplicitVRLittleEndian, generate_uid

from appliance.config import Kind
from appliance.reports.document import Document
from appliance.result import Result
from appliance.scan import Reference, Source
from appliance.version import PRODUCT

TYPE_2 = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex"),
    *("StudyInstanceUID", "StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
)
OPTIONAL = ("IssuerOfPatientID", "StudyDescription", "PatientAge", "PatientSize", "PatientWeight")
LABELS = {Kind.SR: "SR", Kind.PAGES: "pages", Kind.PDF: "PDF", Kind.SEGMENTATION: "regions", Kind.RESLICED: "AC-PC"}
SR_NAME = "sr.dcm"


def new_uid() -> str:
    return generate_uid(prefix=None)


def device_uid(result: Result) -> str:
    """Changes with the software and with the model, as IHE's AI Results profile asks."""
    return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, f'{PRODUCT} {result.software_version} {result.model_version}').int}"


def series_arguments(document: Document, source: Source, kind: Kind) -> dict[str, Any]:
    """highdicom's arguments for a new series. Its number and description tell which source it reports on."""
    result, number = document.result, source.header.get("SeriesNumber", "")
    number = number if number.isdecimal() and len(number) <= 8 else ""
    now = datetime.now()
    return {
        "series_instance_uid": new_uid(),
        "series_number": document.settings.first_series_number + 10 * int(number or 0) + list(Kind).index(kind) + 1,
        "series_description": "SIMULATED " * source.simulated
        + f"{PRODUCT} {'report' if result.suvr else 'notice'}"
        + (f" on series {number}" if number else "")
        + f" ({LABELS[kind]})",
        "series_date": now.date(),
        "series_time": now.time(),
        "content_date": now.date(),
        "content_time": now.time(),
        "manufacturer": PRODUCT,
        "manufacturer_model_name": "amyloid-node",
        "software_versions": result.software_version,
        "transfer_syntax_uid": ExplicitVRLittleEndian,
    }


def file_in_study(dataset: Dataset, source: Source, own_words: str) -> None:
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
    # The site's own words may be in a script that the source's character set lacks.
    if not own_words.isascii():
        dataset.SpecificCharacterSet = "ISO_IR 192"


def sign(dataset: Dataset, document: Document) -> None:
    """Name the algorithm as IHE's AI Results profile asks, and the site."""
    equipment, purpose = Dataset(), Dataset()
    purpose.CodeValue, purpose.CodingSchemeDesignator, purpose.CodeMeaning = "109102", "DCM", "Processing Equipment"
    equipment.PurposeOfReferenceCodeSequence = [purpose]
    equipment.Manufacturer, equipment.ManufacturerModelName = PRODUCT, dataset.ManufacturerModelName
    equipment.SoftwareVersions = list(filter(None, [document.result.software_version, document.result.model_version]))
    equipment.DeviceUID = device_uid(document.result)
    dataset.ContributingEquipmentSequence = [equipment]
    if institution := document.settings.institution:
        dataset.InstitutionName = institution


def stand_in(instance: Reference, source: Source) -> Dataset:
    """The least that highdicom takes as a source image."""
    dataset = Dataset()
    for keyword in TYPE_2:
        setattr(dataset, keyword, None)
    dataset.StudyInstanceUID, dataset.SeriesInstanceUID = source.header["StudyInstanceUID"], instance.series_uid
    dataset.SOPClassUID, dataset.SOPInstanceUID = instance.sop_class_uid, instance.sop_instance_uid
    return dataset


def instance_item(reference: Reference) -> Dataset:
    item = Dataset()
    item.ReferencedSOPClassUID = reference.sop_class_uid
    item.ReferencedSOPInstanceUID = reference.sop_instance_uid
    return item


def reference_to(dataset: Dataset) -> Reference:
    return Reference(
        sop_class_uid=dataset.SOPClassUID, sop_instance_uid=dataset.SOPInstanceUID, series_uid=dataset.SeriesInstanceUID
    )
