import json
import os
import re
import subprocess
from xml.etree import ElementTree

import numpy as np
import pypdfium2
import pytest
from PIL import Image

from appliance.config import Kind, Report
from appliance.inference.analysis import Site
from appliance.regions import REGIONS
from appliance.reports.document import Document
from appliance.reports.follow_up import Visit
from appliance.reports.pdf import render_pdf
from appliance.result import Focus, Result, Status, ZScores
from appliance.scp.arrival import parse
from appliance.scp.files import find_one
from tests.support.node import program
from tests.support.reading import has_numbers, items, numbers, pdf_pages
from tests.support.reports import analysed, on_day, saved
from tests.support.series import pet, write


def notice(folder, **attributes):
    source = find_one(write(pet(**attributes), folder / "source")).source()
    return Document(Result(outcome="withheld", reason="The cause. The way out.", cause="motion", source=source))


@pytest.fixture(params=["reported", "limited", "withheld"])
def document(request, reported, tmp_path):
    """None of the sources has all its Type 2 attributes. The first has all that a report can have."""
    if request.param == "withheld":
        return notice(tmp_path)
    if request.param == "limited":
        absent = dict.fromkeys(("centiloid", "amyloid_status", "centiloid_interval", "resnet_status"))
        return Document(
            reported.model_copy(update={"outcome": "limited", "reason": "Too late.", "cause": "uptake_time", **absent})
        )
    more = {
        "z_scores": ZScores(database="Süd", people=20, regions=reported.regions_over_both),
        "focal_uptake": (Focus(region="frontal", side="left"),),
    }
    priors = tuple(Visit.of(on_day(reported, day, 120)) for day in ("20230101", "20240101"))
    settings = Report(paper="Letter", institution="Klinikum")
    return Document(
        on_day(reported, "20250101").model_copy(update=more), settings, priors, reported.source.instances[0]
    )


@pytest.mark.parametrize("reference", ["whole_cerebellum", "cerebellar_grey"])
def test_the_sr_the_pdf_and_the_json_hold_the_same_numbers(reported, reference, tmp_path):
    objects = saved(Document(reported, Report(reference=reference)), tmp_path)
    stored, page = json.loads(reported.model_dump_json()), pdf_pages(objects["pdf.dcm"].EncapsulatedDocument)[0]
    sr = ElementTree.fromstring(subprocess.check_output([program("dsr2xml"), tmp_path / "sr.dcm"]))

    def measured(group):
        return {each.findtext("concept/meaning"): float(each.findtext("value")) for each in group.findall("num")}

    summary, *groups = [
        each for each in sr.iter("container") if each.findtext("concept/meaning") == "Measurement Group"
    ]
    limits = stored["centiloid_interval"]["low"], stored["centiloid_interval"]["high"]
    assert list(measured(summary).values()) == [
        stored["centiloid"],
        *limits,
        10,
        30,
        stored["suvr"],
        stored["resnet_suvr"],
    ]
    assert "Positive" in [each.findtext("meaning") for each in summary.findall("code")]
    assert (
        f"{stored['centiloid']:.1f} CL Centiloid in the positive range 95% interval {limits[0]} to {limits[1]} CL"
        in page
    )
    assert f"Standard SUVR {stored['suvr']:.3f}" in page

    by_name = {group.findtext("text/value"): measured(group) for group in groups}
    assert len(by_name) == 24
    for row in stored["regions"] + stored["regions_over_whole_cerebellum"]:
        label, over = REGIONS[row["region"]].label, f"Regional SUVR over {REGIONS[row['reference']].label.lower()}"
        assert all(by_name[f"{label}, {side}"][over] == row[side] for side in ("left", "right", "both"))
        assert (over in page) == (row["reference"] == reference)
        assert (f"{label} {row['left']:.2f} {row['right']:.2f} {row['both']:.2f}" in page) == (over in page)


def test_each_object_shows_no_more_than_the_outcome_allows(document, tmp_path):
    objects, result = saved(document, tmp_path), document.result
    sr, pages = objects["sr.dcm"], pdf_pages(objects["pdf.dcm"].EncapsulatedDocument)
    assert has_numbers(sr) == (result.outcome != "withheld")
    assert bool(items(sr, "Centiloid")) == (" CL" in " ".join(pages)) == (result.outcome == "reported")
    assert bool(items(sr, "Cause of the outcome")) == (result.outcome != "reported")
    assert (result.reason or "") in pages[0]
    assert all("not a cleared medical device" in page for page in pages)
    assert (sr.VerificationFlag, len(objects)) == ("UNVERIFIED", 2 + len(pages))
    evidence = sr.CurrentRequestedProcedureEvidenceSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence
    assert len(evidence) == len(result.source.instances)
    page = objects["pages-1.dcm"].pixel_array
    assert (len(page), int(page.min()), np.median(page[:30])) == (1400, pytest.approx(0, abs=30), 255)
    assert sum(path.stat().st_size for path in tmp_path.glob("pages-*")) < 20e6
    assert objects["pdf.dcm"].EncapsulatedDocumentLength < 1.5e6


