import numpy as np
import pytest

from tests.support.series import VOXELS, dynamic, pet, scan_of

NO_TIME = {"RadiopharmaceuticalStartTime": None}


@pytest.mark.parametrize(
    ("attributes", "outcome", "start_min"),
    [
        ({}, "reported", 50),
        ({"AcquisitionTime": "094000"}, "reported", 40),
        ({"AcquisitionTime": "093900"}, "limited", 39),
        ({"AcquisitionTime": "100600"}, "limited", 66),
        ({"AcquisitionTime": "002000", "RadiopharmaceuticalStartTime": "233000"}, "reported", 50),
        ({**NO_TIME, "RadiopharmaceuticalStartDateTime": "20260302090000.00"}, "reported", 50),
        (
            {**NO_TIME, "RadiopharmaceuticalStartDateTime": "20260302080000+0000", "TimezoneOffsetFromUTC": "+0100"},
            "reported",
            50,
        ),
        ({"RadiopharmaceuticalStartDateTime": "20260303090000"}, "limited", None),
        ({"RadiopharmaceuticalStartTime": "000000"}, "limited", None),
        (NO_TIME, "limited", None),
        ({"AcquisitionTime": None}, "limited", None),
        ({"ActualFrameDuration": None}, "reported", 50),
    ],
)
def test_the_uptake_time_decides_whether_there_is_a_centiloid(attributes, outcome, start_min, tmp_path):
    scan = scan_of(pet(**attributes), tmp_path)
    assert (scan.outcome, scan.timing.start_min) == (outcome, start_min)


@pytest.mark.parametrize("length_ms", [300_000, 7_200_000])
def test_an_image_that_holds_the_perfusion_phase_is_refused(length_ms, tmp_path):
    scan = scan_of(pet(AcquisitionTime="090000", ActualFrameDuration=length_ms), tmp_path)
    assert (scan.outcome, "too early" in scan.reason) == ("refused", True)


def test_the_callers_uptake_time_fills_a_blank_and_nothing_else(tmp_path):
    assert scan_of(pet(**NO_TIME), tmp_path / "blank", uptake_min=50).outcome == "reported"
    assert scan_of(pet(AcquisitionTime="103000"), tmp_path / "late", uptake_min=50).outcome == "limited"


def test_frames_in_the_window_are_averaged_by_duration(tmp_path):
    scan = scan_of(dynamic([(0, 10, 100), (40, 10, 50), (50, 2, 6), (52, 8, 1), (60, 10, 30)]), tmp_path)
    assert (scan.outcome, scan.timing.frames, scan.timing.start_min, scan.timing.end_min) == (
        "reported",
        (3, 4),
        50,
        60,
    )
    assert np.allclose(scan.arrays["voxels"], 2 * VOXELS.T)


def test_a_long_dynamic_series_with_no_injection_time_is_refused(tmp_path):
    assert scan_of(dynamic([(0, 30, 1), (30, 30, 1)], **NO_TIME), tmp_path).outcome == "refused"


def test_only_uncorrected_frames_are_corrected_for_decay(tmp_path):
    frames = [(50, 5, 1), (55, 5, 0.5)]
    raw = scan_of(dynamic(frames, DecayCorrection="NONE"), tmp_path / "raw").arrays["voxels"]
    corrected = scan_of(dynamic(frames), tmp_path / "corrected").arrays["voxels"]
    at_2_5_min, at_7_5_min = 2 ** (np.array([150, 450]) / 6586.2)
    assert np.allclose(raw, VOXELS.T * (at_2_5_min + 0.5 * at_7_5_min) / 2, rtol=1e-4)
    assert np.allclose(corrected, VOXELS.T * 0.75)
