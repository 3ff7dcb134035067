"""The Structured Report: Comprehensive 3D SR with TID 1500."""

from collections.abc import Iterator, Sequence

from highdicom import sr
from highdicom.coding_schemes import CodingSchemeIdentificationItem
from pydicom import Dataset
from pydicom.sr.coding import Code

from appliance.regions import PRIVATE_SCHEME, REGIONS
from appliance.reports import codes, filing, wording
from appliance.result import Result
from appliance.scan import Reference, Source
from appliance.version import PRODUCT

Group = sr.MeasurementsAndQualitativeEvaluations
CONTAINS = sr.RelationshipTypeValues.CONTAINS


def structured_report(result: Result, source: Source, predecessor: Reference | None) -> Dataset:
    observer = sr.ObserverContext(
        observer_type=sr.CodedConcept("121007", "DCM", "Device"),
        observer_identifying_attributes=sr.DeviceObserverIdentifyingAttributes(filing.device_uid(result), PRODUCT),
    )
    content = sr.MeasurementReport(
        observation_context=sr.ObservationContext(observer_device_context=observer),
        procedure_reported=codes.PROCEDURE,
        imaging_measurements=[_summary(result, source, predecessor is not None), *_regions(result)],
        title=codes.TITLE,
    )
    report = sr.Comprehensive3DSR(
        evidence=[_stand_in(source.instances[0], source)],
        content=content[0],
        sop_instance_uid=filing.new_uid(),
        instance_number=1,
        is_complete=True,
        coding_schemes=[CodingSchemeIdentificationItem(PRIVATE_SCHEME, name=f"{PRODUCT} concepts")],
        **filing.series_arguments(result, source, 1, "SR"),
    )
    # highdicom lists only instances that the content refers to, and the numbers come from them all.
    report.CurrentRequestedProcedureEvidenceSequence = [_study_item(source.instances, source)]
    if predecessor:
        report.PredecessorDocumentsSequence = [_study_item([predecessor], source)]
    return report


def _summary(result: Result, source: Source, supersedes: bool) -> Group:
    """The first group: the outcome and, as far as it allows, the Centiloid, its SUVR and the status."""
    measurements, evaluations = [], [sr.QualitativeEvaluation(codes.OUTCOME, codes.OUTCOMES[result.outcome])]
    if result.centiloid is not None and result.amyloid_status:
        measurements.append(sr.Measurement(codes.CENTILOID, result.centiloid, codes.CENTILOID_UNIT))
        evaluations.append(sr.QualitativeEvaluation(codes.STATUS, codes.STATUSES[result.amyloid_status]))
    if interval := result.centiloid_interval:
        for name, limit in ((codes.INTERVAL_LOW, interval.low), (codes.INTERVAL_HIGH, interval.high)):
            measurements.append(sr.Measurement(name, limit, codes.CENTILOID_UNIT))
    if result.suvr is not None:
        measurements.append(_suvr(codes.CENTILOID_SUVR, result.suvr, codes.CEREBELLUM))
    parameters = [f"Model {result.model_version}" if result.model_version else None, wording.equation(result)]
    group = Group(
        tracking_identifier=sr.TrackingIdentifier(filing.new_uid(), "Amyloid summary"),
        finding_sites=[sr.FindingSite(codes.CORTEX)],
        algorithm_id=sr.AlgorithmIdentification(PRODUCT, result.software_version, list(filter(None, parameters))),
        measurements=measurements,
        qualitative_evaluations=evaluations,
    )
    texts = [
        (codes.REASON, result.reason),
        (codes.TRACER, wording.tracer(result)),
        (codes.UPTAKE, wording.uptake(result)),
        (codes.COMMENT, wording.SIMULATED if source.simulated else None),
        (codes.COMMENT, wording.interval(result)),
        *((codes.COMMENT, note) for note in wording.notes(result, supersedes)),
        (codes.COMMENT, wording.DISCLAIMER),
    ]
    group[0].ContentSequence.extend([sr.TextContentItem(name, text, CONTAINS) for name, text in texts if text])
    return group


def _regions(result: Result) -> Iterator[Group]:
    for row in result.regions:
        region, reference = REGIONS[row.region], REGIONS[row.reference]
        for side, laterality in codes.SIDES.items():
            yield Group(
                tracking_identifier=sr.TrackingIdentifier(filing.new_uid(), f"{region.label}, {side}"),
                finding_sites=[sr.FindingSite(Code(*region.code), laterality)],
                measurements=[_suvr(codes.REGIONAL_SUVR, getattr(row, side), Code(*reference.code))],
            )


def _suvr(name: Code, value: float, reference: Code) -> sr.Measurement:
    measurement = sr.Measurement(name, value, codes.RATIO)
    modifier = sr.CodeContentItem(codes.REFERENCE_REGION, reference, sr.RelationshipTypeValues.HAS_CONCEPT_MOD)
    measurement[0].ContentSequence = [modifier]
    return measurement


def _stand_in(instance: Reference, source: Source) -> Dataset:
    """The least that highdicom takes as a source image."""
    dataset = Dataset()
    for keyword in filing.TYPE_2:
        setattr(dataset, keyword, None)
    dataset.StudyInstanceUID, dataset.SeriesInstanceUID = source.header["StudyInstanceUID"], instance.series_uid
    dataset.SOPClassUID, dataset.SOPInstanceUID = instance.sop_class_uid, instance.sop_instance_uid
    return dataset


def _study_item(instances: Sequence[Reference], source: Source) -> Dataset:
    """Instances of one series, as the Hierarchical SOP Instance Reference Macro (PS3.3 C.17-3)."""
    study, series = Dataset(), Dataset()
    series.SeriesInstanceUID = instances[0].series_uid
    series.ReferencedSOPSequence = [filing.instance_item(instance) for instance in instances]
    study.StudyInstanceUID, study.ReferencedSeriesSequence = source.header["StudyInstanceUID"], [series]
    return study
