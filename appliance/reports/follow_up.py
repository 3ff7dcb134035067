"""Which earlier results go on a report, and what can be said of the change since the last."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from appliance.result import Result
from appliance.scan import RECONSTRUCTION, SCANNER

# QIBA's amyloid profile: a change in SUVR below this is within test-retest noise.
TEST_RETEST = 0.054
SAME_TIMING_MIN = 5


@dataclass(frozen=True)
class Visit:
    """A result that has a Centiloid and a date."""

    day: date
    centiloid: float
    result: Result

    @classmethod
    def of(cls, result: Result) -> Visit | None:
        day = result.source.day if result.source else None
        return cls(day, result.centiloid, result) if day and result.centiloid is not None else None


@dataclass(frozen=True)
class Change:
    since: date
    centiloids: float
    suvr_share: float
    differing: tuple[str, ...]
    unstated: tuple[str, ...]

    @property
    def beyond_noise(self) -> bool | None:
        """None unless the two scans are known to have been made and analysed alike."""
        return None if self.differing or self.unstated else abs(self.suvr_share) >= TEST_RETEST


def change_between(earlier: Visit, later: Visit) -> Change:
    before, after = earlier.result, later.result
    assert before.suvr
    assert after.suvr
    alike = {
        "tracer": before.tracer == after.tracer,
        "scanner": _headers_agree(before, after, SCANNER, {"ManufacturerModelName", "DeviceSerialNumber"}),
        "reconstruction": _headers_agree(
            before, after, RECONSTRUCTION, {"ReconstructionMethod", "ReconstructionAlgorithm"}
        ),
        "timing": _timings_agree(before, after),
        "model": before.model_version == after.model_version,
    }
    return Change(
        since=earlier.day,
        centiloids=round(later.centiloid - earlier.centiloid, 1) + 0.0,
        suvr_share=after.suvr / before.suvr - 1,
        differing=tuple(name for name, agrees in alike.items() if agrees is False),
        unstated=tuple(name for name, agrees in alike.items() if agrees is None),
    )


def choose_priors(result: Result, candidates: Mapping[int, Result]) -> dict[int, Visit]:
    """By job and oldest first: for each earlier day, this patient's result that was made most like this one."""
    today = Visit.of(result)
    if not (today and result.source and result.source.patient):
        return {}
    best: dict[date, tuple[int, int, Visit]] = {}
    for job, candidate in sorted(candidates.items()):
        visit, source = Visit.of(candidate), candidate.source
        if not (visit and source and source.patient == result.source.patient and visit.day < today.day):
            continue
        if source.header["StudyInstanceUID"] != result.source.header["StudyInstanceUID"]:
            unlike = len(change_between(visit, today).differing)
            if visit.day not in best or unlike <= best[visit.day][0]:
                best[visit.day] = (unlike, job, visit)
    return {best[day][1]: best[day][2] for day in sorted(best)}


def _headers_agree(first: Result, second: Result, keywords: Sequence[str], telling: set[str]) -> bool | None:
    """None where nothing differs, but the headers have none of the `telling` attributes."""
    assert first.source
    assert second.source
    if any(first.source.header.get(each) != second.source.header.get(each) for each in keywords):
        return False
    return True if telling & first.source.header.keys() else None


def _timings_agree(first: Result, second: Result) -> bool | None:
    one, other = first.timing, second.timing
    if not (one and other) or one.start_min is None or other.start_min is None:
        return None
    gaps = one.start_min - other.start_min, (one.end_min or one.start_min) - (other.end_min or other.start_min)
    return max(map(abs, gaps)) <= SAME_TIMING_MIN
