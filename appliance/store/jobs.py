"""Jobs, their states and their leases."""

from enum import StrEnum

from appliance.scan import Source
from appliance.store.ledger import Ledger


class State(StrEnum):
    RECEIVING = "receiving"
    RECEIVED = "received"
    CONVERTED = "converted"
    ANALYSED = "analysed"
    RENDERED = "rendered"
    DELIVERED = "delivered"
    HELD = "held"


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
}
RETRY_DELAY_S = 2.0


class Jobs:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def open(self, source: Source, now: float) -> int:
        with self._ledger.transaction():
            [(job,)] = self._ledger.run(
                "INSERT INTO jobs (series_uid, source, state, changed_at) VALUES (?, ?, ?, ?) RETURNING id",
                *(source.instances[0].series_uid, source.model_dump_json(), State.RECEIVING, now),
            )
            self._record(job, now, State.RECEIVING)
        return int(job)

    def state(self, job: int) -> State:
        return State(self._ledger.run("SELECT state FROM jobs WHERE id = ?", job)[0][0])

    def source(self, job: int) -> Source:
        return Source.model_validate_json(self._ledger.run("SELECT source FROM jobs WHERE id = ?", job)[0][0])

    def in_state(self, state: State) -> dict[int, float]:
        """These jobs, oldest first, each with the time of its last change."""
        return dict(self._ledger.run("SELECT id, changed_at FROM jobs WHERE state = ? ORDER BY id", state))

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
            self._record(job, now, f"failed: {why}")
            [(failures,)] = self._ledger.run(
                "UPDATE jobs SET leased_at = NULL, due_at = ?, failures = failures + 1 WHERE id = ? RETURNING failures",
                *(now + RETRY_DELAY_S, job),
            )
        return int(failures)

    def advance(self, job: int, now: float, give_up: str | None = None) -> State:
        """Move a job on after its step has succeeded or, with a reason, has been given up."""
        with self._ledger.transaction():
            [(state, held)] = self._ledger.run("SELECT state, hold_reason FROM jobs WHERE id = ?", job)
            target = TRANSITIONS[state][give_up is not None]
            if target is None:
                raise ValueError(f"Job {job} cannot move on from {state} in this way.")
            if target is State.DELIVERED and held:
                target = State.HELD
            self._ledger.run(
                "UPDATE jobs SET state = ?, changed_at = ?, hold_reason = ?, leased_at = NULL, due_at = 0, failures = 0"
                " WHERE id = ?",
                *(target, now, give_up or held, job),
            )
            self._record(job, now, f"{target}: {give_up}" if give_up else target)
        return target

    def _record(self, job: int, now: float, what: str) -> None:
        self._ledger.run("INSERT INTO events VALUES (?, ?, ?)", job, now, what)
