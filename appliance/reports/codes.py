"""The SR's concepts. DICOM has none for Centiloid or SUVR, so those are in a private scheme."""

from pydicom.sr.coding import Code

from appliance.regions import PRIVATE_SCHEME
from appliance.result import Status
from appliance.scan import Outcome

TITLE = Code("126003", "DCM", "PET Measurement Report")
PROCEDURE = Code("44138-6", "LN", "PET brain")
COMMENT = Code("121106", "DCM", "Comment")
REFERENCE_REGION = Code("C94970", "NCIt", "Reference Region")
CEREBELLUM = Code("113305005", "SCT", "Cerebellum")
CORTEX = Code("40146001", "SCT", "Cerebral cortex")
RATIO = Code("{ratio}", "UCUM", "ratio")
CENTILOID_UNIT = Code("{Centiloid}", "UCUM", "CL")

CENTILOID = Code("CENTILOID", PRIVATE_SCHEME, "Centiloid")
CENTILOID_SUVR = Code("SUVR-CL", PRIVATE_SCHEME, "Standard SUVR over whole cerebellum")
INTERVAL_LOW = Code("CL-LOW", PRIVATE_SCHEME, "Lower limit of the 95% interval")
INTERVAL_HIGH = Code("CL-HIGH", PRIVATE_SCHEME, "Upper limit of the 95% interval")
REGIONAL_SUVR = Code("SUVR-CG", PRIVATE_SCHEME, "Regional SUVR over cerebellar grey")
STATUS = Code("STATUS", PRIVATE_SCHEME, "Amyloid status")
OUTCOME = Code("OUTCOME", PRIVATE_SCHEME, "Outcome of the analysis")
REASON = Code("REASON", PRIVATE_SCHEME, "Reason for the outcome")
TRACER = Code("TRACER", PRIVATE_SCHEME, "Tracer")
UPTAKE = Code("UPTAKE", PRIVATE_SCHEME, "Uptake window")

OUTCOMES = {outcome: Code(outcome.upper(), PRIVATE_SCHEME, outcome.capitalize()) for outcome in Outcome}
STATUSES = {
    Status.NEGATIVE: Code("260385009", "SCT", "Negative"),
    Status.INTERMEDIATE: Code("42425007", "SCT", "Equivocal"),
    Status.POSITIVE: Code("10828004", "SCT", "Positive"),
}
SIDES = {"both": None, "left": Code("7771000", "SCT", "Left"), "right": Code("24028007", "SCT", "Right")}
