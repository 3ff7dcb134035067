"""The SR's concepts. DICOM has none for Centiloid or SUVR, so those are in a private scheme."""

from pydicom.sr.coding import Code

from appliance.regions import PRIVATE_SCHEME
from appliance.reports.findings import Finding
from appliance.result import Status
from appliance.scan import Cause, Outcome

TITLE = Code("126003", "DCM", "PET Measurement Report")
# LOINC has a code for brain PET, 44138-6, but TID 1500 takes the procedure from CID 100, which lacks it.
PROCEDURE = Code("44136-0", "LN", "PET unspecified body region")
COMMENT = Code("121106", "DCM", "Comment")
REFERENCE_REGION = Code("C94970", "NCIt", "Reference Region")
CORTEX = Code("40146001", "SCT", "Cerebral cortex")
RATIO = Code("{ratio}", "UCUM", "ratio")
NO_UNIT = Code("1", "UCUM", "no units")
CENTILOID_UNIT = Code("{Centiloid}", "UCUM", "CL")

CENTILOID = Code("CENTILOID", PRIVATE_SCHEME, "Centiloid")
CENTILOID_SUVR = Code("SUVR-CL", PRIVATE_SCHEME, "Standard SUVR over whole cerebellum")
INTERVAL_LOW = Code("CL-LOW", PRIVATE_SCHEME, "Lower limit of the 95% interval")
INTERVAL_HIGH = Code("CL-HIGH", PRIVATE_SCHEME, "Upper limit of the 95% interval")
REGIONAL_SUVRS = {
    "cerebellar_grey": Code("SUVR-CG", PRIVATE_SCHEME, "Regional SUVR over cerebellar grey"),
    "whole_cerebellum": Code("SUVR-WC", PRIVATE_SCHEME, "Regional SUVR over whole cerebellum"),
}
Z_SCORES = {
    "cerebellar_grey": Code("Z-CG", PRIVATE_SCHEME, "z-score of the SUVR over cerebellar grey"),
    "whole_cerebellum": Code("Z-WC", PRIVATE_SCHEME, "z-score of the SUVR over whole cerebellum"),
}
NORMALS = Code("NORMALS", PRIVATE_SCHEME, "Database behind the z-scores")
NEGATIVE_BELOW = Code("NEGATIVE-BELOW", PRIVATE_SCHEME, "Upper end of the negative range")
POSITIVE_ABOVE = Code("POSITIVE-ABOVE", PRIVATE_SCHEME, "Lower end of the positive range")
CHANGE = Code("CL-CHANGE", PRIVATE_SCHEME, "Change since the last scan")
PRIOR_DATE = Code("PRIOR-DATE", PRIVATE_SCHEME, "Date of the last scan")
NOISE = Code("NOISE", PRIVATE_SCHEME, "Change against test-retest noise")
FINDING = Code("FINDING", PRIVATE_SCHEME, "Quality finding")
CAUSE = Code("CAUSE", PRIVATE_SCHEME, "Cause of the outcome")
DICTATION = Code("DICTATION", PRIVATE_SCHEME, "Sentence for the dictation")
STATUS = Code("STATUS", PRIVATE_SCHEME, "Amyloid status")
SECOND_SUVR = Code("SUVR-SECOND", PRIVATE_SCHEME, "Second reader's ADNI summary SUVR")
SECOND_STATUS = Code("STATUS-SECOND", PRIVATE_SCHEME, "Second reader's call")
OUTCOME = Code("OUTCOME", PRIVATE_SCHEME, "Outcome of the analysis")
REASON = Code("REASON", PRIVATE_SCHEME, "Reason for the outcome")
TRACER = Code("TRACER", PRIVATE_SCHEME, "Tracer")
UPTAKE = Code("UPTAKE", PRIVATE_SCHEME, "Uptake window")

OUTCOMES = {outcome: Code(outcome.upper(), PRIVATE_SCHEME, outcome.capitalize()) for outcome in Outcome}
CAUSES = {cause: Code(cause.upper(), PRIVATE_SCHEME, cause.replace("_", " ").capitalize()) for cause in Cause}
FINDINGS = {finding: Code(finding.name, PRIVATE_SCHEME, finding.value) for finding in Finding}
NOISE_VERDICTS = {
    True: Code("EXCEEDS", PRIVATE_SCHEME, "Exceeds test-retest noise"),
    False: Code("WITHIN", PRIVATE_SCHEME, "Within test-retest noise"),
    None: Code("NOT-COMPARABLE", PRIVATE_SCHEME, "The scans are not known to be alike"),
}
STATUSES = {
    Status.NEGATIVE: Code("260385009", "SCT", "Negative"),
    Status.INTERMEDIATE: Code("42425007", "SCT", "Equivocal"),
    Status.POSITIVE: Code("10828004", "SCT", "Positive"),
}
LATERALITIES = {"left": Code("7771000", "SCT", "Left"), "right": Code("24028007", "SCT", "Right")}
SIDES = {"both": None} | LATERALITIES
