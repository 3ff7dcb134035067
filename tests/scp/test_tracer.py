import pytest

from tests.support.series import code, pet, scan_of


def coded(*parts):
    return {"RadiopharmaceuticalCodeSequence": [code(*parts)]}


def scan_with(attributes, folder, stated=None):
    return scan_of(pet(**{"Radiopharmaceutical": None, **attributes}), folder, tracer=stated)


@pytest.mark.parametrize(
    ("attributes", "tracer"),
    [
        (coded("456995000", "SCT"), "florbetapir"),
        (coded("C-D6858", "SNM3"), "florbetaben"),
        (coded("7", "99LOCAL", "Vizamyl"), "flutemetamol"),
        ({"Radiopharmaceutical": "18FAV45"}, "florbetapir"),
        ({"Radiopharmaceutical": "[18F]av-45"}, "florbetapir"),
        ({"Radiopharmaceutical": "18FFBB"}, "florbetaben"),
        ({"Radiopharmaceutical": "11CPIB", "RadionuclideHalfLife": 1221}, "pib"),
        ({"Radiopharmaceutical": "Other", "SeriesDescription": "Brain_AZD4694_AC"}, "nav4694"),
    ],
)
def test_codes_and_spellings_name_the_tracer(attributes, tracer, tmp_path):
    assert scan_with(attributes, tmp_path).tracer == tracer


@pytest.mark.parametrize(
    ("attributes", "stated", "words"),
    [
        ({}, None, "tracer is unknown"),
        ({"SeriesDescription": "Brain FBP FLT", **coded("C-111A1", "SRT", "Fluorine 18")}, None, "tracer is unknown"),
        ({"Radiopharmaceutical": "18F-FDG"}, "florbetapir", "FDG, which is not"),
        ({"Radiopharmaceutical": "AV-1451"}, None, "tau"),
        (coded("129500005", "SCT", "Fluorothymidine"), "florbetapir", "Fluorothymidine, which is not"),
        ({"Radiopharmaceutical": "Amyvid", **coded("C-B1031", "SRT")}, None, "contradicts itself"),
        ({"Radiopharmaceutical": "Amyvid"}, "florbetaben", "contradicts the one that was stated"),
        ({"Radiopharmaceutical": "PiB"}, None, "half-life of 110 min"),
    ],
)
def test_the_tracer_is_never_guessed(attributes, stated, words, tmp_path):
    scan = scan_with(attributes, tmp_path, stated)
    assert (scan.outcome, scan.tracer, scan.arrays) == ("refused", None, {})
    assert words in scan.reason


def test_a_stated_tracer_fills_a_blank(tmp_path):
    assert scan_with({"RadiopharmaceuticalCodeSequence": [code("", "")]}, tmp_path, "nav4694").tracer == "nav4694"


@pytest.mark.parametrize(
    ("named", "rules", "found"),
    [
        (None, {"florbetapir"}, ("florbetapir", "site", None)),
        ("Amyvid", {"florbetapir"}, ("florbetapir", "header", None)),
        ("Amyvid", {"florbetaben"}, (None, None, "tracer_unclear")),
        ("FDG", {"florbetaben"}, (None, None, "tracer_unclear")),
        (None, {"pib"}, (None, None, "tracer_unclear")),
        (None, {"florbetapir", "florbetaben"}, (None, None, "tracer_unclear")),
        (None, set(), (None, None, "tracer_unclear")),
        ("FDG", set(), (None, None, "other_tracer")),
    ],
)
def test_a_sites_rule_only_fills_a_blank(named, rules, found, tmp_path):
    scan = scan_of(pet(Radiopharmaceutical=named), tmp_path, site_tracers=rules)
    assert (scan.tracer, scan.tracer_basis, scan.cause) == found


@pytest.mark.parametrize("injected", ["08:20", "2026-03-02T08:20"])
def test_an_amendment_overrules_the_header(injected, tmp_path):
    amendment = {"tracer": "florbetaben", "injected": injected}
    scan = scan_of(pet(Radiopharmaceutical="FDG"), tmp_path, site_tracers={"pib"}, amendment=amendment)
    assert (scan.outcome, scan.tracer, scan.tracer_basis) == ("reported", "florbetaben", "amended")
    assert (scan.timing.basis, scan.timing.start_min) == ("amended", 90)
