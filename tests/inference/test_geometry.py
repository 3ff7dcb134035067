import nibabel as nib
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from appliance.inference.geometry import Grid, Volume, fit_affine, jacobian_determinant, lattice, spline, transform

SHAPE = (14, 17, 20)


@st.composite
def affines(draw):
    turn = nib.eulerangles.euler2mat(*draw(st.tuples(*[st.floats(-3, 3)] * 3)))
    voxel_mm = np.array(draw(st.tuples(*[st.floats(1, 4)] * 3))) * [draw(st.sampled_from([-1, 1])), 1, 1]
    return nib.affines.from_matvec(turn * voxel_mm, draw(st.tuples(*[st.floats(-300, 300)] * 3)))


def positions(shape, affine):
    """A volume whose three channels hold each voxel's own place."""
    return Volume(lattice(shape, affine).movedim(-1, 0), affine)


@given(affines())
def test_sampling_and_coarsening_keep_every_point_in_place(affine):
    points = transform(affine, torch.tensor([[5.2, 6.1, 7.7], [7.0, 9.5, 11.3], [6.4, 8.0, 9.0]]))
    for volume in (positions(SHAPE, affine), positions(SHAPE, affine).coarsened(4.0)):
        assert torch.allclose(volume.sample(points).T, points, atol=1e-3)


@given(affines())
def test_a_volume_ends_half_a_voxel_past_its_last_centres(affine):
    points = transform(affine, torch.tensor([[-0.4, 0, 19.4], [-0.6, 0, 0], [0, 16.6, 0]]))
    assert positions(SHAPE, affine).contains(points).tolist() == [True, False, False]


@given(affines())
def test_an_affine_is_recovered_from_its_points(affine):
    source, target = lattice(SHAPE, np.eye(4)), lattice(SHAPE, affine)
    assert np.allclose(fit_affine(source, target, torch.ones(SHAPE)), affine, atol=1e-3)
    assert np.allclose(jacobian_determinant(target, 1.0), np.linalg.det(affine), rtol=1e-3)


def test_regridding_agrees_with_sampling():
    coarse, fine = Grid((6, 8, 10), 4.0, (0, -18, 8)), Grid((15, 13, 17), 2.0, (1, -17, 12))
    volume = Volume(torch.rand(2, *coarse.shape), coarse.affine)
    assert torch.allclose(volume.regridded(fine), volume.sample(fine.points, "border"), atol=1e-5)


def test_blur_has_the_stated_width():
    spot = torch.zeros(1, 41, 41, 41)
    spot[0, 20, 20, 20] = 1
    blurred = Volume(spot, np.diag([1.0, 2.0, 4.0, 1.0])).blurred(8.0).data[0]
    for at_4_mm in (blurred[24, 20, 20], blurred[20, 22, 20], blurred[20, 20, 21]):
        assert at_4_mm / blurred.max() == pytest.approx(0.5, abs=1e-3)


def test_a_spline_of_a_ramp_is_that_ramp():
    coarse, fine = Grid((10, 10, 10), 8.0, (0, 0, 0)), Grid((20, 20, 20), 4.0, (0, 0, 0))
    spread = spline(coarse.points.movedim(-1, 0), fine.shape).movedim(0, -1)
    assert torch.allclose(spread[4:-4, 4:-4, 4:-4], fine.points[4:-4, 4:-4, 4:-4], atol=1e-4)


@pytest.mark.parametrize("threads", [1, 2, 3, 8])
def test_sampling_is_the_same_however_many_threads_share_the_points(threads, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    points = 2 + 10 * torch.rand(5, 7, 3, generator=torch.Generator().manual_seed(0))
    assert torch.allclose(positions(SHAPE, np.eye(4)).sample(points).movedim(0, -1), points, atol=1e-4)
