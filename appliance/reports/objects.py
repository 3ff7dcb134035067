"""All the DICOM objects of one report."""

from collections.abc import Collection

import numpy as np
import pypdfium2
from highdicom import SOPClass
from highdicom.sc import SCImage
from highdicom.sr import CodedConcept
from pydicom import Dataset, uid

from appliance.config import DEFAULT_KINDS, Kind
from appliance.reports import codes, filing
from appliance.reports.document import Document
from appliance.reports.sr import structured_report
from appliance.reports.volumes import resliced, segmentation
from appliance.scan import Source
from appliance.version import PRODUCT

# Legible at 1:1 on a 2-megapixel monitor, and four pages stay under 20 MB.
PAGE_ROWS = 1400
SOP_CLASSES = {
    Kind.SR: uid.Comprehensive3DSRStorage,
    Kind.PAGES: uid.SecondaryCaptureImageStorage,
    Kind.PDF: uid.EncapsulatedPDFStorage,
    Kind.SEGMENTATION: uid.SegmentationStorage,
    Kind.RESLICED: uid.PositronEmissionTomographyImageStorage,
}


def build_objects(document: Document, pdf: bytes, kinds: Collection[Kind] = DEFAULT_KINDS) -> dict[str, Dataset]:
    """The objects by file name, each with new UIDs. A scan that was not DICOM gets none."""
    result, source = document.result, document.result.source
    if source is None:
        return {}
    # The SR is always made, since the next report on the series names it as its predecessor.
    objects = {filing.SR_NAME: structured_report(document, source)}
    if Kind.PAGES in kinds:
        objects |= {f"{Kind.PAGES}-{page.InstanceNumber}.dcm": page for page in _pages(document, source, pdf)}
    if Kind.SEGMENTATION in kinds and "upright" in result.arrays and "FrameOfReferenceUID" in source.header:
        objects[f"{Kind.SEGMENTATION}.dcm"] = segmentation(document, source)
    if Kind.RESLICED in kinds and "upright" in result.arrays:
        objects |= {f"{Kind.RESLICED}-{each.InstanceNumber}.dcm": each for each in resliced(document, source)}
    if Kind.PDF in kinds:
        objects[f"{Kind.PDF}.dcm"] = _encapsulated(document, source, pdf)
    own_words = document.settings.institution + (result.z_scores.database if result.z_scores else "")
    for dataset in objects.values():
        filing.sign(dataset, document)
        filing.file_in_study(dataset, source, own_words)
    return objects


def _pages(document: Document, source: Source, pdf: bytes) -> list[Dataset]:
    series = filing.series_arguments(document, source, Kind.PAGES)
    pages: list[Dataset] = []
    with pypdfium2.PdfDocument(pdf) as opened:
        for number, page in enumerate(opened, start=1):
            bitmap = page.render(scale=PAGE_ROWS / page.get_height(), rev_byteorder=True)
            image = SCImage(
                pixel_array=np.array(bitmap.to_numpy()[:PAGE_ROWS, :, :3]),
                photometric_interpretation="RGB",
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


def _encapsulated(document: Document, source: Source, pdf: bytes) -> Dataset:
    """PS3.3 A.45.1, for which highdicom has no class."""
    dataset = SOPClass(
        study_instance_uid=source.header["StudyInstanceUID"],
        sop_instance_uid=filing.new_uid(),
        sop_class_uid=SOP_CLASSES[Kind.PDF],
        instance_number=1,
        modality="DOC",
        **filing.series_arguments(document, source, Kind.PDF),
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
