import os

import pytest
from hypothesis import settings

from tests.support import data

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI a skip is a failure, unless the test is marked as needing a GPU."""
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("gpu"):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def shared():
    if not (data.SHARED / "data").is_dir():
        pytest.skip(f"There is no evaluation data in {data.SHARED}. Set AMYLOID_NODE_SHARED.")
    return data.SHARED


@pytest.fixture(scope="session")
def cases(shared, tmp_path_factory):
    """The real scans as DICOM series: eight in new heads and poses, and two native ones."""
    return data.make_cases(tmp_path_factory.mktemp("cases"), seed=1)


@pytest.fixture(scope="session")
def simulated():
    """The demo's positive scan, on its GRID. Tests must not change it."""
    from appliance.demo.scanner import simulate

    volume = simulate()
    volume.flags.writeable = False
    return volume


@pytest.fixture(scope="session")
def simulated_series(simulated, tmp_path_factory):
    from appliance.demo.scanner import as_dicom
    from tests.support.series import write

    return write(as_dicom(simulated), tmp_path_factory.mktemp("simulated"))


@pytest.fixture(scope="session")
def reported(simulated_series):
    from tests.support.reports import analysed

    return analysed(simulated_series)
