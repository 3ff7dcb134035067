from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
import torch

import appliance
from appliance.config import Inference
from appliance.demo.scanner import GRID, scan_with_truth
from appliance.inference.analysis import analyse
from appliance.inference.model import load_model
from appliance.inference.uncertainty import interval
from appliance.result import Thresholds
from appliance.scan import Cause
from appliance.scp.files import find_one
from appliance.scp.intake import read_scan
from appliance.tracers import TRACERS
from appliance.training.uptake import OTHER_KINDS, draw_uptake, typical_uptake
from tests.support.data import read_table
from tests.support.spoiling import spoiled, subject_of


def quantify(volume, affine=GRID.affine):
    return appliance.quantify(nib.Nifti1Image(np.asarray(volume, np.float32), affine), "florbetapir")


def test_every_routine_real_case_is_reported_within_3_percent_on_average(cases):
    errors = []
    for case in read_table(cases / "cases.csv"):
        result = appliance.quantify(cases / case["case"])
        assert (result.outcome, result.tracer) == ("reported", case["tracer"]), result.reason
        if not 10 <= result.centiloid <= 50:
            assert result.resnet_status == result.amyloid_status
        if case["suvr"]:
            assert result.centiloid_interval.low <= float(case["centiloid"]) <= result.centiloid_interval.high
            errors.append(abs(result.suvr / float(case["suvr"]) - 1))
    assert len(errors) == 9
    assert np.mean(errors) < 0.03


@pytest.mark.parametrize("load", [0.0, 1.5])
def test_a_simulated_scan_gives_its_true_suvr(load):
    volume, suvr = scan_with_truth(typical_uptake(load, seed=5))
    result = quantify(volume)
    assert result.suvr == pytest.approx(suvr, rel=0.025)
    assert result.centiloid == pytest.approx(175.2 * result.suvr - 182.2, abs=0.06)


@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_units_change_nothing(simulated, reported, scale):
    assert quantify(simulated * scale).centiloid == pytest.approx(reported.centiloid, abs=0.2)


@pytest.mark.parametrize("degrees", [(0, 0, 40), (0, 25, 0), (-35, 0, 0), (20, -15, -25)])
def test_the_head_may_lie_anywhere(simulated, reported, degrees):
    turn = nib.affines.from_matvec(nib.eulerangles.euler2mat(*np.radians(degrees)), [300, -200, 1500])
    assert quantify(simulated, turn @ GRID.affine).centiloid == pytest.approx(reported.centiloid, abs=3)


def test_the_head_is_found_above_a_body_with_a_hot_organ(simulated, reported):
    body = np.zeros((*GRID.shape[:2], 400), np.float32)
    body[10:118, 25:95] = 0.6
    body[20:80, 35:90, 150:230] = 25
    result = quantify(np.concatenate([body, simulated], axis=2))
    assert result.centiloid == pytest.approx(reported.centiloid, abs=3)


def test_the_other_references_and_the_parcels_agree_with_the_regions(reported):
    regions, parcels = ({row.region: row.both for row in rows} for rows in (reported.regions, reported.parcels))
    lobe = [parcels[name] for name in ("inferiorparietal", "superiorparietal", "supramarginal")]
    assert (len(parcels), min(lobe) < regions["lateral_parietal"] < max(lobe)) == (34, True)
    references = reported.references
    assert 1 < references["whole_cerebellum"] < 1.3 < min(references["pons"], references["eroded_white_matter"])
    assert reported.adni_suvr == pytest.approx(regions["global"] / references["whole_cerebellum"], rel=0.02)


@pytest.mark.parametrize(("load", "one_sided", "sides"), [(0, 0, set()), (0.9, -1, {"left"}), (0.9, 1, {"right"})])
def test_one_sided_uptake_is_flagged_where_the_centiloid_is_not_positive(load, one_sided, sides):
    uptake = replace(typical_uptake(load, seed=5), one_sided=one_sided)
    result = quantify(scan_with_truth(replace(uptake, levels=uptake.levels | {"cortex": 1.0}))[0])
    assert result.amyloid_status != "positive"
    assert {focus.side for focus in result.focal_uptake} == sides


