"""The 95% interval on a Centiloid."""

import math

import numpy as np

from appliance.inference.measurement import centiloid_suvr
from appliance.inference.normalization import Normalized
from appliance.result import Interval, Thresholds
from appliance.tracers import Tracer

# Collij et al., Alzheimers Dement 2024: at these Centiloids, one measurement is uncertain by these.
PUBLISHED_AT_CL, PUBLISHED_CL = (0, 35, 100), (3, 5, 9)
# The rms error of the standard SUVR on real scans (docs/validation.md), rounded up.
OWN_ERROR = 0.025
Z_95 = 1.96


def alignment_spread(normalized: Normalized) -> float:
    """The SD of the standard SUVR over the estimates of the warp, as a share of its mean."""
    suvrs = [centiloid_suvr(opinion) for opinion in normalized.opinions]
    return float(np.std(suvrs, ddof=1) / np.mean(suvrs))


def interval(suvr: float, spread: float, tracer: Tracer, thresholds: Thresholds) -> Interval:
    """The three sources of error are taken to be independent."""
    centiloid = tracer.centiloid(suvr)
    published = np.interp(centiloid, PUBLISHED_AT_CL, PUBLISHED_CL) * max(1, centiloid / PUBLISHED_AT_CL[-1])
    half = math.hypot(published, Z_95 * tracer.slope * suvr * math.hypot(OWN_ERROR, spread))
    low, high = math.floor(centiloid - half), math.ceil(centiloid + half)
    return Interval(low=low, high=high, crosses=thresholds.between(low, high))
