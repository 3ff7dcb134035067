import nibabel as nib
import pytest
from click.testing import CliRunner
from PIL import Image

from appliance.cli import main
from appliance.config import SetupError
from appliance.demo.scanner import GRID, simulate
from appliance.training.agreement import agreement
from appliance.training.evaluation import read_cases
from tests.support.data import read_table


def test_the_figures_of_a_known_line():
    found = agreement([0, 10, 20, 30], [1, 12, 23, 34])
    assert (found.slope, found.intercept, found.r_squared, found.bias) == pytest.approx((1.1, 1, 1, 2.5))
    assert found.limits == pytest.approx((2.5 - 2.530, 2.5 + 2.530), abs=1e-3)
    assert not found.meets_level_1
    assert agreement([0, 50, 100], [1, 51.5, 101]).meets_level_1
    assert agreement([1, 1, 1], [1, 2, 3]) is None


def test_the_icc_counts_a_constant_offset_as_disagreement():
    # The mean squares are 2 for scans, 1.5 for methods and 0 for error, so ICC(2,1) is 2 / (2 + 2 * 1.5 / 3).
    assert agreement([1, 2, 3], [2, 3, 4]).icc == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    "text",
    [
        "input,tracer,suvr\na.nii,pib,1.5\n",
        "\ufeffInput;Tracer;SUVR\r\na.nii;[11C]PiB;1,5\r\n;;\r\n",
        '\ncase, suvr, tracer, notes\n"a", 1.5 , PiB, "one, two"',
    ],
)
def test_a_manifest_may_be_saved_in_any_usual_way(text, tmp_path):
    (tmp_path / "a.nii").touch()
    (tmp_path / "manifest.csv").write_text(text, "utf-8", newline="")
    [case] = read_cases(tmp_path / "manifest.csv", None)
    assert (case.path, case.given.tracer, case.reference) == (tmp_path / "a.nii", "pib", {"suvr": 1.5})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("input,suvr\nb.nii,1.5", "line 2: .*b.nii does not exist"),
        ("input,suvr\na.nii,high", 'line 2: "high"'),
        ("input,suvr\na.nii,1,5", "more cells"),
        ("input,suvr\na.nii,0", "above zero"),
        ("input,suvr,tracer\na.nii,1.5,fdg", "not one of the amyloid tracers"),
        ("input,value\na.nii,1.5", "no reference values"),
        ("file,suvr\na.nii,1.5", '"input" is missing'),
        ("input,suvr,SUVR\na.nii,1,2", "twice"),
    ],
)
def test_a_fault_in_a_manifest_is_named(text, message, tmp_path):
    (tmp_path / "a.nii").touch()
    (tmp_path / "manifest.csv").write_text(text)
    with pytest.raises(SetupError, match=message):
        read_cases(tmp_path / "manifest.csv", None)


def test_evaluate_tables_the_agreement_and_gives_the_verdict(tmp_path):
    def evaluate(references, *more):
        lines = [f"{load}.nii,{centiloid}" for load, centiloid in zip(loads, references, strict=True)]
        (tmp_path / "manifest.csv").write_text("\n".join(["input,centiloid", *lines, *more]))
        arguments = ["evaluate", str(tmp_path / "manifest.csv"), "--tracer", "pib", "--out", str(tmp_path / "out")]
        return CliRunner().invoke(main, arguments, catch_exceptions=False)

    loads = (0, 1, 2)
    for load in loads:
        nib.save(nib.Nifti1Image(simulate(load), GRID.affine), tmp_path / f"{load}.nii")
    (tmp_path / "broken.nii").touch()
    ended = evaluate([0, 100, 200], "broken.nii,50")
    assert (ended.exit_code, "NOT MET" in ended.output, "1 of 4 scans got no" in ended.output) == (1, True, True)
    ours = [float(row["centiloid"]) for row in read_table(tmp_path / "out/scans.csv")[:3]]
    ended = evaluate([each - 1 for each in ours])
    assert (ended.exit_code, ": MET" in ended.output) == (0, True)
    assert "| Centiloid | all | 3 | 1.000 | 1.0 | 1.000 |" in (tmp_path / "out/summary.md").read_text()
    assert Image.open(tmp_path / "out/agreement.png").width > 500
