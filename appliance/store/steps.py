"""The loop in which each service takes jobs through its step."""

import logging
import os
import sqlite3
import threading
import time
from collections.abc import Callable
from typing import NoReturn

from appliance.children import describe
from appliance.result import Result
from appliance.scan import Outcome
from appliance.store import Store
from appliance.store.jobs import TRANSITIONS, State
from appliance.store.worker import Worker, WorkFailed

ATTEMPTS = 3
POLL_S = 0.03
STORE_RETRY_S = 2.0

log = logging.getLogger(__name__)


def forever(turn: Callable[[], object]) -> NoReturn:
    """Repeat `turn`, pausing when it returns nothing. A full or failing disk is waited out."""
    while True:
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
    """Takes jobs in one state to the next. `work` does one, through the worker, and advances it."""

    def __init__(self, store: Store, state: State, worker: Worker, work: Callable[[int], None]) -> None:
        self._store, self._state, self._worker, self._work = store, state, worker, work
        self._may_hold_lease = True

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
        self._worker.ready()
        job = jobs.lease(self._state, time.time())
        if job is None:
            return False
        self._may_hold_lease = True
        started = time.perf_counter()
        try:
            self._work(job)
            log.info("Job %d: %s in %.2f s", job, TRANSITIONS[self._state][0], time.perf_counter() - started)
        except WorkFailed as failure:
            log.error("Job %d: could not be %s: %s", job, TRANSITIONS[self._state][0], failure)
            if jobs.fail(job, str(failure), time.time()) >= ATTEMPTS:
                self._give_up(job, str(failure))
        self._may_hold_lease = False
        return True

    def _give_up(self, job: int, why: str) -> None:
        if TRANSITIONS[self._state][1] is State.ANALYSED:
            reason = f"The node failed {ATTEMPTS} times on this series. Ask its administrator to look at job {job}."
            notice = Result(outcome=Outcome.WITHHELD, reason=reason, source=self._store.jobs.source(job))
            self._store.spool.save(job, notice)
        self._store.jobs.advance(job, time.time(), give_up=why)
        log.error("Job %d: given up after %d attempts", job, ATTEMPTS)
