from pathlib import Path

import pytest

from appliance.result import Result, Thresholds
from appliance.tracers import TRACERS


@pytest.mark.parametrize(
    ("centiloid", "status"), [(9.9, "negative"), (10, "intermediate"), (30, "intermediate"), (30.1, "positive")]
)
def test_the_status_follows_the_published_bands(centiloid, status):
    assert Thresholds().status(centiloid) == status


@pytest.mark.parametrize(
    ("tracer", "centiloid"),
    [("pib", 45.985), ("florbetapir", 80.6), ("florbetaben", 75.2), ("flutemetamol", 60.97), ("nav4694", 40.2)],
)
def test_each_tracer_has_its_published_equation(tracer, centiloid):
    assert TRACERS[tracer].centiloid(1.5) == pytest.approx(centiloid)


@pytest.mark.parametrize("number", [{"centiloid": 0.0}, {"suvr": 1.0}, {"amyloid_status": "negative"}])
def test_a_withheld_result_cannot_hold_a_number(number):
    with pytest.raises(ValueError, match="must not have"):
        Result(outcome="withheld", reason="Why.", cause="motion", **number)


def test_a_result_of_format_1_opens():
    result = Result.model_validate_json((Path(__file__).parent / "formats/result-1.json").read_bytes())
    assert (result.centiloid, result.regions[0].left, result.timing.start_min) == (80.6, 1.71, 50)
    assert result.source.header["PatientID"] == "DEMO"