@pytest.mark.parametrize(("suvr", "crosses"), [(0.9, ()), (1.08, (10,)), (1.155, (10, 30)), (1.25, (30,)), (1.8, ())])
def test_the_interval_says_which_thresholds_it_crosses_and_widens_with_the_spread(suvr, crosses):
    tracer = TRACERS["florbetapir"]
    steady, shaky = (interval(suvr, spread, tracer, Thresholds()) for spread in (0.02, 0.05))
    assert shaky.low < steady.low < tracer.centiloid(suvr) < steady.high < shaky.high
    assert steady.crosses == crosses


SPHERE = (GRID.points - torch.tensor(GRID.centre_mm)).norm(dim=-1).numpy() < 75
SPOILED = {
    "empty": (np.zeros_like, "No brain"),
    "uniform": (np.ones_like, "No brain|alignment"),
    "noise": (lambda volume: np.random.default_rng(0).random(volume.shape), "No brain|alignment"),
    "phantom": (lambda _: SPHERE, "No brain|alignment"),
    "upside down": (lambda volume: volume[..., ::-1], "No brain|alignment"),
}


@pytest.mark.parametrize("name", SPOILED)
def test_a_scan_that_cannot_be_aligned_gets_a_reason_and_no_number(simulated, name):
    spoil, words = SPOILED[name]
    result = quantify(spoil(simulated))
    assert (result.outcome, result.suvr, result.centiloid, result.arrays) == ("withheld", None, None, {})
    assert any(each in result.reason for each in words.split("|")), result.reason


@pytest.fixture(scope="module")
def subject(simulated):
    return subject_of(nib.Nifti1Image(np.array(simulated), GRID.affine))


@pytest.mark.parametrize(
    ("fault", "severity", "words"),
    [
        ("cerebellum cut off", 0.4, "cerebellum is outside"),
        ("top cut off", 0.5, "cortex is outside"),
        ("side cut off", 0.4, "outside the field of view"),
        ("empty slab", 0.1, "empty"),
        ("wrongly scaled slices", 0.25, "wrongly scaled"),
        ("wrong voxel size", 0.9, "voxel size"),
        ("motion", 0.6, "movement of the head"),
        ("no attenuation correction", 1, "corrected for attenuation"),
        ("saturation", 0.7, "saturated"),
        ("few counts", 0.7, "too few counts"),
        ("cerebellar lesion", 0.3, "Part of the cerebellum takes up"),
        ("added background", 0.1, "air around the head"),
        ("no brain", 1, "brain"),
    ],
)
def test_a_fault_is_named_and_gets_no_number(subject, fault, severity, words):
    result = appliance.quantify(spoiled(subject, fault, severity, np.random.default_rng(1)), "florbetapir")
    assert (result.outcome, result.suvr) == ("withheld", None)
    assert words in result.reason


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0)])
@pytest.mark.parametrize(("from_midline", "cause"), [(0, None), (15, Cause.SLICE_SCALING)])
def test_a_dark_sagittal_plane_is_anatomy_between_the_hemispheres_only(simulated, order, from_midline, cause):
    volume = np.array(simulated)
    volume[round(np.average(np.arange(len(volume)), weights=volume.sum((1, 2)))) + from_midline] *= 0.93
    assert quantify(volume.transpose(order), GRID.affine[:, [*order, 3]]).cause is cause


@pytest.mark.parametrize("kind", OTHER_KINDS)
def test_another_tracer_gets_no_number_whatever_the_header_says(kind):
    volume, _ = scan_with_truth(draw_uptake(np.random.default_rng(5), kind))
    assert "does not look like" in quantify(volume).reason


@pytest.mark.parametrize("name", ["ge_discovery_st_sts001", "nema_iq_bare_header", "ibsi_dro_0_0"])
def test_a_real_body_or_phantom_gets_no_number_when_called_amyloid(shared, name):
    assert appliance.quantify(shared / f"data/dicom/reference/{name}.nii.gz", "florbetapir").outcome == "withheld"


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no CUDA device.")
def test_cuda_agrees_with_the_cpu(simulated_series):
    scan = read_scan(find_one(simulated_series))
    on_cpu, on_cuda = (analyse(scan, load_model(Inference(device=device))) for device in ("cpu", "cuda"))
    assert on_cuda.centiloid == pytest.approx(on_cpu.centiloid, abs=0.5)
