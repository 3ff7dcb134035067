"""What inference hands to the reports. Its JSON form is `result.json`."""

from enum import StrEnum
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from appliance.scan import Amendment, Outcome, Source, Timing, TracerBasis, Value
from appliance.version import VERSION

# Collij et al., Alzheimers Dement 2024. Both bounds belong to the intermediate band.
NEGATIVE_BELOW_CL = 10
POSITIVE_ABOVE_CL = 30


class Status(StrEnum):
    NEGATIVE = "negative"
    INTERMEDIATE = "intermediate"
    POSITIVE = "positive"

    @classmethod
    def of(cls, centiloid: float) -> "Status":
        if centiloid < NEGATIVE_BELOW_CL:
            return cls.NEGATIVE
        return cls.POSITIVE if centiloid > POSITIVE_ABOVE_CL else cls.INTERMEDIATE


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
    crosses: tuple[int, ...]
    """The thresholds of the status that lie inside it."""


class Focus(Value):
    """A region whose uptake stands out from the rest of the cortex."""

    region: str
    side: Literal["left", "right"]


class Result(Value):
    """The outcome of one series. It cannot hold a number that its outcome does not allow."""

    format_version: Literal[1] = 1
    outcome: Outcome
    reason: str | None = None
    tracer: str | None = None
    tracer_basis: TracerBasis | None = None
    suvr: float | None = None
    """The standard Centiloid SUVR: the standard cortical mask over the whole cerebellum."""
    centiloid: float | None = None
    centiloid_interval: Interval | None = None
    amyloid_status: Status | None = None
    focal_uptake: tuple[Focus, ...] = ()
    """Looked for only where the status is negative or intermediate."""
    regions: tuple[RegionalSuvr, ...] = ()
    parcels: tuple[RegionalSuvr, ...] = ()
    references: dict[str, float] = Field(default={})
    """The means of other reference regions, over cerebellar grey. Divide a regional SUVR by one to change to it."""
    adni_suvr: float | None = None
    timing: Timing | None = None
    amendment: Amendment | None = None
    software_version: str = VERSION
    model_version: str | None = None
    source: Source | None = None
    arrays: dict[str, np.ndarray] = Field(default={}, exclude=True, repr=False)
    """With SUVRs come these, all on one RAS lattice in MNI space, with its `affine`.

    `standard` and `anatomical` are the scan after each warp, over the whole cerebellum. The masks
    `centiloid_cortex` and `whole_cerebellum` go with the first, and the FreeSurfer `parcels` with the second.
    """

    @model_validator(mode="after")
    def _holds_what_its_outcome_allows(self) -> Self:
        reported = self.outcome is Outcome.REPORTED
        measured = reported or self.outcome is Outcome.LIMITED
        allowed = {"reason": not reported} | dict.fromkeys(
            ("centiloid", "centiloid_interval", "amyloid_status"), reported
        )
        allowed |= dict.fromkeys(("suvr", "regions", "parcels", "references", "adni_suvr"), measured)
        if self.amyloid_status in (None, Status.POSITIVE):
            allowed["focal_uptake"] = False
        for name, expected in allowed.items():
            if (getattr(self, name) not in (None, (), {})) != expected:
                raise ValueError(f"A {self.outcome} result must {'have' if expected else 'not have'} {name}.")
        return self
