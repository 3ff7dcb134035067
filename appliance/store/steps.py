"""The loop in which each service takes jobs through its step."""

import logging
import math
import os
import sqlite3
import threading
import time
from collections.abc import Callable
from typing import NoReturn

from appliance.children import describe
from appliance.result import Result
from appliance.scan import Cause, Outcome
from appliance.store import Store
from appliance.store.jobs import TRANSITIONS, State
from appliance.store.worker import Killed, Worker, WorkFailed
from appliance.systemd import notify, watchdog

ATTEMPTS, ATTEMPTS_IF_KILLED = 3, 8
AWAKE_S = 600.0
POLL_S = 0.03
STORE_RETRY_S = 2.0

log = logging.getLogger(__name__)


def forever(turn: Callable[[], object]) -> NoReturn:
    """Repeat `turn`, pausing when it returns nothing. A full or failing disk is waited out."""
    while True:
        watchdog.beat()
        try:
            if not turn():
                time.sleep(POLL_S)
        except (OSError, sqlite3.OperationalError) as error:
            log.error("The store cannot be used just now: %s", describe(error))
            time.sleep(STORE_RETRY_S)


def in_background(turn: Callable[[], object]) -> None:
    """Repeat `turn` on a thread. Should that fail, the whole service ends, to be restarted."""

    def run() -> None:
        try:
            forever(turn)
        except Exception as error:
            log.critical("The service cannot go on: %s", describe(error))
            os._exit(1)

    threading.Thread(target=run, daemon=True).start()


class Step:
    """Takes jobs in one state to the next. `work` does one, through the worker, and advances it.

    With `asleep_until`, the worker runs only from when a job is in that state, and for a while after the last.
    """

    def __init__(
        self, store: Store, state: State, worker: Worker, work: Callable[[int], None], asleep_until: State | None = None
    ) -> None:
        self._store, self._state, self._worker, self._work = store, state, worker, work
        self._asleep_until, self._needed_at = asleep_until, -math.inf
        self._may_hold_lease, self._announced = True, False

    def run(self) -> NoReturn:
        try:
            forever(self.turn)
        finally:
            self._worker.stop()

    def turn(self) -> bool:
        """Attempt one job, if any is due."""
        jobs = self._store.jobs
        if self._may_hold_lease:
            jobs.reclaim(self._state)
            self._may_hold_lease = False
        awake = self._wake()
        job = jobs.lease(self._state, time.time()) if awake else None
        if job is None:
            return False
        self._may_hold_lease = True
        started, done = time.perf_counter(), TRANSITIONS[self._state][0]
        try:
            self._work(job)
            log.info("Job %d: %s in %.2f s", job, done, seconds := time.perf_counter() - started)
            self._store.notes.tally("stage", str(done), seconds)
        except WorkFailed as failure:
            log.error("Job %d: could not be %s: %s", job, done, failure)
            allowed = ATTEMPTS_IF_KILLED if isinstance(failure, Killed) else ATTEMPTS
            if (attempts := jobs.fail(job, str(failure), time.time())) >= allowed:
                self._give_up(job, str(failure), attempts)
        self._may_hold_lease = False
        return True

    def _wake(self) -> bool:
        """Have the worker ready if it is needed, and say whether it is."""
        if not self._asleep_until or self._store.jobs.any_in(self._asleep_until, self._state):
            self._needed_at = time.monotonic()
        needed = time.monotonic() - self._needed_at < AWAKE_S
        try:
            self._worker.ready() if needed else self._worker.stop()
        except WorkFailed as failure:
            log.error("The worker did not start: %s", failure)
            time.sleep(STORE_RETRY_S)
            return False
        if not self._announced:
            notify("READY=1")
            self._announced = True
        return needed

    def _give_up(self, job: int, why: str, attempts: int) -> None:
        store = self._store
        with store.ledger.transaction():
            if TRANSITIONS[self._state][1] is State.ANALYSED:
                reason = f"The node failed {attempts} times on this series. Ask its administrator to look at job {job}."
                source = store.jobs.source(job)
                store.spool.save(
                    job, Result(outcome=Outcome.WITHHELD, reason=reason, cause=Cause.NODE_FAILURE, source=source)
                )
                store.jobs.conclude(job, Outcome.WITHHELD)
            store.jobs.advance(job, time.time(), give_up=why)
        log.error("Job %d: given up after %d attempts", job, attempts)
