"""Storage Commitment (PS3.4 J): a destination's word that it will keep what it has stored."""

import logging
import time
import uuid
from typing import TYPE_CHECKING

from appliance.store.deliveries import Deliveries
from appliance.store.jobs import Jobs, State
from appliance.store.ledger import Ledger

if TYPE_CHECKING:
    from pynetdicom.events import Event

COMMITMENT, COMMITMENT_INSTANCE = "1.2.840.10008.1.20.1", "1.2.840.10008.1.20.1.1"
ASK_AGAIN_S = 3600.0
ATTEMPTS = 3
SUCCESS = 0x0000

log = logging.getLogger(__name__)


class Commitments:
    def __init__(self, ledger: Ledger, jobs: Jobs, deliveries: Deliveries) -> None:
        self._ledger, self._jobs, self._deliveries = ledger, jobs, deliveries

    def want(self, job: int, destination: str) -> None:
        self._ledger.run(
            """INSERT INTO commitments (job, destination, state) VALUES (?, ?, 'awaited')
            ON CONFLICT DO UPDATE SET state = 'awaited', transaction_uid = NULL, due_at = 0""",
            *(job, destination),
        )

    def due(self, destination: str, now: float) -> list[int]:
        due = "SELECT job FROM commitments WHERE state = 'awaited' AND destination = ? AND due_at <= ?"
        return [job for (job,) in self._ledger.run(due, destination, now)]

    def awaited(self, destination: str) -> int:
        counted = "SELECT count(*) FROM commitments WHERE state = 'awaited' AND destination = ?"
        return int(self._ledger.run(counted, destination)[0][0])

    def ask(self, job: int, destination: str, now: float) -> str:
        """Returns the Transaction UID. It is recorded first, since the answer can overtake the reply."""
        transaction_uid = f"2.25.{uuid.uuid4().int}"
        self._ledger.run(
            "UPDATE commitments SET transaction_uid = ?, due_at = ? WHERE job = ? AND destination = ?",
            *(transaction_uid, now + ASK_AGAIN_S, job, destination),
        )
        return transaction_uid

    def close(self, job: int, destination: str, state: str) -> None:
        closed = "UPDATE commitments SET state = ?, transaction_uid = NULL WHERE job = ? AND destination = ?"
        self._ledger.run(f"{closed} AND state = 'awaited'", state, job, destination)

    def keep_only(self, destinations: list[str]) -> None:
        """Stop waiting for those that are no longer asked."""
        others = f"state = 'awaited' AND destination NOT IN ({', '.join('?' * len(destinations))})"
        self._ledger.run(f"UPDATE commitments SET state = 'unavailable' WHERE {others}", *destinations)

    def on_report(self, event: Event) -> tuple[int, None]:
        """Handles an N-EVENT-REPORT, on the association that asked or on one of the destination's own."""
        report = event.event_information
        committed = {str(item.ReferencedSOPInstanceUID) for item in report.get("ReferencedSOPSequence", [])}
        self.settle(str(report.TransactionUID), committed, time.time())
        return SUCCESS, None

    def settle(self, transaction_uid: str, committed: set[str], now: float) -> None:
        """What a destination does not commit to is sent again. If that does not help, the job is held."""
        run = self._ledger.run
        with self._ledger.transaction():
            asked = "SELECT job, destination, failures FROM commitments WHERE transaction_uid = ?"
            for job, destination, failures in run(asked, transaction_uid):
                if committed >= {each.sop_instance_uid for each in self._deliveries.stored(job, destination)}:
                    self.close(job, destination, "committed")
                    self._jobs.record(job, now, f"committed by {destination}")
                    log.info("Job %d: committed by %s", job, destination)
                    continue
                log.warning("Job %d: %s does not commit to all that it stored", job, destination)
                self.close(job, destination, "failed")
                run(
                    "UPDATE commitments SET failures = failures + 1 WHERE job = ? AND destination = ?", job, destination
                )
                why = f"{destination} did not commit"
                if failures + 1 < ATTEMPTS:
                    self._deliveries.resend(job, [destination], why, now)
                else:
                    run(
                        "UPDATE deliveries SET refusal = 'not committed' WHERE job = ? AND destination = ?",
                        job,
                        destination,
                    )
                    self._jobs.move(job, State.RENDERED, now, why)
