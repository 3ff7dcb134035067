"""Jobs, their states and their leases."""

import logging
from enum import StrEnum

from appliance.scan import Amendment, Outcome, Source
from appliance.store.ledger import Ledger


class State(StrEnum):
    RECEIVING = "receiving"
    RECEIVED = "received"
    CONVERTED = "converted"
    ANALYSED = "analysed"
    RENDERED = "rendered"
    DELIVERED = "delivered"
    HELD = "held"
    DROPPED = "dropped"
    """Nobody is waiting for its result, so it gets no notice."""
    SUPERSEDED = "superseded"
    """It was held, and a later job of its series has taken its place."""


# Where a job goes when its step succeeds, and where when the step is given up. A job that cannot be
# converted or analysed skips ahead with a notice for its result, so that the PACS hears of it.
TRANSITIONS = {
    State.RECEIVING: (State.RECEIVED, None),
    State.RECEIVED: (State.CONVERTED, State.ANALYSED),
    State.CONVERTED: (State.ANALYSED, State.ANALYSED),
    State.ANALYSED: (State.RENDERED, State.HELD),
    State.RENDERED: (State.DELIVERED, State.HELD),
    State.DELIVERED: (None, None),
    State.HELD: (None, None),
    State.DROPPED: (None, None),
    State.SUPERSEDED: (None, None),
}
WAITING = (State.RECEIVED, State.CONVERTED, State.ANALYSED, State.RENDERED)
RETRY_DELAY_S = 2.0
# The columns that come from a header.
STATED = "study_uid, accession, patient, corrected, source"

log = logging.getLogger(__name__)


