from itertools import islice

import numpy as np
import pytest
import torch
from click.testing import CliRunner

from appliance.cli import main
from appliance.config import Inference
from appliance.inference.geometry import Volume, jacobian_determinant
from appliance.inference.model import load_model
from appliance.inference.networks import PoseNet
from appliance.inference.template import BRAIN, FIELD_GRID, IMAGE_GRID, load_template
from appliance.training import loop
from appliance.training.heads import template_head
from appliance.training.lessons import POSED, PoseLesson, mirrored
from appliance.training.registration import ANATOMICAL, register
from appliance.training.simulator import draw_placement

CPU = torch.device("cpu")


@pytest.fixture
def lesson(tmp_path):
    """The pose lesson with one example, so that a few steps show learning."""
    lesson = PoseLesson([template_head()], tmp_path)
    example = lesson.example(np.random.default_rng(1))
    lesson.example, lesson.batch_size = lambda rng: example, 1
    return lesson


@pytest.mark.parametrize("seed", range(3))
def test_a_placement_and_its_inverse_agree(seed):
    placement = draw_placement(IMAGE_GRID, POSED, np.random.default_rng(seed))
    error_mm = (placement.from_mni(placement.to_mni(FIELD_GRID)) - FIELD_GRID.points).norm(dim=-1)
    assert error_mm.mean() < 0.05


def test_mirroring_leaves_the_identity_map_as_it_is():
    identity = FIELD_GRID.points.movedim(-1, 0)
    assert torch.equal(mirrored({"map_mm": identity})["map_mm"], identity)


def test_registration_recovers_a_known_warp_without_folds():
    template = load_template().tissues
    placement = draw_placement(IMAGE_GRID, POSED, np.random.default_rng(2))
    moved = Volume(template, FIELD_GRID.affine).sample(placement.to_mni(FIELD_GRID), "border")
    found = register(Volume(moved, FIELD_GRID.affine), template, ANATOMICAL, steps=50)
    truth, brain = placement.from_mni(FIELD_GRID.points), template[BRAIN].sum(0) > 0.5
    before, after = ((points - truth).norm(dim=-1)[brain].mean() for points in (FIELD_GRID.points, found))
    assert after < before / 2.5
    assert jacobian_determinant(found, FIELD_GRID.spacing_mm).min() > 0


def test_training_learns_and_resumes_where_it_stopped(lesson, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_STEPS", 10)
    monkeypatch.setattr(loop, "WARM_UP_STEPS", 3)
    before = dict(islice(loop.train(lesson, tmp_path, 30, CPU), 25))
    after = dict(loop.train(lesson, tmp_path, 30, CPU))
    assert list(after) == list(range(21, 31))
    assert sum(after[21].values()) < 0.8 * sum(before[1].values())
    assert PoseNet.load(tmp_path).settings == {"widths": list(PoseNet().settings["widths"])}


def test_the_command_makes_networks_that_the_node_can_load(shared, tmp_path):
    arguments = ["train", "normalizer", "--out", str(tmp_path), "--steps", "2"]
    ended = CliRunner().invoke(main, [*arguments, str(shared / "data/anatomy/synthseg_03.nii.gz")])
    assert ended.exit_code == 0, ended.output
    assert load_model(Inference(models=tmp_path)).version != load_model(Inference()).version
    ended = CliRunner().invoke(main, [*arguments, str(shared / "data/anatomy/aomic_0001.nii.gz")])
    assert (ended.exit_code, "has no skull" in ended.output) == (2, True)
