"""All the DICOM objects of one report."""

import numpy as np
import pypdfium2
from highdicom import SOPClass
from highdicom.sc import SCImage
from highdicom.sr import CodedConcept
from pydicom import Dataset
from pydicom.uid import EncapsulatedPDFStorage

from appliance.reports import codes, filing
from appliance.reports.sr import structured_report
from appliance.result import Result
from appliance.scan import Reference, Source
from appliance.version import PRODUCT

# A page fills a 2-megapixel portrait monitor at 1:1.
PAGE_ROWS = 1600


def build_objects(result: Result, pdf: bytes, predecessor: Reference | None = None) -> dict[str, Dataset]:
    """The SR, the pages and the PDF by file name, each with new UIDs. A scan that was not DICOM gets none."""
    source = result.source
    if source is None:
        return {}
    objects = {filing.SR_NAME: structured_report(result, source, predecessor)}
    objects |= {f"page-{page.InstanceNumber}.dcm": page for page in _pages(result, source, pdf)}
    objects["pdf.dcm"] = _encapsulated(result, source, pdf)
    for dataset in objects.values():
        filing.file_in_study(dataset, source)
    return objects


def _pages(result: Result, source: Source, pdf: bytes) -> list[Dataset]:
    series = filing.series_arguments(result, source, 2, "pages")
    pages: list[Dataset] = []
    with pypdfium2.PdfDocument(pdf) as document:
        for number, page in enumerate(document, start=1):
            bitmap = page.render(scale=PAGE_ROWS / page.get_height(), rev_byteorder=True)
            image = SCImage(
                pixel_array=np.array(bitmap.to_numpy()[:PAGE_ROWS, :, :3]),
                photometric_interpretation="RGB",
                bits_allocated=8,
                coordinate_system="PATIENT",
                patient_orientation=("L", "F"),
                study_instance_uid=source.header["StudyInstanceUID"],
                sop_instance_uid=filing.new_uid(),
                instance_number=number,
                **series,
            )
            # highdicom asks for an orientation, but a page has none.
            image.PatientOrientation = []
            image.BurnedInAnnotation, image.BodyPartExamined = "YES", "BRAIN"
            pages.append(image)
    return pages


def _encapsulated(result: Result, source: Source, pdf: bytes) -> Dataset:
    """PS3.3 A.45.1, for which highdicom has no class."""
    dataset = SOPClass(
        study_instance_uid=source.header["StudyInstanceUID"],
        sop_instance_uid=filing.new_uid(),
        sop_class_uid=EncapsulatedPDFStorage,
        instance_number=1,
        modality="DOC",
        **filing.series_arguments(result, source, 3, "PDF"),
    )
    dataset.ConversionType, dataset.BurnedInAnnotation, dataset.VerificationFlag = "WSD", "YES", "UNVERIFIED"
    dataset.AcquisitionDateTime = None
    dataset.DocumentTitle = f"{PRODUCT} report"
    dataset.ConceptNameCodeSequence = [CodedConcept.from_code(codes.TITLE)]
    dataset.SourceInstanceSequence = [filing.instance_item(instance) for instance in source.instances]
    dataset.MIMETypeOfEncapsulatedDocument = "application/pdf"
    dataset.EncapsulatedDocument = pdf + b"\0" * (len(pdf) % 2)
    dataset.EncapsulatedDocumentLength = len(pdf)
    return dataset
