import shutil
from dataclasses import replace
from itertools import islice

import nibabel as nib
import numpy as np
import pytest
import torch
from click.testing import CliRunner

from appliance.cli import main
from appliance.config import Inference
from appliance.inference.geometry import Volume, jacobian_determinant
from appliance.inference.model import load_model
from appliance.inference.networks import GreyNet, PoseNet
from appliance.inference.template import ASSETS, BRAIN, FIELD_GRID, GREY, IMAGE_GRID, load_template
from appliance.training import loop
from appliance.training.anatomy import NECK_VOXELS, compartments_of, read_channels
from appliance.training.grey import GreyLesson
from appliance.training.heads import template_head
from appliance.training.lessons import POSED, Lesson, PoseLesson, mirrored
from appliance.training.registration import register
from appliance.training.simulator import draw_placement
from appliance.training.unified import PRIOR_FILES, read_priors, standard_warp, t1_of
from appliance.training.variety import varied
from benchmarks.heads import load_person

CPU = torch.device("cpu")


@pytest.fixture
def lesson(tmp_path):
    """The pose lesson with one example, so that a few steps show learning."""
    lesson = PoseLesson([template_head()], tmp_path, CPU)
    example = lesson.example(np.random.default_rng(1))
    lesson.example, lesson.batch_size = lambda rng: example, 1
    return lesson


@pytest.fixture
def priors(tmp_path):
    """In place of SPM's: the template's grey matter, white matter and CSF, smoothed."""
    tissues = Volume(load_template().tissues, FIELD_GRID.affine).blurred(6.0).data
    for name, channels in zip(PRIOR_FILES, ([0, 2, 3], [1, 4, 5], [6, 7]), strict=True):
        nib.save(nib.Nifti1Image(tissues[channels].sum(0).numpy(), FIELD_GRID.affine), tmp_path / name)
    return tmp_path


@pytest.mark.parametrize("seed", range(3))
def test_a_placement_and_its_inverse_agree(seed):
    placement = draw_placement(IMAGE_GRID, POSED, np.random.default_rng(seed))
    error_mm = (placement.from_mni(placement.to_mni(FIELD_GRID)) - FIELD_GRID.points).norm(dim=-1)
    assert error_mm.mean() < 0.05


def test_mirroring_leaves_the_identity_map_as_it_is():
    identity = FIELD_GRID.points.movedim(-1, 0)
    assert torch.equal(mirrored({"map_mm": identity})["map_mm"], identity)


def test_a_mirrored_example_takes_the_target_that_was_made_for_it():
    example = {"a_mm": torch.zeros(3, 2, 1, 1), "a_if_mirrored_mm": torch.ones(3, 2, 1, 1)}
    assert mirrored(example)["a_mm"][:, 0, 0, 0].tolist() == [-1, 1, 1]


def test_unified_segmentation_undoes_a_known_warp(priors):
    placement = draw_placement(IMAGE_GRID, POSED, np.random.default_rng(2))
    # As smooth as SPM's cosines can follow.
    placement = replace(placement, knots=4 * torch.randn(3, 4, 4, 4, generator=torch.Generator().manual_seed(0)))
    t1 = Volume(t1_of(template_head().compartments).sample(placement.to_mni(IMAGE_GRID)), IMAGE_GRID.affine)
    found = standard_warp(t1, read_priors(priors), np.eye(4))
    truth, brain = placement.from_mni(FIELD_GRID.points), load_template().tissues[BRAIN].sum(0) > 0.5
    before, after = ((points - truth).norm(dim=-1)[brain].mean() for points in (FIELD_GRID.points, found))
    assert after < before / 2.5


def test_registration_recovers_a_known_warp_without_folds():
    template = load_template().tissues
    placement = draw_placement(IMAGE_GRID, POSED, np.random.default_rng(2))
    moved = Volume(template, FIELD_GRID.affine).sample(placement.to_mni(FIELD_GRID), "border")
    found = register(Volume(moved, FIELD_GRID.affine), template, steps=50)
    truth, brain = placement.from_mni(FIELD_GRID.points), template[BRAIN].sum(0) > 0.5
    before, after = ((points - truth).norm(dim=-1)[brain].mean() for points in (FIELD_GRID.points, found))
    assert after < before / 2.5
    assert jacobian_determinant(found, FIELD_GRID.spacing_mm).min() > 0


def test_training_learns_and_resumes_where_it_stopped(lesson, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_STEPS", 10)
    monkeypatch.setattr(loop, "WARM_UP_STEPS", 3)
    before = dict(islice(loop.train(lesson, tmp_path, 30), 25))
    after = dict(loop.train(lesson, tmp_path, 30))
    assert list(after) == list(range(21, 31))
    assert sum(after[21].values()) < 0.8 * sum(before[1].values())
    assert PoseNet.load(tmp_path).settings == {"widths": list(PoseNet().settings["widths"])}


def test_a_run_resumes_with_the_widths_that_it_began_with(lesson, tmp_path):
    list(loop.train(lesson, tmp_path, 1, start=PoseNet(widths=(8, 8))))
    assert list(dict(loop.train(lesson, tmp_path, 2))) == [2]
    assert PoseNet.load(tmp_path).settings == {"widths": [8, 8]}


def test_the_command_makes_networks_that_the_node_can_load(shared, priors, tmp_path, monkeypatch):
    monkeypatch.setattr(Lesson, "batch_size", 2)
    arguments = ["train", "normalizer", "--out", str(tmp_path), "--priors", str(priors), "--steps", "2"]
    ended = CliRunner().invoke(main, [*arguments, str(shared / "data/anatomy/synthseg_03.nii.gz")])
    assert ended.exit_code == 0, ended.output
    assert load_model(Inference(models=tmp_path)).version != load_model(Inference()).version
    ended = CliRunner().invoke(main, [*arguments, str(shared / "data/anatomy/aomic_0001.nii.gz")])
    assert (ended.exit_code, "has no skull" in ended.output) == (2, True)


def test_a_varied_head_has_other_borders_and_the_same_bulk(shared):
    channels = read_channels(shared / "data/anatomy/synthseg_03.nii.gz")
    head = replace(template_head(), compartments=compartments_of(channels), channels=channels)
    before, after = head.compartments.data, varied(head, np.random.default_rng(1)).compartments.data
    assert after.min() >= 0
    # The neck is drawn out from the lowest slices, and follows any fluid in them.
    assert torch.allclose(after.sum(0)[..., NECK_VOXELS + 3 :], before.sum(0)[..., NECK_VOXELS + 3 :], atol=1e-5)
    assert 0.02 < (after[0] - before[0]).abs().sum() / before[0].sum() < 0.5


def test_the_grey_network_beats_the_plain_fractions_on_a_new_head(shared):
    head = load_person(shared / "data/anatomy/synthseg_04.nii.gz").head
    lesson, rng = GreyLesson([head], ASSETS, CPU), np.random.default_rng(2)
    examples = [lesson.example(rng) for _ in range(8)]
    batch = {name: torch.stack([example[name] for example in examples]) for name in examples[0]}
    with torch.no_grad():
        plain, weighed = (
            lesson.losses(each, batch) for each in (lambda _, tissues: tissues[:, GREY], GreyNet.load(ASSETS))
        )
    assert weighed["means"] < 0.7 * plain["means"]


def test_a_folder_of_networks_from_the_first_release_loads(tmp_path):
    for name in ("pose", "tissue", "warp"):
        shutil.copy(ASSETS / f"{name}.safetensors", tmp_path)
    assert load_model(Inference(models=tmp_path)).version == load_model(Inference()).version
