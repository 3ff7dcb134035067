from itertools import islice, product

import nibabel as nib
import numpy as np
import pytest
import torch
from click.testing import CliRunner
from safetensors.torch import save_file

from appliance.cli import main
from appliance.config import Inference
from appliance.demo.scanner import GRID
from appliance.inference.model import load_model
from appliance.inference.resnet import ResNet
from appliance.inference.second_reader import SLICES
from appliance.training import study
from appliance.training.classifier import Recipe, Variant, fit, starting_network
from appliance.training.comparison import effects_table, figures
from appliance.training.heads import template_head
from appliance.training.slices import Scans, simulated_samples

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def imagenet(tmp_path_factory):
    """Random weights under the names of timm's, which need a download."""
    folder = tmp_path_factory.mktemp("imagenet")
    for depth in (50, 152):
        save_file(ResNet(depth).body.state_dict(), folder / f"resnet{depth}.safetensors")
    return folder


def small_scans(count):
    slices = torch.rand(4, count, 32, 32, generator=torch.Generator().manual_seed(0))
    return Scans(np.arange(4), SLICES[count], slices, torch.tensor([[0.9, 0.9], [1.5, 1.6]] * 2))


def trial(scores, suvrs, seed=0, **variant):
    return study.Trial(Variant(**variant), seed, 1.11, np.array(suvrs), np.array(scores), None, None)


@pytest.mark.parametrize(
    "choices", list(product((50, 152), SLICES, ("imagenet", "random"), ("regression", "classification")))
)
def test_every_variant_trains(choices, imagenet):
    variant, recipe = Variant(*choices), Recipe(epochs=1, batch_size=2, imagenet=imagenet)
    torch.manual_seed(0)
    before = starting_network(variant, small_scans(variant.slices), recipe).body.conv1.weight
    after = fit(variant, small_scans(variant.slices), recipe, 0, CPU, lambda: None).body.conv1.weight
    assert 0 < (after - before).abs().max() < 10 * recipe.rate


def test_copies_of_three_channels_give_the_first_layer_the_same_answer(imagenet):
    three, recipe = small_scans(3), Recipe(imagenet=imagenet)
    nine = Scans(three.people, SLICES[9], three.slices.repeat(1, 3, 1, 1), three.suvrs)
    answers = []
    for scans in (three, nine):
        network = starting_network(Variant(slices=len(scans.numbers)), scans, recipe)
        answers.append(network.body.conv1(scans.slices * network.gain + network.offset))
    torch.testing.assert_close(*answers, atol=1e-4, rtol=0)


@pytest.mark.parametrize("seed", range(3))
def test_no_person_is_on_both_sides_of_a_split(seed):
    people = np.random.default_rng(seed).permutation(np.repeat(np.arange(20), 3))
    test = study.tested(people, seed)
    assert test.sum() == 12
    assert not set(people[test]) & set(people[~test])


def test_the_figures_of_a_worked_example():
    found = figures(trial([1.3, 1.2, 1.0, 1.15, 0.9], [1.3, 1.2, 1.2, 1.05, 0.9]))
    assert list(found.values()) == pytest.approx([0.1, 3 / 5, 2 / 3, 1 / 2, 2 / 3, 1 / 2, 5 / 6, 1 / 6])


def test_the_mixed_model_finds_a_planted_effect():
    rng = np.random.default_rng(0)
    trials = [
        trial([1.3 + 0.01 * seed + 0.05 * (start == "random") + rng.normal(0, 1e-4)], [1.2], seed, start=start)
        for start in ("imagenet", "random")
        for seed in range(5)
    ]
    assert "| RMSE | start: random against imagenet | +0.050 " in effects_table(trials)


def test_the_packaged_network_reads_simulated_scans():
    model = load_model(Inference(device="cpu"))
    endless = simulated_samples("template", template_head(), model.tissue, SLICES[3], np.random.default_rng(3))
    scans = Scans.of(islice(endless, 6), SLICES[3])
    assert scans.suvrs.std(0).min() > 0.15
    assert (model.second_reader(scans.slices.float()) - scans.suvrs).abs().mean() < 0.06


def test_a_manifest_gives_a_study_that_resumes_and_a_network_for_the_node(simulated, imagenet, tmp_path):
    nib.save(nib.Nifti1Image(simulated, GRID.affine), tmp_path / "a.nii")
    (tmp_path / "m.csv").write_text("scan,person,suvr\na,1,1.0\na,1,1.3\na,2,1.4\na,2,1.05")

    def train(*more):
        options = [
            "--manifest",
            tmp_path / "m.csv",
            "--out",
            tmp_path / "out",
            "--imagenet",
            imagenet,
            "--epochs",
            1,
            "--quick",
        ]
        return CliRunner().invoke(main, ["train", "classifier", *map(str, [*options, *more])], catch_exceptions=False)

    assert "4 scans of 2 people" in train("--seeds", 1).output
    [kept] = (tmp_path / "out/trials").iterdir()
    written = kept.stat().st_mtime_ns
    assert "| 50 | 1 | imagenet | regression |" in train("--seeds", 1, "--slices", 1, "--slices", 3).output
    assert kept.stat().st_mtime_ns == written
    assert {file.stem for file in (tmp_path / "out").glob("*.png")} == {"roc", "predicted", "saliency"}

    assert train("--for-node").exit_code == 0
    assert load_model(Inference(models=tmp_path / "out")).version != load_model(Inference()).version
