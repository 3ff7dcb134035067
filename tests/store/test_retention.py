import os

import pytest

from appliance.config import Listener
from appliance.scp.reception import Reception
from appliance.store import Store, retention
from appliance.store.jobs import State
from appliance.store.repeats import NotPossible
from tests.support.series import encode, pet

DAY = 86_400


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


def receive(store, slices, state=None):
    for dataset in slices:
        Reception(store, Listener()).take(encode(dataset), 0)
    [(job,)] = store.ledger.run("SELECT max(id) FROM jobs")
    if state:
        store.jobs.move(job, state, 0)
    return job


def files(store):
    return len(list(store.spool.directory.glob("instances/*/*")))


@pytest.mark.parametrize("state", State)
def test_only_a_finished_job_loses_its_images_and_only_when_they_are_due(store, state):
    job = receive(store, pet(), state)
    store.spool.job(job).mkdir(parents=True)
    (scan := store.spool.job(job) / "scan.npz").touch()
    assert (retention.expire(store, 30, 30 * DAY - 1), files(store)) == (0, 6)
    retention.expire(store, 30, 30 * DAY)
    assert (files(store), scan.exists()) == (
        (0, False) if state in ("delivered", "dropped", "superseded") else (6, True)
    )


def test_images_that_a_waiting_job_shares_are_kept(store):
    store.repeats.rerun(receive(store, pet(), State.DELIVERED), "ada", 0)
    assert (retention.expire(store, 0, DAY), files(store)) == (1, 6)


def test_a_series_whose_images_are_gone_cannot_be_retried_but_can_be_sent_again(store):
    job = receive(store, slices := pet(), State.DELIVERED)
    retention.expire(store, 0, DAY)
    with pytest.raises(NotPossible, match="Send the series again"):
        store.repeats.rerun(job, "ada", DAY)
    assert (store.jobs.state(receive(store, slices)), files(store)) == (State.RECEIVED, 6)


def test_a_file_that_is_swept_before_it_is_recorded_is_not_lost(store, monkeypatch):
    fsync = os.fsync
    with monkeypatch.context() as patch:
        patch.setattr(
            os, "fsync", lambda file: (fsync(file), store.ledger._db.in_transaction or retention.sweep(store))
        )
        job = receive(store, pet())
    assert all(store.spool.instance(each.digest).exists() for each in store.instances.of(job))
