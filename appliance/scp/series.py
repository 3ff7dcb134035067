"""What intake asks of a PET series, whatever its file format."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, time
from typing import Protocol

import numpy as np

from appliance.scan import Source
from appliance.scp.tracer import Mentions


@dataclass(frozen=True)
class Frame:
    """One time frame. Its voxels are decoded only when they are asked for."""

    start_min: float | None
    """On the series' own clock."""
    duration_min: float | None
    voxels: Callable[[], np.ndarray]
    """Float32 ``[i, j, k]``, rescaled and corrected for decay."""


@dataclass(frozen=True)
class Frames:
    frames: list[Frame]
    """In order of time."""
    affine: np.ndarray
    """From voxel indices to RAS millimetres."""
    injected_min: float | None
    """The injection, on the frames' clock."""

    def numbered(self, numbers: Iterable[int]) -> list[Frame]:
        return [self.frames[number - 1] for number in numbers]


class Series(Protocol):
    """Any of the methods may raise NoNumber."""

    describes_itself: bool
    """False for a bare image, whose timing is taken on the caller's word."""

    def source(self) -> Source | None: ...

    def mentions(self) -> Mentions: ...

    def check_quantitative(self) -> None: ...

    def frames(self, injected: datetime | time | None) -> Frames:
        """`injected` overrules the header's injection time."""
        ...


def decay_factor(start_min: float, duration_min: float, half_life_s: float) -> float:
    """Brings the mean activity over a frame back to time zero."""
    rate = np.log(2) / (half_life_s / 60)
    during = rate * duration_min / -np.expm1(-rate * duration_min) if duration_min else 1.0
    return float(np.exp(rate * start_min) * during)
