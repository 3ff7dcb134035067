"""Which tracer a series was made with. It is never guessed."""

from dataclasses import dataclass, field

from pydicom import Dataset

from appliance.scan import Cause, Given, Refused, TracerBasis
from appliance.scp.headers import number, text
from appliance.tracers import SUBSTANCES, TRACERS, Isotope, Substance, Tracer

SNOMED_RT = ("SRT", "SNM3", "99SDM")
STANDARD_SCHEMES = ("SCT", "SRT", "DCM")
ISOTOPE_CODES = {"77004003": Isotope.F18, "C-111A1": Isotope.F18, "40565003": Isotope.C11, "C-105A1": Isotope.C11}
HALF_LIFE_TOLERANCE = 0.03
CORRECT_IT = "Correct the tracer on the scanner and send the series again, or have the job amended."


class Unclear(Refused):
    def __init__(self, reason: str) -> None:
        super().__init__(reason, Cause.TRACER_UNCLEAR)


@dataclass(frozen=True)
class Mentions:
    """All that a header says about its tracer."""

    substances: set[Substance] = field(default_factory=set)
    half_lives_s: tuple[float, ...] = ()


def named_in(*texts: str) -> set[Substance]:
    return {substance for substance in SUBSTANCES if any(substance.named_in(each) for each in texts)}


def drug_of(header: Dataset) -> Dataset:
    return (header.get("RadiopharmaceuticalInformationSequence") or [Dataset()])[0]


def dicom_mentions(header: Dataset) -> Mentions:
    substances = named_in(text(header, "SeriesDescription"))
    half_lives_s = []
    for drug in header.get("RadiopharmaceuticalInformationSequence") or []:
        substances |= named_in(text(drug, "Radiopharmaceutical"))
        for item in drug.get("RadiopharmaceuticalCodeSequence") or []:
            substances |= _coded(item)
        for item in drug.get("RadionuclideCodeSequence") or []:
            if isotope := ISOTOPE_CODES.get(text(item, "CodeValue")):
                half_lives_s.append(isotope.value)
        if half_life_s := number(drug, "RadionuclideHalfLife"):
            half_lives_s.append(half_life_s)
    return Mentions(substances, tuple(half_lives_s))


def _coded(item: Dataset) -> set[Substance]:
    scheme, value, meaning = (text(item, each) for each in ("CodingSchemeDesignator", "CodeValue", "CodeMeaning"))
    scheme = "SRT" if scheme in SNOMED_RT else scheme
    found = {substance for substance in SUBSTANCES if (scheme, value) in substance.codes} | named_in(meaning)
    if not found and value and scheme in STANDARD_SCHEMES and value not in ISOTOPE_CODES:
        return {Substance(meaning or f"{scheme} {value}", "", ())}
    return found


def identify(mentions: Mentions, given: Given) -> tuple[Tracer, TracerBasis]:
    """The amyloid tracer that the header names or, where it names none, the one that is given."""
    if given.amendment and given.amendment.tracer:
        return TRACERS[given.amendment.tracer], "amended"
    basis: TracerBasis = "caller" if given.tracer else "site"
    stated: set[Substance] = {TRACERS[name] for name in ([given.tracer] if given.tracer else given.site_tracers)}
    named, expected = (" and ".join(sorted(each.label for each in group)) for group in (mentions.substances, stated))
    if len(mentions.substances) > 1:
        raise Unclear(f"The header contradicts itself: it names {named} as the tracer. {CORRECT_IT}")
    if len(stated) > 1:
        raise Unclear(f"Parts of the series were sent as {expected}. Send all of it as one tracer.")
    if not (named or expected):
        raise Unclear(
            "The tracer is unknown: the header names none of the amyloid tracers. Enter the tracer on the scanner "
            "and send the series again, or have it supplied with --tracer or `jobs amend`.",
        )
    [tracer] = mentions.substances or stated
    if not isinstance(tracer, Tracer):
        reason = f"The header names {named}, which is not an amyloid tracer"
        reason += f", yet the series was sent as {expected}. " if stated else ". If that is wrong: "
        raise Refused(reason + CORRECT_IT, Cause.TRACER_UNCLEAR if stated else Cause.OTHER_TRACER)
    if stated - {tracer}:
        whose = "the one that was stated" if given.tracer else "this site's rule"
        raise Unclear(f"The header names {named}, which contradicts {whose}: {expected}. {CORRECT_IT}")
    for half_life_s in mentions.half_lives_s:
        if abs(half_life_s / tracer.isotope.value - 1) > HALF_LIFE_TOLERANCE:
            raise Unclear(
                f"The tracer {tracer.label} has the isotope {tracer.isotope.name}, but the header's isotope has "
                f"a half-life of {half_life_s / 60:.0f} min. {CORRECT_IT}",
            )
    return tracer, "header" if named else basis