def test_every_object_passes_dicom3tools_and_is_dropped_if_it_comes_back(document, tmp_path):
    files = [tmp_path / name for name in saved(document, tmp_path, frozenset(Kind))]
    assert len(files) > (90 if document.result.suvr else 2)
    for command in [*([program("dciodvfy"), "-new", file] for file in files), [program("dcentvfy"), *files]]:
        ended = subprocess.run(command, capture_output=True, text=True, errors="replace")
        assert (ended.returncode, re.findall("Error.*", ended.stderr)) == (0, [])
    assert not any(parse(file.read_bytes()) for file in files)


@pytest.mark.parametrize("document", ["reported", "withheld"], indirect=True)
def test_the_sr_follows_tid_1500(document, tmp_path):
    saved(document, tmp_path, [Kind.SR])
    limits = " ".join(f"-Djdk.xml.xpath{limit}Limit=0" for limit in ("ExprOp", "ExprGrp", "TotalOp"))
    command, environment = [program("DicomSRValidator"), tmp_path / "sr.dcm"], {"JAVA_TOOL_OPTIONS": limits}
    output = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True).stdout
    assert "Root Template Validation Complete" in output
    assert not [line for line in output.splitlines() if line.startswith("Error")]


def test_a_sites_settings_show_in_its_report(simulated_series, reported, tmp_path):
    Image.new("RGB", (300, 100), "red").save(tmp_path / "logo.png")
    limit = round(reported.centiloid) + 2
    settings = Report(
        institution="Клиника <b>",
        logo=tmp_path / "logo.png",
        paper="Letter",
        negative_below_cl=12.5,
        positive_above_cl=limit,
        first_series_number=700,
    )
    objects = saved(Document(analysed(simulated_series, Site.of(settings)), settings), tmp_path)
    pdf, sr = objects["pdf.dcm"].EncapsulatedDocument, objects["sr.dcm"]
    for words in (
        "Клиника <b>",
        "intermediate range",
        f"below 12.5 CL, and positive is above {limit} CL",
        f"crosses {limit}",
    ):
        assert words in pdf_pages(pdf)[0]
    assert pypdfium2.PdfDocument(pdf)[0].get_size() == (612, 792)
    assert (objects["pages-1.dcm"].pixel_array[:110] @ [1, -1, -1] > 240).sum() > 5000
    assert (sr.InstitutionName, sr.SeriesNumber, numbers(sr, "Upper end of the negative range")) == (
        "Клиника <b>",
        711,
        [12.5],
    )
    assert items(sr, "Quality finding")[0].ConceptCodeSequence[0].CodeValue == "NEAR_THRESHOLD"


def test_a_result_whose_images_have_been_deleted_still_gets_its_first_page(reported):
    [page] = pdf_pages(render_pdf(Document(reported.model_copy(update={"arrays": {}}))))
    assert f"{reported.centiloid:.1f} CL" in page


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
        (None, f"{'Wolfeschlegelsteinhausen' * 2}^Hubert", "Wolfeschlegelsteinhausen"),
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


@pytest.mark.parametrize(
    ("centiloid", "call", "warned"),
    [
        (9.9, "positive", True),
        (10, "positive", False),
        (50, "negative", False),
        (50.1, "negative", True),
        (90, "positive", False),
    ],
)
def test_the_second_reader_is_on_page_1_only_against_a_clear_centiloid(reported, tmp_path, centiloid, call, warned):
    result = on_day(reported, "20250101", centiloid).model_copy(
        update={"resnet_suvr": 1.23, "resnet_status": Status(call)}
    )
    pages = pdf_pages(render_pdf(Document(result)))
    assert ("second network" in pages[0], f"as 1.23, and calls the scan {call}" in pages[2]) == (warned, True)
    assert f"{centiloid:.1f} CL" in pages[0]
    assert numbers(saved(Document(result), tmp_path)["sr.dcm"], "Second reader's ADNI summary SUVR") == [1.23]
