"""What intake hands to inference: one volume, and what is known of how it was made."""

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


class Timing(Value):
    """When the counts in the volume were taken, in minutes after injection."""

    basis: Literal["header", "caller", "assumed", "unknown"]
    start_min: float | None = None
    end_min: float | None = None
    frames: tuple[int, ...] = (1,)
    """The time frames that were averaged, counted from 1."""


class Scan(Value):
    """A series as intake found it. `outcome` is the best that it can still get; without an image, it is final."""

    format_version: Literal[1] = 1
    outcome: Outcome
    reason: str | None = None
    source: Source | None = None
    tracer: str | None = None
    timing: Timing | None = None
    arrays: dict[str, np.ndarray] = Field(default={}, exclude=True, repr=False)
    """`voxels`, indexed [i, j, k] in rescaled stored units, and `affine`, from indices to RAS millimetres."""
