"""What inference hands to the reports. Its JSON form is `result.json`."""

from enum import StrEnum
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from appliance.scan import Amendment, Cause, Outcome, Source, Timing, TracerBasis, Value
from appliance.version import VERSION


class Status(StrEnum):
    NEGATIVE = "negative"
    INTERMEDIATE = "intermediate"
    POSITIVE = "positive"


class Thresholds(Value):
    """Both belong to the intermediate band. The defaults are from Collij et al., Alzheimers Dement 2024."""

    negative_below_cl: float = 10
    positive_above_cl: float = 30

    def status(self, centiloid: float) -> Status:
        if centiloid < self.negative_below_cl:
            return Status.NEGATIVE
        return Status.POSITIVE if centiloid > self.positive_above_cl else Status.INTERMEDIATE

    def between(self, low: float, high: float) -> tuple[float, ...]:
        """Those at which the status changes on the way from `low` to `high`."""
        lower, upper = self.negative_below_cl, self.positive_above_cl
        return tuple(
            sorted({each for each, inside in ((lower, low < lower <= high), (upper, low <= upper < high)) if inside})
        )


class RegionalSuvr(Value):
    """`region` and `reference` are names in the table of regions. The sides are the patient's."""

    region: str
    reference: str
    left: float
    right: float
    both: float


class Interval(Value):
    """A 95% interval in CL."""

    low: int
    high: int
    crosses: tuple[float, ...]
    """The thresholds of the status that lie inside it."""


class Focus(Value):
    """A region whose uptake stands out from the rest of the cortex."""

    region: str
    side: Literal["left", "right"]


class ZScores(Value):
    """Regional SUVRs in SDs from the mean of a site's own negative scans, for each reference region."""

    database: str
    people: int
    regions: tuple[RegionalSuvr, ...]


class Result(Value):
    """The outcome of one series. It cannot hold a number that its outcome does not allow."""

    format_version: Literal[1] = 1
    outcome: Outcome
    reason: str | None = None
    cause: Cause | None = None
    tracer: str | None = None
    tracer_basis: TracerBasis | None = None
    suvr: float | None = None
    """The standard Centiloid SUVR: the standard cortical mask over the whole cerebellum."""
    centiloid: float | None = None
    centiloid_interval: Interval | None = None
    amyloid_status: Status | None = None
    thresholds: Thresholds = Thresholds()
    focal_uptake: tuple[Focus, ...] = ()
    """Looked for only where the status is negative or intermediate."""
    regions: tuple[RegionalSuvr, ...] = ()
    regions_over_whole_cerebellum: tuple[RegionalSuvr, ...] = ()
    z_scores: ZScores | None = None
    parcels: tuple[RegionalSuvr, ...] = ()
    references: dict[str, float] = Field(default={})
    """The means of other reference regions, over cerebellar grey. Divide a regional SUVR by one to change to it."""
    adni_suvr: float | None = None
    resnet_suvr: float | None = None
    """The second reader's estimate of ADNI's summary SUVR."""
    resnet_standard_suvr: float | None = None
    resnet_status: Status | None = None
    """The second reader's: negative or positive."""
    timing: Timing | None = None
    amendment: Amendment | None = None
    software_version: str = VERSION
    model_version: str | None = None
    source: Source | None = None
    arrays: dict[str, np.ndarray] = Field(default={}, exclude=True, repr=False)
    """With SUVRs come the pictures that `appliance.inference.views` describes."""

    @property
    def regions_over_both(self) -> tuple[RegionalSuvr, ...]:
        return self.regions + self.regions_over_whole_cerebellum

    @model_validator(mode="after")
    def _holds_what_its_outcome_allows(self) -> Self:
        reported = self.outcome is Outcome.REPORTED
        measured = reported or self.outcome is Outcome.LIMITED
        allowed = dict.fromkeys(("reason", "cause"), not reported) | dict.fromkeys(
            ("centiloid", "centiloid_interval", "amyloid_status"), reported
        )
        allowed |= dict.fromkeys(
            ("suvr", "regions", "regions_over_whole_cerebellum", "parcels", "references", "adni_suvr"), measured
        )
        if not reported:
            allowed["z_scores"] = allowed["resnet_status"] = False
        if not measured:
            allowed["resnet_suvr"] = allowed["resnet_standard_suvr"] = False
        if self.amyloid_status in (None, Status.POSITIVE):
            allowed["focal_uptake"] = False
        for name, expected in allowed.items():
            if (getattr(self, name) not in (None, (), {})) != expected:
                raise ValueError(f"A {self.outcome} result must {'have' if expected else 'not have'} {name}.")
        return self
