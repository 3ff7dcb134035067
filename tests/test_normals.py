import numpy as np
import pytest
from click.testing import CliRunner

from appliance.cli import main
from appliance.config import Report, SetupError
from appliance.inference.analysis import Site
from appliance.normals import build_normals, load_normals, unfit
from appliance.reports.document import Document
from tests.support.reading import numbers, pdf_pages
from tests.support.reports import analysed, on_day, saved

GAINS = np.linspace(0.6, 0.8, 20)


@pytest.fixture
def people(reported):
    def scaled(rows, gain):
        return tuple(
            row.model_copy(update={side: getattr(row, side) * gain for side in ("left", "right", "both")})
            for row in rows
        )

    return [
        on_day(reported, "20250101", 2.0, PatientID=str(gain), SyntheticData=None).model_copy(
            update={
                name: scaled(getattr(reported, name), gain) for name in ("regions", "regions_over_whole_cerebellum")
            }
        )
        for gain in GAINS
    ]


def test_a_report_shows_z_scores_and_names_their_database(people, simulated_series, tmp_path):
    database = build_normals("North 2026", "florbetapir", people)
    (tmp_path / "normals.json").write_text(database.model_dump_json())
    settings = Report(normals=[tmp_path / "normals.json"])
    objects = saved(Document(analysed(simulated_series, Site.of(settings)), settings), tmp_path)
    expected = round((1 - GAINS.mean()) / GAINS.std(ddof=1), 1)
    assert numbers(objects["sr.dcm"], "z-score of the SUVR over whole cerebellum") == [expected] * 24
    page = pdf_pages(objects["pdf.dcm"].EncapsulatedDocument)[0]
    assert (page.count(f"+{expected}"), '20 people in the database "North 2026"' in page) == (24, True)

    for other in ({"florbetapir": database.model_copy(update={"model_version": "other"})}, {"pib": database}):
        assert analysed(simulated_series, Site(normals=other)).z_scores is None
    with pytest.raises(SetupError, match="two databases"):
        load_normals([tmp_path / "normals.json"] * 2)


def test_only_one_real_negative_scan_of_each_person_is_taken(people):
    first, second = people[:2]
    assert unfit(second, "florbetapir", [first]) is None
    assert "tracer" in unfit(second, "pib", [])
    assert "not negative" in unfit(on_day(second, "20250101", 10.0), "florbetapir", [])
    assert "already" in unfit(
        on_day(second, "20260101", PatientID=first.source.header["PatientID"]), "florbetapir", [first]
    )
    assert "already" in unfit(first.model_copy(update={"source": None}), "florbetapir", [first])
    with pytest.raises(ValueError, match="there are 19"):
        build_normals("Few", "florbetapir", people[1:])


def test_the_command_leaves_out_a_simulated_scan_and_writes_nothing_from_too_few(simulated_series, tmp_path):
    out = tmp_path / "normals.json"
    ended = CliRunner().invoke(
        main, ["normals", "build", str(simulated_series), "--tracer", "Amyvid", "--out", str(out)]
    )
    assert (ended.exit_code, "It is simulated" in ended.output, "20 people" in ended.output) == (1, True, True)
    assert not out.exists()
