import os
import subprocess

import numpy as np
import pytest
from pydicom import dcmread

from appliance.reports.figures import Plane, centiloid_overlay
from appliance.reports.objects import build_objects
from appliance.reports.pdf import render_pdf
from appliance.result import Result
from appliance.scp.files import find_one
from tests.support.node import program
from tests.support.reading import has_numbers, items, numbers, pdf_pages
from tests.support.series import pet, write


def saved(result, folder):
    """The result's objects, as read back from their files."""
    for name, dataset in build_objects(result, render_pdf(result)).items():
        dataset.save_as(folder / name, enforce_file_format=True)
    return {path.name: dcmread(path) for path in folder.glob("*.dcm")}


def notice(folder, **attributes):
    source = find_one(write(pet(**attributes), folder / "source")).source()
    return Result(outcome="withheld", reason="The cause. The way out.", source=source)


@pytest.fixture(params=["reported", "limited", "withheld"])
def result(request, reported, tmp_path):
    limited = {
        "outcome": "limited",
        "reason": "Too late.",
        "centiloid": None,
        "amyloid_status": None,
        "centiloid_interval": None,
    }
    if request.param == "withheld":
        return notice(tmp_path)
    return reported if request.param == "reported" else reported.model_copy(update=limited)


def test_the_sr_and_the_pdf_hold_the_results_numbers(reported, tmp_path):
    objects = saved(reported, tmp_path)
    sr, [first, _] = objects["sr.dcm"], pdf_pages(objects["pdf.dcm"].EncapsulatedDocument)
    assert numbers(sr, "Centiloid") == [reported.centiloid]
    assert numbers(sr, "Standard SUVR over whole cerebellum") == [reported.suvr]
    assert items(sr, "Amyloid status")[0].ConceptCodeSequence[0].CodeValue == "10828004"
    limits = [reported.centiloid_interval.low, reported.centiloid_interval.high]
    assert [numbers(sr, f"{end} limit of the 95% interval")[0] for end in ("Lower", "Upper")] == limits
    assert "95% interval {} to {} CL".format(*limits) in first
    assert sr.VerificationFlag == "UNVERIFIED"
    assert f"{reported.centiloid:.1f} CL Centiloid in the positive range" in first
    assert "not a cleared medical device" in first

    by_side = {"both": [], "left": [], "right": []}
    for group in items(sr, "Measurement Group")[1:]:
        [side] = [item.ConceptCodeSequence[0].CodeMeaning.lower() for item in items(group, "Laterality")] or ["both"]
        by_side[side] += numbers(group, "Regional SUVR over cerebellar grey")
    assert by_side == {side: [getattr(row, side) for row in reported.regions] for side in by_side}
    assert len(reported.regions) == 8
    assert all(f"{row.left:.2f} {row.right:.2f} {row.both:.2f}" in first for row in reported.regions)


def test_each_object_shows_no_more_than_the_outcome_allows(result, tmp_path):
    objects = saved(result, tmp_path)
    sr, pages = objects["sr.dcm"], pdf_pages(objects["pdf.dcm"].EncapsulatedDocument)
    assert has_numbers(sr) == (result.outcome != "withheld")
    assert bool(items(sr, "Centiloid")) == (" CL" in " ".join(pages)) == (result.outcome == "reported")
    assert (result.reason or "") in pages[0]
    assert len(objects) == 2 + len(pages)
    evidence = sr.CurrentRequestedProcedureEvidenceSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence
    assert len(evidence) == len(result.source.instances)
    page = objects["page-1.dcm"].pixel_array
    assert (len(page), page.min(), np.median(page[:40])) == (1600, pytest.approx(0, abs=30), 255)


def test_every_object_passes_dicom3tools(result, tmp_path):
    files = [tmp_path / name for name in saved(result, tmp_path)]
    for command in [*([program("dciodvfy"), "-new", file] for file in files), [program("dcentvfy"), *files]]:
        ended = subprocess.run(command, capture_output=True, text=True)
        assert (ended.returncode, "Error" in ended.stderr) == (0, False), ended.stderr


@pytest.mark.parametrize("result", ["reported", "withheld"], indirect=True)
def test_the_sr_follows_tid_1500(result, tmp_path):
    saved(result, tmp_path)
    limits = " ".join(f"-Djdk.xml.xpath{limit}Limit=0" for limit in ("ExprOp", "ExprGrp", "TotalOp"))
    command, environment = [program("DicomSRValidator"), tmp_path / "sr.dcm"], {"JAVA_TOOL_OPTIONS": limits}
    output = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True).stdout
    assert "Root Template Validation Complete" in output
    assert not [line for line in output.splitlines() if line.startswith("Error")]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("character_set", "name", "shown"),
    [
        ("ISO_IR 100", "Müller^Jürgen", "Müller, Jürgen"),
        (None, "Müller^Jürgen", "Müller, Jürgen"),
        ("ISO IR 192", "Παπαδοπούλου^Ελένη", "Παπαδοπούλου, Ελένη"),
        ("ISO_IR 144", "Иванова^Мария", "Иванова, Мария"),
        (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎", "Yamada, Tarou"),
        ("ISO_IR 192", "山田^太郎", "go by the ID"),
        (None, "<b>&amp;^<img src>", "<b>&amp;, <img src>"),
    ],
)
def test_a_name_is_the_same_in_every_object_and_plain_text_on_the_page(character_set, name, shown, tmp_path):
    objects = saved(notice(tmp_path, SpecificCharacterSet=character_set, PatientName=name), tmp_path)
    assert {str(each.PatientName) for each in objects.values()} == {name}
    assert shown in pdf_pages(objects["pdf.dcm"].EncapsulatedDocument)[0]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_header_that_breaks_the_standard_still_gets_its_report(tmp_path):
    sloppy = {"PatientSex": "U", "PatientBirthDate": "00000000", "AccessionNumber": "A" * 30, "PatientID": "a\\b"}
    for dataset in saved(notice(tmp_path, **sloppy, SeriesNumber=None), tmp_path).values():
        assert (dataset.PatientSex, dataset.PatientBirthDate, dataset.AccessionNumber) == ("U", "00000000", "A" * 30)


@pytest.mark.parametrize("plane", [Plane.AXIAL, Plane.CORONAL])
def test_the_patients_left_is_drawn_on_the_side_marked_l(reported, plane):
    left_only = np.isin(reported.arrays["parcels"], range(1000, 2000)).astype(np.float32)
    overlay = centiloid_overlay(reported)
    picture = np.asarray(type(overlay)(left_only, overlay.affine, [], 1.0).picture(plane, 0))
    halves = dict(zip(plane.sides, np.array_split(picture, 2, axis=1), strict=True))
    assert halves["L"].sum() > 20 * halves["R"].sum()
