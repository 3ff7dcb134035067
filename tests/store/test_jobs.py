import sqlite3
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.config import SetupError
from appliance.scp.headers import source_of
from appliance.store import Store
from appliance.store.jobs import State
from appliance.store.spool import durable
from tests.support.series import pet

SOURCES = [source_of(slices[0], slices) for slices in (pet(), pet())]
STEPS = [State.RECEIVED, State.CONVERTED, State.ANALYSED, State.RENDERED]
ACTIONS = st.tuples(st.sampled_from(STEPS), st.sampled_from(["succeed", "fail", "give up", "die"]))


@given(st.lists(st.sampled_from(SOURCES), min_size=1, max_size=4), st.lists(ACTIONS, max_size=40))
def test_whatever_happens_every_job_ends_and_a_series_keeps_its_order(sources, actions):
    with tempfile.TemporaryDirectory() as folder:
        jobs = Store(Path(folder)).jobs
        series = {jobs.open(source, 0): source.instances[0].series_uid for source in sources}
        for job in series:
            jobs.advance(job, 0)
        given_up, leases = set(), {}
        calm = [(step, "succeed") for step in STEPS for _ in series]
        for tick, (step, action) in enumerate(actions + calm):
            now = 10 * tick
            if (job := jobs.lease(step, now)) is None:
                continue
            leases.setdefault((step, series[job]), []).append(job)
            if action == "die":
                jobs = Store(Path(folder)).jobs
                jobs.reclaim(step)
            elif action == "fail":
                jobs.fail(job, "why", now)
            else:
                jobs.advance(job, now, give_up="why" if action == "give up" else None)
                given_up |= {job} if action == "give up" else set()

        latest = set({uid: job for job, uid in series.items()}.values())
        assert set(jobs.in_state(State.HELD)) == given_up & latest
        assert set(jobs.in_state(State.SUPERSEDED)) == given_up - latest
        tallied = Store(Path(folder)).notes.tallies()["state"]
        assert all(count == len(jobs.in_state(state)) for state, (count, _) in tallied.items())
        assert set(jobs.in_state(State.DELIVERED)) == set(series) - given_up
        assert all(order == sorted(order) for order in leases.values())


def test_a_leased_job_is_not_leased_again_and_a_restart_is_not_its_fault(tmp_path):
    jobs = Store(tmp_path).jobs
    job = jobs.open(SOURCES[0], 0)
    jobs.advance(job, 0)
    assert jobs.lease(State.RECEIVED, 0) == job
    assert Store(tmp_path).jobs.lease(State.RECEIVED, 0) is None
    jobs.reclaim(State.RECEIVED)
    assert jobs.lease(State.RECEIVED, 0) == job
    assert jobs.fail(job, "why", 0) == 1
    assert (jobs.lease(State.RECEIVED, 1), jobs.lease(State.RECEIVED, 60)) == (None, job)


def test_a_ledger_from_a_later_release_is_left_alone(tmp_path):
    sqlite3.connect(tmp_path / "ledger.sqlite3").execute("PRAGMA user_version = 99")
    with pytest.raises(SetupError, match="format 99"):
        Store(tmp_path)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(TypeError), durable(tmp_path / "file") as file:
        file.writelines([b"new", None])
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"file": "old"}
