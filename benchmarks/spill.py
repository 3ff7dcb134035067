"""Fits SPILL of the measurement, on heads that the validation does not use: `python -m benchmarks.spill`."""

import numpy as np
import torch
from scipy.optimize import least_squares

from appliance.config import Inference
from appliance.inference.measurement import tally
from appliance.inference.model import load_model
from appliance.inference.normalization import normalize
from appliance.inference.pose import find_pose
from appliance.regions import CEREBELLAR_GREY, COMPOSITES, REGIONS
from benchmarks import heads
from tests.support.data import SHARED

SCANS = {
    "causemann_1": 30,
    "mri2mesh_201": 30,
    "synthseg_04": 14,
    "synthseg_03": 12,
    "synthseg_13": 12,
    "synthseg_10": 12,
}
FITTED = (*COMPOSITES[:5], REGIONS["striatum"], CEREBELLAR_GREY)
# For each of those: its row of SPILL, and its weight in the fit.
ROWS, WEIGHTS = [0, 0, 0, 0, 0, 1, 2], [1, 0.3, 0.3, 0.3, 0.3, 0.3]


def fit(own: np.ndarray, means: np.ndarray) -> np.ndarray:
    """From `[scan, region]` and `[scan, region, 3]`: the least error in the SUVRs, at a global slope of 1."""
    suvrs = own[:, :-1] / own[:, -1:]

    def errors(spill: np.ndarray) -> np.ndarray:
        found = means[..., 0] + ((means[..., :1] - means[..., 1:]) * spill.reshape(3, 2)[ROWS]).sum(-1)
        ratios = found[:, :-1] / found[:, -1:]
        slope = np.polyfit(suvrs[:, 0], ratios[:, 0], 1)[0]
        return np.hstack(
            [((ratios / suvrs - 1) * WEIGHTS).ravel(), (found[:, -1] / own[:, -1] - 1) / 2, 10 * (slope - 1)]
        )

    return least_squares(errors, np.zeros(6)).x.reshape(3, 2)


def main() -> None:
    model, rng, own, means = load_model(Inference()), np.random.default_rng(1), [], []
    for name, count in SCANS.items():
        person = heads.load_person(SHARED / f"data/anatomy/{name}.nii.gz")
        for scan in (heads.draw(person, rng) for _ in range(count)):
            known = scan.own_means(volume := scan.volume())
            with torch.inference_mode():
                found = tally(normalize(volume, find_pose(volume, model.pose), model))
            own.append([known[region.name] for region in FITTED])
            means.append([found.means(region.both) for region in FITTED])
    print(fit(np.array(own), np.array(means)).round(2))


if __name__ == "__main__":
    main()
