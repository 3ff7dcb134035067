"""The Structured Report: Comprehensive 3D SR with TID 1500."""

from collections.abc import Iterator, Sequence

from highdicom import sr
from highdicom.coding_schemes import CodingSchemeIdentificationItem
from pydicom import Dataset
from pydicom.sr.coding import Code

from appliance.config import Kind
from appliance.regions import PRIVATE_SCHEME, REGIONS, WHOLE_CEREBELLUM
from appliance.reports import codes, filing, wording
from appliance.reports.document import Document
from appliance.reports.findings import findings
from appliance.result import Result
from appliance.scan import Reference, Source
from appliance.version import PRODUCT

Group = sr.MeasurementsAndQualitativeEvaluations
CONTAINS = sr.RelationshipTypeValues.CONTAINS


def structured_report(document: Document, source: Source) -> Dataset:
    result, predecessor = document.result, document.predecessor
    observer = sr.ObserverContext(
        observer_type=sr.CodedConcept("121007", "DCM", "Device"),
        observer_identifying_attributes=sr.DeviceObserverIdentifyingAttributes(filing.device_uid(result), PRODUCT),
    )
    content = sr.MeasurementReport(
        observation_context=sr.ObservationContext(observer_device_context=observer),
        procedure_reported=codes.PROCEDURE,
        imaging_measurements=[_summary(document, source), *_regions(result)],
        title=codes.TITLE,
    )
    report = sr.Comprehensive3DSR(
        evidence=[filing.stand_in(source.instances[0], source)],
        content=content[0],
        sop_instance_uid=filing.new_uid(),
        instance_number=1,
        is_complete=True,
        coding_schemes=[CodingSchemeIdentificationItem(PRIVATE_SCHEME, name=f"{PRODUCT} concepts")],
        **filing.series_arguments(document, source, Kind.SR),
    )
    # highdicom lists only instances that the content refers to, and the numbers come from them all.
    report.CurrentRequestedProcedureEvidenceSequence = [_study_item(source.instances, source)]
    if predecessor:
        report.PredecessorDocumentsSequence = [_study_item([predecessor], source)]
    return report


def _summary(document: Document, source: Source) -> Group:
    """The first group: the outcome and, as far as it allows, the Centiloid, its SUVR, the status and the change."""
    result, change, found = document.result, document.change, dict(findings(document))
    measurements = [sr.Measurement(name, value, codes.CENTILOID_UNIT) for name, value in _centiloids(document)]
    if result.suvr is not None:
        measurements.append(_suvr(codes.CENTILOID_SUVR, result.suvr, WHOLE_CEREBELLUM.name))
    if result.resnet_suvr is not None:
        measurements.append(_suvr(codes.SECOND_SUVR, result.resnet_suvr, WHOLE_CEREBELLUM.name))
    evaluations: list[tuple[Code, Code | None]] = [
        (codes.OUTCOME, codes.OUTCOMES[result.outcome]),
        (codes.CAUSE, codes.CAUSES[result.cause] if result.cause else None),
        (codes.STATUS, codes.STATUSES[result.amyloid_status] if result.amyloid_status else None),
        (codes.SECOND_STATUS, codes.STATUSES[result.resnet_status] if result.resnet_status else None),
        (codes.NOISE, codes.NOISE_VERDICTS[change.beyond_noise] if change else None),
        *((codes.FINDING, codes.FINDINGS[finding]) for finding in found),
    ]
    parameters = [f"Model {result.model_version}" if result.model_version else None, wording.equation(result)]
    group = Group(
        tracking_identifier=sr.TrackingIdentifier(filing.new_uid(), "Amyloid summary"),
        finding_sites=[sr.FindingSite(codes.CORTEX)],
        algorithm_id=sr.AlgorithmIdentification(PRODUCT, result.software_version, list(filter(None, parameters))),
        measurements=measurements,
        qualitative_evaluations=[sr.QualitativeEvaluation(name, code) for name, code in evaluations if code],
    )
    texts = [
        (codes.REASON, result.reason),
        (codes.TRACER, wording.tracer(result)),
        (codes.UPTAKE, wording.uptake(result)),
        (codes.DICTATION, wording.dictation(document)),
        (codes.PRIOR_DATE, change and change.since.isoformat()),
        (codes.NORMALS, result.z_scores and result.z_scores.database),
        (codes.COMMENT, wording.SIMULATED if source.simulated else None),
        *((codes.COMMENT, sentence) for sentence in found.values()),
        (codes.COMMENT, change and f"{wording.noise(change)} {wording.TREATMENT}"),
        (codes.COMMENT, wording.DISCLAIMER),
    ]
    group[0].ContentSequence.extend([sr.TextContentItem(name, text, CONTAINS) for name, text in texts if text])
    return group


def _centiloids(document: Document) -> Iterator[tuple[Code, float]]:
    result = document.result
    if result.centiloid is not None and result.centiloid_interval:
        yield codes.CENTILOID, result.centiloid
        yield codes.INTERVAL_LOW, result.centiloid_interval.low
        yield codes.INTERVAL_HIGH, result.centiloid_interval.high
        yield codes.NEGATIVE_BELOW, result.thresholds.negative_below_cl
        yield codes.POSITIVE_ABOVE, result.thresholds.positive_above_cl
    if document.change:
        yield codes.CHANGE, document.change.centiloids


def _regions(result: Result) -> Iterator[Group]:
    z_scores = result.z_scores.regions if result.z_scores else ()
    for region in (REGIONS[row.region] for row in result.regions):
        for side, laterality in codes.SIDES.items():
            measurements = [
                _suvr(codes.REGIONAL_SUVRS[row.reference], getattr(row, side), row.reference)
                for row in result.regions_over_both
                if row.region == region.name
            ]
            measurements += [
                sr.Measurement(codes.Z_SCORES[row.reference], getattr(row, side), codes.NO_UNIT)
                for row in z_scores
                if row.region == region.name
            ]
            yield Group(
                tracking_identifier=sr.TrackingIdentifier(filing.new_uid(), f"{region.label}, {side}"),
                finding_sites=[sr.FindingSite(Code(*region.code), laterality)],
                measurements=measurements,
            )


def _suvr(name: Code, value: float, reference: str) -> sr.Measurement:
    measurement, site = sr.Measurement(name, value, codes.RATIO), Code(*REGIONS[reference].code)
    modifier = sr.CodeContentItem(codes.REFERENCE_REGION, site, sr.RelationshipTypeValues.HAS_CONCEPT_MOD)
    measurement[0].ContentSequence = [modifier]
    return measurement


def _study_item(instances: Sequence[Reference], source: Source) -> Dataset:
    """Instances of one series, as the Hierarchical SOP Instance Reference Macro (PS3.3 C.17-3)."""
    study, series = Dataset(), Dataset()
    series.SeriesInstanceUID = instances[0].series_uid
    series.ReferencedSOPSequence = [filing.instance_item(instance) for instance in instances]
    study.StudyInstanceUID, study.ReferencedSeriesSequence = source.header["StudyInstanceUID"], [series]
    return study
