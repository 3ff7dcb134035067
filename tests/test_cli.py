import json

import nibabel as nib
import numpy as np
import pytest
from click.testing import CliRunner

import appliance
from appliance.cli import main
from appliance.inference.template import load_template
from tests.support.data import read_table
from tests.support.series import VOXELS, pet, write


def invoke(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def test_process_writes_a_folder_and_a_row_that_agree(simulated_series, reported, tmp_path):
    assert invoke("process", simulated_series, "--out", tmp_path).exit_code == 0
    [row] = read_table(tmp_path / "results.csv")
    folder = tmp_path / row["folder"]
    assert (row["input"], row["outcome"], row["reason"]) == (str(simulated_series), "reported", "")
    assert (
        float(row["centiloid"]) == reported.centiloid == json.loads((folder / "result.json").read_text())["centiloid"]
    )
    assert {path.name for path in folder.rglob("*.*")} == {
        *("result.json", "report.pdf", "normalized.nii.gz"),
        *("sr.dcm", "pages-1.dcm", "pages-2.dcm", "pages-3.dcm", "pdf.dcm"),
    }
    image, masks = nib.load(folder / "normalized.nii.gz").get_fdata(), load_template()
    suvr = image[masks.centiloid_cortex].mean() / image[masks.whole_cerebellum].mean()
    assert suvr == pytest.approx(float(row["suvr"]), abs=1e-3)

    invoke("process", simulated_series, "--out", tmp_path, "--tracer", "pib", "--no-reports")
    assert [path.name for path in folder.rglob("*.*")] == ["result.json"]


def test_bad_inputs_each_get_a_row_and_stop_nothing(simulated_series, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(pet(Radiopharmaceutical="FDG"), tmp_path / "=1+1")
    (tmp_path / "empty").mkdir()
    (tmp_path / "broken.nii.gz").write_text("not an image")
    inputs = ["=1+1", "empty", "broken.nii.gz", simulated_series, simulated_series]
    assert invoke("process", *inputs, "--tracer", "florbetapir", "--out", "out").exit_code == 1
    rows = read_table(tmp_path / "out/results.csv")
    assert [row["outcome"] for row in rows] == ["refused", "refused", "refused", "reported"]
    assert rows[0]["input"] == "'=1+1"
    assert all(row["reason"] and not row["suvr"] and not row["centiloid"] for row in rows[:3])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["process", ".", "--out", "out", "--tracer", "fdg"], "not one of the amyloid tracers"),
        (["process", "absent", "--out", "out"], "does not exist"),
        (["convert", ".", "out.png"], "must end in .nii"),
        (["run", "--config", "absent.toml"], "absent.toml"),
    ],
)
def test_a_wrong_call_exits_with_2(arguments, message):
    ended = invoke(*arguments)
    assert ended.exit_code == 2
    assert message in ended.output


def test_convert_takes_any_tracer_but_no_part_of_a_series(tmp_path):
    slices = pet(Radiopharmaceutical="FDG", RescaleSlope=2.5)
    assert invoke("convert", write(slices, tmp_path / "whole"), tmp_path / "whole.nii.gz").exit_code == 0
    assert np.array_equal(nib.load(tmp_path / "whole.nii.gz").get_fdata(), 2.5 * VOXELS.T)
    ended = invoke("convert", write(slices[1:], tmp_path / "part"), tmp_path / "part.nii.gz")
    assert (ended.exit_code, "5 of its 6" in ended.output) == (1, True)


def test_nifti_and_images_give_the_dicom_result_on_the_callers_word(simulated_series, reported, tmp_path):
    path = tmp_path / "scan.nii.gz"
    invoke("convert", simulated_series, path)
    for given in (path, str(path), nib.load(path)):
        result = appliance.quantify(given, "florbetapir")
        assert result.centiloid == pytest.approx(reported.centiloid, abs=0.1)
        assert result.timing.basis == "assumed"
    assert "tracer is unknown" in appliance.quantify(path).reason
    limited = appliance.quantify(path, "florbetapir", uptake_min=90)
    assert (limited.outcome, limited.centiloid, limited.amyloid_status) == ("limited", None, None)
    assert limited.suvr == pytest.approx(reported.suvr, abs=1e-3)
