import nibabel as nib
import numpy as np
import pytest
import torch
from click.testing import CliRunner

from appliance.cli import main
from appliance.config import Inference
from appliance.demo.scanner import GRID
from appliance.inference.geometry import Volume, translation
from appliance.inference.model import load_model
from appliance.inference.networks import WarpNet
from appliance.inference.normalization import normalize
from appliance.inference.pose import find_pose
from appliance.inference.template import BRAIN, FIELD_GRID, load_template
from appliance.training import loop
from appliance.training.heads import template_head
from appliance.training.simulator import Scanner, Spread, acquire, draw_placement
from appliance.training.unified import t1_of
from appliance.training.uptake import paint, typical_uptake

WARPED = Spread(degrees=(6, 3, 3), shift_mm=3, size=0.92, size_spread=0.02, warp_mm=6.0)


def simulated_pair(seed):
    """The PET, the T1, and where each point of MNI space truly is in them."""
    head, placement = template_head(), draw_placement(GRID, WARPED, np.random.default_rng(seed))
    pet = acquire(head, paint(head, typical_uptake(seed % 2, seed)), placement, Scanner(seed=seed))
    t1 = t1_of(head.compartments).sample(placement.to_mni(GRID))
    return pet, t1, placement.from_mni(FIELD_GRID.points)


def train(folder, seeds, *options, t1_affine=GRID.affine):
    for seed in seeds:
        pet, t1, _ = simulated_pair(seed)
        nib.save(nib.Nifti1Image(pet[0].numpy(), GRID.affine), folder / f"pet{seed}.nii")
        nib.save(nib.Nifti1Image(t1[0].numpy(), t1_affine), folder / f"mri{seed}.nii")
    (folder / "pairs.csv").write_text("pet,t1\n" + "".join(f"pet{seed},mri{seed}\n" for seed in seeds))
    arguments = ["train", "normalizer", "--pairs", str(folder / "pairs.csv"), "--out", str(folder / "out"), *options]
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def test_training_on_pairs_lowers_the_error_on_a_new_pair(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "WARM_UP_STEPS", 3)
    assert train(tmp_path, [1, 2], "--steps", "40").exit_code == 0
    pet, _, truth = simulated_pair(3)
    brain, scan, errors_mm = load_template().tissues[BRAIN].sum(0) > 0.5, Volume(pet, GRID.affine), []
    model = load_model(Inference(models=tmp_path / "out"))
    with torch.no_grad():
        for cascade in (model.warp.anatomical, WarpNet().anatomical):
            model.warp.anatomical = cascade
            points = normalize(scan, find_pose(scan, model.pose), model).anatomical.coarse_points
            errors_mm.append(float((points - truth).norm(dim=-1)[brain].mean()))
    trained_mm, untrained_mm = errors_mm
    assert trained_mm < 0.85 * untrained_mm


def test_fine_tuning_starts_from_the_packaged_weights_and_leaves_the_standard_warp(tmp_path):
    assert train(tmp_path, [1], "--steps", "2", "--from", "packaged").exit_code == 0
    tuned, packaged = (load_model(Inference(models=each)).warp.state_dict() for each in (tmp_path / "out", None))
    changes = {name: float((tuned[name] - packaged[name]).abs().max()) for name in tuned}
    assert {name.partition(".")[0] for name, change in changes.items() if change} == {"anatomical"}
    assert max(changes.values()) < 0.01


@pytest.mark.parametrize("shift_mm", [(0, 8, 0), (0, 0, 300)])
def test_a_t1_that_is_not_coregistered_is_refused(shift_mm, tmp_path):
    ended = train(tmp_path, [1], "--steps", "1", t1_affine=translation(shift_mm) @ GRID.affine)
    assert (ended.exit_code, "line 2: the T1 does not match" in ended.output) == (2, True)
