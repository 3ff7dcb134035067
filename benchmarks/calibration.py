"""Fits SLOPE and INTERCEPT of the measurement, on heads outside the validation: `python -m benchmarks.calibration`."""

import numpy as np

from appliance.inference import measurement
from benchmarks import heads, simulated
from tests.support.data import SHARED

SCANS = dict.fromkeys(("causemann_1", "mri2mesh_201", "synthseg_04"), 24) | dict.fromkeys(
    ("synthseg_03", "synthseg_10", "synthseg_13", "synthseg_19"), 12
)


def main() -> None:
    measurement.SLOPE, measurement.INTERCEPT = 1.0, 0.0
    rng, scans = np.random.default_rng(1), []
    for name, count in SCANS.items():
        person = heads.load_person(SHARED / f"data/anatomy/{name}.nii.gz")
        scans += [heads.draw(person, rng) for _ in range(count)]
    print(np.polyfit(*simulated.compare(scans).pairs["global"], deg=1).round(3))


if __name__ == "__main__":
    main()
