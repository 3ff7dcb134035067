"""How well measured values agree with reference values, in the figures that Kang and Klunk use."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

HEADINGS = ("n", "Slope", "Intercept", "R²", "ICC", "Bias", "95% limits")


@dataclass(frozen=True)
class Agreement:
    count: int
    slope: float
    intercept: float
    r_squared: float
    icc: float
    """Two-way, absolute agreement, single measures: ICC(2,1) of Shrout and Fleiss."""
    bias: float
    limits: tuple[float, float]
    """Bland and Altman's, of measured less reference."""

    @property
    def meets_level_1(self) -> bool:
        """Klunk et al., Alzheimers Dement 2015;11:1. The values must be Centiloids."""
        return 0.98 <= self.slope <= 1.02 and abs(self.intercept) <= 2 and self.r_squared > 0.98

    def cells(self, digits: int) -> list[str]:
        """Under HEADINGS. `digits` is for the figures that are in the values' own unit."""
        intercept, bias, low, high = (f"{each:.{digits}f}" for each in (self.intercept, self.bias, *self.limits))
        ratios = [f"{each:.3f}" for each in (self.slope, self.r_squared, self.icc)]
        return [str(self.count), ratios[0], intercept, *ratios[1:], bias, f"{low} to {high}"]


def agreement(reference: Sequence[float], measured: Sequence[float]) -> Agreement | None:
    """None for too few distinct values to fit a line to."""
    pairs = np.array([reference, measured], dtype=float)
    count = pairs.shape[1]
    if count < 3 or not np.ptp(pairs, axis=1).all():
        return None
    slope, intercept = np.polyfit(pairs[0], pairs[1], deg=1)
    differences = pairs[1] - pairs[0]
    bias, sd = differences.mean(), differences.std(ddof=1)
    scans, methods, error = 2 * pairs.mean(0).var(ddof=1), count * bias**2 / 2, sd**2 / 2
    icc = (scans - error) / (scans + error + 2 * (methods - error) / count)
    return Agreement(
        count, slope, intercept, np.corrcoef(pairs)[0, 1] ** 2, icc, bias, (bias - 1.96 * sd, bias + 1.96 * sd)
    )


def markdown_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
