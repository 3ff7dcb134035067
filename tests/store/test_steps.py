import pytest

from appliance.result import Result
from appliance.scp.headers import source_of
from appliance.store import Store, jobs
from appliance.store.jobs import State
from appliance.store.steps import ATTEMPTS, Step
from appliance.store.worker import Worker
from tests.support import troublemaker
from tests.support.node import configure
from tests.support.series import pet


@pytest.fixture
def queue(tmp_path, monkeypatch):
    """Makes a store with a received job for each trouble, and the step that meets those troubles."""
    monkeypatch.setattr(jobs, "RETRY_DELAY_S", 0)
    config = configure(tmp_path)
    store, worker = Store(config.storage.directory), Worker(troublemaker.setup, config, time_limit_s=1)

    def make(*troubles):
        for slices in (pet() for _ in troubles):
            store.jobs.advance(store.jobs.open(source_of(slices[0], slices), 0), 0)

        def work(job):
            worker.call(troubles[job - 1])
            store.jobs.advance(job, 0)

        return store, Step(store, State.RECEIVED, worker, work)

    yield make
    worker.stop()


@pytest.mark.parametrize("trouble", ["crash", "hang", "raise"])
def test_a_job_that_keeps_failing_gets_a_notice_and_the_queue_moves_on(queue, trouble, caplog):
    store, step = queue(trouble, None)
    assert [step.turn() for _ in range(ATTEMPTS + 2)] == [True] * (ATTEMPTS + 1) + [False]
    assert (store.jobs.state(1), store.jobs.state(2)) == (State.ANALYSED, State.CONVERTED)
    notice = store.spool.load(1, Result)
    assert (notice.outcome, notice.source.header["PatientID"]) == ("withheld", "MRN-774411")
    assert "given up" in caplog.text
    assert "Quimby" not in caplog.text


def test_a_worker_that_is_killed_gets_more_attempts_since_the_job_may_be_innocent(queue):
    store, step = queue("kill")
    for _ in range(ATTEMPTS):
        step.turn()
    assert store.jobs.state(1) is State.RECEIVED
    while step.turn():
        pass
    assert store.jobs.state(1) is State.ANALYSED


def test_a_full_disk_never_counts_against_a_job(queue):
    store, step = queue("full")
    for _ in range(ATTEMPTS + 1):
        with pytest.raises(OSError, match="No space"):
            step.turn()
    assert store.jobs.state(1) is State.RECEIVED