class Jobs:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def open(self, source: Source, now: float, corrected: bool = True) -> int:
        with self._ledger.transaction():
            [(job,)] = self._ledger.run(
                f"INSERT INTO jobs (series_uid, state, changed_at, {STATED})"
                " VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
                *(source.instances[0].series_uid, State.RECEIVING, now, *_stated(source, corrected)),
            )
            self.record(job, now, State.RECEIVING)
        return int(job)

    def restate(self, job: int, source: Source, corrected: bool) -> None:
        """Take a changed header's word in place of the earlier one, and of any amendment to that."""
        restated = f"UPDATE jobs SET ({STATED}) = (?, ?, ?, ?, ?), amendment = NULL WHERE id = ?"
        self._ledger.run(restated, *_stated(source, corrected), job)

    def amend(self, job: int, amendment: Amendment) -> None:
        merged = (self.amendment(job) or Amendment()).model_copy(update=amendment.model_dump(exclude_none=True))
        self._ledger.run("UPDATE jobs SET amendment = ? WHERE id = ?", merged.model_dump_json(), job)

    def amendment(self, job: int) -> Amendment | None:
        [(stored,)] = self._ledger.run("SELECT amendment FROM jobs WHERE id = ?", job)
        return Amendment.model_validate_json(stored) if stored else None

    def is_corrected(self, job: int) -> bool:
        return bool(self._ledger.run("SELECT corrected FROM jobs WHERE id = ?", job)[0][0])

    def study_has_corrected(self, job: int) -> bool:
        same_study = "SELECT 1 FROM jobs this JOIN jobs other USING (study_uid) WHERE this.id = ? AND other.corrected"
        return bool(self._ledger.run(same_study, job))

    def supersedes(self, job: int) -> bool:
        """Whether an earlier job of the same series has sent something to the PACS, or will."""
        earlier = """SELECT 1 FROM jobs this JOIN jobs other USING (series_uid)
            WHERE this.id = ? AND other.id < this.id AND other.state != ?"""
        return bool(self._ledger.run(earlier, job, State.DROPPED))

    def state(self, job: int) -> State:
        return State(self._ledger.run("SELECT state FROM jobs WHERE id = ?", job)[0][0])

    def source(self, job: int) -> Source:
        return Source.model_validate_json(self._ledger.run("SELECT source FROM jobs WHERE id = ?", job)[0][0])

    def in_state(self, state: State) -> dict[int, float]:
        """These jobs, oldest first, each with the time of its last change."""
        return dict(self._ledger.run("SELECT id, changed_at FROM jobs WHERE state = ? ORDER BY id", state))

    def any_in(self, *states: State) -> bool:
        return any(self._ledger.run("SELECT 1 FROM jobs WHERE state = ? LIMIT 1", state) for state in states)

    def lease(self, state: State, now: float) -> int | None:
        """Take the oldest job that is due, unless an earlier job of its series has yet to pass this step."""
        so_far = list(State)[: list(State).index(state) + 1]
        due = f"""SELECT id FROM jobs WHERE state = ? AND leased_at IS NULL AND due_at <= ? AND NOT EXISTS (
            SELECT 1 FROM jobs earlier INDEXED BY jobs_by_series WHERE earlier.series_uid = jobs.series_uid
            AND earlier.id < jobs.id AND earlier.state IN ({", ".join("?" * len(so_far))})) ORDER BY id LIMIT 1"""
        # Looking first keeps an idle service from taking the write lock.
        if not self._ledger.run(due, state, now, *so_far):
            return None
        taken = self._ledger.run(
            f"UPDATE jobs SET leased_at = ? WHERE id = ({due}) RETURNING id", now, state, now, *so_far
        )
        return taken[0][0] if taken else None

    def reclaim(self, state: State) -> None:
        """Free the leases that an ended service left. That does not count against their jobs."""
        self._ledger.run("UPDATE jobs SET leased_at = NULL WHERE state = ? AND leased_at IS NOT NULL", state)

    def fail(self, job: int, why: str, now: float) -> int:
        """Put a leased job back for a later attempt. Returns how often it has failed this step."""
        with self._ledger.transaction():
            self.record(job, now, f"failed: {why}")
            [(failures,)] = self._ledger.run(
                "UPDATE jobs SET leased_at = NULL, due_at = ?, failures = failures + 1 WHERE id = ? RETURNING failures",
                *(now + RETRY_DELAY_S, job),
            )
        return int(failures)

    def advance(self, job: int, now: float, give_up: str | None = None, hold: str | None = None) -> State:
        """Move a job on after its step has succeeded or been given up. With either reason, it will end as held."""
        with self._ledger.transaction():
            [(state, held)] = self._ledger.run("SELECT state, hold_reason FROM jobs WHERE id = ?", job)
            target = TRANSITIONS[state][give_up is not None]
            if target is None:
                raise ValueError(f"Job {job} cannot move on from {state} in this way.")
            if target is State.DELIVERED and held:
                target = State.HELD
            reasons = (held, give_up) if state == State.RENDERED else (give_up or hold or held, None)
            self._ledger.run("UPDATE jobs SET hold_reason = ?, undelivered = ? WHERE id = ?", *reasons, job)
            self.move(job, target, now, give_up or hold)
            if target in (State.DELIVERED, State.HELD):
                self._supersede_held(job, now)
        return target

    def conclude(self, job: int, outcome: Outcome) -> None:
        self._ledger.run("UPDATE jobs SET outcome = ? WHERE id = ?", outcome, job)

    def drop(self, job: int, now: float, why: str) -> None:
        self.move(job, State.DROPPED, now, why)
        log.info("Job %d: dropped, as %s", job, why)

    def move(self, job: int, state: State, now: float, why: str | None = None) -> None:
        with self._ledger.transaction():
            self._ledger.run(
                "UPDATE jobs SET state = ?, changed_at = ?, leased_at = NULL, due_at = 0, failures = 0 WHERE id = ?",
                *(state, now, job),
            )
            self.record(job, now, f"{state}: {why}" if why else state)

    def record(self, job: int, now: float, what: str) -> None:
        self._ledger.run("INSERT INTO events VALUES (?, ?, ?)", job, now, what)

    def _supersede_held(self, job: int, now: float) -> None:
        ended = self._ledger.run(
            """SELECT other.id, other.state FROM jobs this JOIN jobs other INDEXED BY jobs_by_series USING (series_uid)
            WHERE this.id = ? AND other.state IN (?, ?) ORDER BY other.id""",
            *(job, State.DELIVERED, State.HELD),
        )
        for earlier, state in ended[:-1]:
            if state == State.HELD:
                self.move(earlier, State.SUPERSEDED, now, f"by job {ended[-1][0]}")


def _stated(source: Source, corrected: bool) -> tuple[object, ...]:
    header = source.header
    return (
        header["StudyInstanceUID"],
        header.get("AccessionNumber"),
        source.patient,
        corrected,
        source.model_dump_json(),
    )
