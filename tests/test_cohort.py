import os
import shutil
import subprocess
import sys

import psutil
import pytest

from appliance.cohort.tasks import find_tasks
from appliance.config import SetupError
from appliance.scan import Given
from tests.support.data import read_table
from tests.support.node import COMMAND, free_port, running, wait_until

COUNT = 6


@pytest.fixture
def cohort(simulated_series, tmp_path):
    for index in range(COUNT):
        shutil.copytree(simulated_series, tmp_path / f"in/{index}")
    return tmp_path


def start(folder, *more):
    command = [*COMMAND, "process", "in", "--out", "out", "--no-reports", *more]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True)


def assert_all_reported(run, folder, reported):
    run.communicate()
    rows = read_table(folder / "out/results.csv")
    assert [row["input"] for row in rows] == [f"in/{index}" for index in range(COUNT)]
    assert [float(row["centiloid"]) for row in rows] == pytest.approx([reported.centiloid] * COUNT, abs=0.5)
    assert run.returncode == 0


def written(folder):
    return {mark.parent.name: mark.stat().st_mtime_ns for mark in folder.glob("out/*/fingerprint")}


def test_a_killed_run_resumes_and_redoes_only_what_is_unfinished_or_changed(cohort, reported):
    with start(cohort) as run:
        assert [run.stdout.readline()[:5] for _ in range(3)] == ["[1/6]", "[2/6]", "[3/6]"]
        children = psutil.Process(run.pid).children()
        run.kill()
    wait_until(lambda: not any(each.is_running() and each.status() != "zombie" for each in children))
    before, (kept, changed, damaged) = written(cohort), sorted(written(cohort))[:3]
    os.utime(next((cohort / "in/1").iterdir()))
    (cohort / "out" / damaged / "result.json").write_text("{")
    assert_all_reported(start(cohort), cohort, reported)
    assert [written(cohort)[name] == before[name] for name in (kept, changed, damaged)] == [True, False, False]


def test_a_killed_worker_costs_no_scan(cohort, reported):
    with start(cohort, "--jobs", "2") as run:
        run.stdout.readline()
        max(psutil.Process(run.pid).children(), key=lambda child: child.memory_info().rss).kill()
        assert_all_reported(run, cohort, reported)


def test_a_cluster_finishes_when_one_of_its_two_workers_is_killed(cohort, reported):
    port, log = free_port(), cohort / "dask.log"
    dask, address = [sys.executable, "-m", "dask"], f"tcp://127.0.0.1:{port}"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = [*dask, "worker", address, *local, "--nthreads", "1", "--no-nanny", "--local-directory", cohort]
    with (
        running([*dask, "scheduler", *local, "--port", str(port)], log),
        running(worker, log) as doomed,
        running(worker, log),
    ):
        wait_until(lambda: log.read_text().count("Registered to") == 2)
        with start(cohort, "--scheduler", address) as run:
            wait_until(lambda: written(cohort))
            doomed.kill()
            assert len(written(cohort)) < COUNT
            assert_all_reported(run, cohort, reported)


def test_a_manifest_as_a_spreadsheet_saves_it_gives_each_scan_its_own_tracer(tmp_path):
    for name in ("a.nii", "é b.nii.gz"):
        (tmp_path / name).touch()
    (tmp_path / "M.CSV").write_text(
        "Scan;Tracer;Uptake (min)\r\na;Amyvid;52,5\r\ne\u0301 b.nii.gz;;\r\n;;\r\n", "utf-8-sig"
    )
    tasks = find_tasks([tmp_path / "M.CSV"], Given(tracer="pib"))
    assert [(task.found.place.name, task.given.tracer, task.given.uptake_min) for task in tasks] == [
        ("a.nii", "florbetapir", 52.5),
        ("é b.nii.gz", "pib", None),
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,fdg,", "line 2.*amyloid tracers"),
        ("a,,400", "line 2.*0 to 360"),
        ("b,,", "not exist"),
        ("a,pib,\na,fbb,", "twice"),
    ],
)
def test_a_wrong_manifest_is_refused_before_any_scan(tmp_path, rows, message):
    (tmp_path / "a.nii").touch()
    (tmp_path / "m.csv").write_text(f"scan,tracer,uptake_min\n{rows}")
    with pytest.raises(SetupError, match=message):
        find_tasks([tmp_path / "m.csv"], Given())


def test_a_column_that_is_nearly_the_uptake_time_is_not_passed_over(tmp_path):
    (tmp_path / "a.nii").touch()
    (tmp_path / "m.csv").write_text("scan,uptake time\na,20")
    with pytest.raises(SetupError, match='Name it "uptake_min"'):
        find_tasks([tmp_path / "m.csv"], Given())
