"""What intake hands to inference: one volume, and what is known of how it was made."""

from datetime import datetime, time
from enum import StrEnum
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field


class Value(BaseModel):
    """An immutable value that is stored as JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True)


class Outcome(StrEnum):
    REPORTED = "reported"
    LIMITED = "limited"
    """SUVRs only, as the timing allows no Centiloid."""
    WITHHELD = "withheld"
    """Looked at, but no number can be trusted."""
    REFUSED = "refused"
    """Not something that is analysed here."""


class NoNumber(Exception):
    """The scan gets no number. The message names the cause and the way out, for a technologist."""

    outcome: Outcome


class Withheld(NoNumber):
    outcome = Outcome.WITHHELD


class Refused(NoNumber):
    outcome = Outcome.REFUSED


class Reference(Value):
    """One DICOM instance."""

    sop_class_uid: str
    sop_instance_uid: str
    series_uid: str


class Source(Value):
    """The DICOM series that a scan came from."""

    header: dict[str, str]
    """Patient, study and series attributes by DICOM keyword. A backslash separates values."""
    instances: tuple[Reference, ...]

    @property
    def simulated(self) -> bool:
        return self.header.get("SyntheticData") == "YES"


TracerBasis = Literal["header", "site", "caller", "amended"]
TimingBasis = Literal["header", "caller", "amended", "assumed", "unknown"]


class Amendment(Value):
    """What an administrator has put in place of the header's word."""

    tracer: str | None = None
    injected: datetime | time | None = None


class Given(Value):
    """What is known of a series besides its header. Tracers go by name. All but the amendment only fill blanks."""

    tracer: str | None = None
    uptake_min: float | None = None
    """From the injection to the first frame's start."""
    site_tracers: frozenset[str] = frozenset()
    """What the site's rules made of the series' instances."""
    amendment: Amendment | None = None


class Timing(Value):
    """When the counts in the volume were taken, in minutes after injection."""

    basis: TimingBasis
    start_min: float | None = None
    end_min: float | None = None
    frames: tuple[int, ...] = (1,)
    """The time frames that were averaged, counted from 1."""
    movement_mm: float | None = None
    """How far the head had moved, on average over it, in the frame that moved most."""


class Scan(Value):
    """A series as intake found it. `outcome` is the best that it can still get; without an image, it is final."""

    format_version: Literal[1] = 1
    outcome: Outcome
    reason: str | None = None
    source: Source | None = None
    tracer: str | None = None
    tracer_basis: TracerBasis | None = None
    tracer_fault: Literal["unclear", "not_amyloid"] | None = None
    timing: Timing | None = None
    amendment: Amendment | None = None
    arrays: dict[str, np.ndarray] = Field(default={}, exclude=True, repr=False)
    """`voxels`, indexed [i, j, k] in rescaled stored units, and `affine`, from indices to RAS millimetres."""
