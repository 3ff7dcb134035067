import numpy as np
import pytest
from nibabel.affines import apply_affine
from scipy import ndimage

from appliance.demo.scanner import GRID
from appliance.scan import Withheld
from appliance.scp.averaging import average
from appliance.scp.series import Frame
from tests.support.spoiling import moved


def averaged(*volumes):
    return average([Frame(0, 5, volume.copy) for volume in volumes], GRID.affine, realign=True)


def test_a_moved_frame_is_put_back_and_its_movement_is_named(simulated):
    mean, movement_mm = averaged(simulated, 0.8 * moved(simulated, GRID.affine, (5, -4, 4), (0, 0, 0)))
    assert movement_mm == pytest.approx(np.linalg.norm((5, -4, 4)), abs=0.2)
    assert np.abs(mean - 0.9 * simulated).mean() < 0.015 * simulated.mean()


def test_noise_is_no_movement_and_still_frames_are_not_interpolated(simulated):
    rng = np.random.default_rng(0)
    frames = [simulated * rng.gamma(10, 0.1, simulated.shape).astype(np.float32) for _ in range(2)]
    mean, movement_mm = averaged(*frames)
    assert movement_mm <= 0.3
    assert np.allclose(mean, np.mean(frames, axis=0), atol=1e-5)


def test_a_still_trunk_does_not_hold_back_a_turning_head(simulated):
    trunk = 3 * ndimage.gaussian_filter(np.random.default_rng(0).random((128, 128, 100), np.float32), 3) ** 4
    turned = moved(simulated, GRID.affine, (0, 3, 0), (5, 0, -4))
    mean, _ = averaged(*(np.concatenate([10 * trunk, head], axis=2) for head in (simulated, turned)))
    brain = apply_affine(GRID.affine, np.moveaxis(np.indices(GRID.shape), 0, -1))[..., 2] > GRID.centre_mm[2] - 50
    assert np.abs(mean[..., 100:] - simulated)[brain].mean() < 0.02 * simulated[brain].mean()


@pytest.mark.parametrize(
    ("second", "words"),
    [
        (lambda volume: moved(volume, GRID.affine, (25, 0, 0), (0, 0, 0)), "moved by 25 mm"),
        (np.zeros_like, "empty"),
        (lambda volume: np.random.default_rng(0).random(volume.shape, np.float32), "moved|aligned|empty"),
    ],
)
def test_frames_that_cannot_be_made_one_give_no_volume(simulated, second, words):
    with pytest.raises(Withheld, match=words):
        averaged(simulated, second(simulated))
