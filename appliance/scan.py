"""What intake hands to inference: one volume, and what is known of how it was made."""

import json
from datetime import date, datetime, time
from enum import StrEnum
from typing import Any, Literal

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


class Cause(StrEnum):
    """The kind of reason why a scan was not reported, for a program to act on."""

    UNUSABLE_SERIES = "unusable_series"
    INCOMPLETE = "incomplete"
    TRACER_UNCLEAR = "tracer_unclear"
    OTHER_TRACER = "other_tracer"
    UPTAKE_TIME = "uptake_time"
    NO_BRAIN = "no_brain"
    ALIGNMENT = "alignment"
    FIELD_OF_VIEW = "field_of_view"
    FEW_COUNTS = "few_counts"
    SLICE_SCALING = "slice_scaling"
    SATURATION = "saturation"
    HEAD_SIZE = "head_size"
    BACKGROUND = "background"
    UNCORRECTED = "uncorrected"
    UNLIKE_AMYLOID = "unlike_amyloid"
    CEREBELLUM = "cerebellum"
    MOTION = "motion"
    NODE_FAILURE = "node_failure"
    WITHDRAWN = "withdrawn"


class NoNumber(Exception):
    """The scan gets no number. The message names the cause and the way out, for a technologist."""

    outcome: Outcome

    def __init__(self, reason: str, cause: Cause = Cause.UNUSABLE_SERIES) -> None:
        super().__init__(reason)
        self.cause = cause

    @property
    def verdict(self) -> dict[str, Any]:
        """As the fields of a Scan or a Result."""
        return {"outcome": self.outcome, "reason": str(self), "cause": self.cause}


class Withheld(NoNumber):
    outcome = Outcome.WITHHELD


class Refused(NoNumber):
    outcome = Outcome.REFUSED


class Reference(Value):
    """One DICOM instance."""

    sop_class_uid: str
    sop_instance_uid: str
    series_uid: str


# What must agree before two scans' difference can be set against test-retest noise.
SCANNER = ("Manufacturer", "ManufacturerModelName", "DeviceSerialNumber")
RECONSTRUCTION = (
    *("ReconstructionMethod", "ConvolutionKernel", "PixelSpacing", "SliceThickness"),
    *("ReconstructionType", "ReconstructionAlgorithm", "NumberOfIterations", "NumberOfSubsets"),
)


class Source(Value):
    """The DICOM series that a scan came from."""

    header: dict[str, str]
    """Patient, study and series attributes by DICOM keyword. A backslash separates values."""
    instances: tuple[Reference, ...]

    @property
    def simulated(self) -> bool:
        return self.header.get("SyntheticData") == "YES"

    @property
    def patient(self) -> str | None:
        """Equal for two scans of one person. Without an ID and a birth date, nobody can tell."""
        keywords = ("PatientID", "IssuerOfPatientID", "PatientBirthDate")
        identifier, issuer, born = (self.header.get(each, "").strip() for each in keywords)
        return json.dumps([identifier, issuer, born]) if identifier and _day(born) else None

    @property
    def day(self) -> date | None:
        return _day(self.header.get("StudyDate", "")) or _day(self.header.get("AcquisitionDate", ""))


def _day(value: str) -> date | None:
    try:
        return date.fromisoformat(value)
    except ValueError:
        return None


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
    cause: Cause | None = None
    source: Source | None = None
    tracer: str | None = None
    tracer_basis: TracerBasis | None = None
    timing: Timing | None = None
    amendment: Amendment | None = None
    arrays: dict[str, np.ndarray] = Field(default={}, exclude=True, repr=False)
    """`voxels`, indexed [i, j, k] in rescaled stored units, and `affine`, from indices to RAS millimetres."""
