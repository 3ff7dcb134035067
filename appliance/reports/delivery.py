"""Sends stored objects to a destination until it has taken or refused each, and asks it to commit to them."""

import logging
import time

from pydicom import Dataset, dcmread
from pydicom.uid import UID
from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.status import code_to_category

from appliance.config import Config, Destination
from appliance.reports.association import Caller, Unreachable, accepted_by
from appliance.reports.filing import instance_item
from appliance.store import Store, notes
from appliance.store.commitments import COMMITMENT, COMMITMENT_INSTANCE
from appliance.store.jobs import State
from appliance.systemd import watchdog

FIRST_DELAY_S, LONGEST_DELAY_S = 1.0, 60.0
# PS3.4 B.2.3 and PS3.7 C.5.6. Every other failure may pass, Cxxx too: archives answer it for their own faults.
SOP_CLASS_NOT_SUPPORTED, DOES_NOT_MATCH_SOP_CLASS = 0x0122, range(0xA900, 0xAA00)
REQUEST_COMMITMENT = 1

log = logging.getLogger(__name__)


class Backoff:
    def __init__(self) -> None:
        self.due, self.delay = -float("inf"), FIRST_DELAY_S / 2

    def fail(self, now: float) -> None:
        self.delay = min(2 * self.delay, LONGEST_DELAY_S)
        self.due = now + self.delay


class Courier:
    """One destination's queue."""

    def __init__(self, store: Store, calling_ae_title: str, destination: Destination) -> None:
        self._store, self._destination, self._title = store, destination, destination.ae_title
        self._caller = Caller(calling_ae_title, destination)
        self._outage, self._retries = Backoff(), dict[int, Backoff]()
        self._told: dict[int, str] = {}

    def turn(self, now: float) -> None:
        """Try each job that is due. One that the destination keeps failing does not hold back the rest."""
        if self._outage.due > now:
            return
        work = self._store.deliveries.pending(self._destination)
        work |= {job: {} for job in self._store.commitments.due(self._title, time.time()) if job not in work}
        for job, objects in work.items():
            if job in self._retries and self._retries[job].due > now:
                continue
            try:
                fault = self._send(job, objects)
            except Unreachable as error:
                self._outage.fail(now)
                self._complain(job, str(error), self._outage)
                return
            self._outage = Backoff()
            if fault:
                self._retries.setdefault(job, Backoff()).fail(now)
                self._complain(job, fault, self._retries[job])
            else:
                self._retries.pop(job, None)
                self._told.pop(job, None)
        if not self._retries:
            self._store.notes.set(notes.fault_of(self._title), None)

    def _complain(self, job: int, fault: str, backoff: Backoff) -> None:
        log.warning("Job %d: %s %s; next try in %.0f s", job, self._title, fault, backoff.delay)
        with self._store.ledger.transaction():
            self._store.notes.tally("delivery failure", self._title)
            self._store.notes.set(notes.fault_of(self._title), fault)
            if self._told.get(job) != fault:
                self._store.jobs.record(job, time.time(), f"waiting: {self._title} {fault}")
        self._told[job] = fault

    def _send(self, job: int, objects: dict[str, str]) -> str | None:
        """Returns what keeps any object from a final answer."""
        store, asking = self._store, self._destination.storage_commitment
        classes = {*objects.values(), *(each.sop_class_uid for each in store.deliveries.stored(job, self._title))}
        on_report = (evt.EVT_N_EVENT_REPORT, store.commitments.on_report)
        association, fault = self._caller.associate([*classes, *[COMMITMENT] * asking], on_report), None
        try:
            accepted = accepted_by(association)
            # Turning down every class is a fault in the archive's set-up, and reports wait until that is mended.
            if classes and not classes & accepted:
                raise Unreachable("takes none of the objects")
            for name, sop_class in objects.items():
                status = self._store_one(association, job, name) if sop_class in accepted else SOP_CLASS_NOT_SUPPORTED
                if code_to_category(status) in ("Success", "Warning"):
                    with store.ledger.transaction():
                        store.deliveries.answer(job, name, self._title, time.time())
                        if COMMITMENT in accepted:
                            store.commitments.want(job, self._title)
                elif status == SOP_CLASS_NOT_SUPPORTED or status in DOES_NOT_MATCH_SOP_CLASS:
                    log.error("Job %d: %s does not take %s (%04X)", job, self._title, UID(sop_class).name, status)
                    store.deliveries.answer(job, name, self._title, time.time(), refusal=f"status {status:04X}")
                else:
                    fault = f"failed to store {name} ({status:04X})"
            if not fault and not (COMMITMENT in accepted and self._ask_to_commit(association, job)):
                store.commitments.close(job, self._title, "unavailable")
        finally:
            association.release()
        return fault

    def _store_one(self, association: Association, job: int, name: str) -> int:
        watchdog.beat()
        dataset = dcmread(self._store.spool.job(job) / name)
        try:
            answer = association.send_c_store(dataset)
        except RuntimeError as error:
            raise Unreachable("closed the connection") from error
        if "Status" not in answer:
            raise Unreachable("closed the connection")
        return int(answer.Status)

    def _ask_to_commit(self, association: Association, job: int) -> bool:
        """An archive that does not know where to send its answer turns the request down, or hangs up."""
        request = Dataset()
        request.ReferencedSOPSequence = [
            instance_item(each) for each in self._store.deliveries.stored(job, self._title)
        ]
        if not request.ReferencedSOPSequence:
            return False
        request.TransactionUID = self._store.commitments.ask(job, self._title, time.time())
        try:
            answer, _ = association.send_n_action(
                request, REQUEST_COMMITMENT, UID(COMMITMENT), UID(COMMITMENT_INSTANCE)
            )
        except RuntimeError as error:
            raise Unreachable("closed the connection") from error
        return answer.get("Status") == 0


def finish_jobs(store: Store, config: Config, now: float) -> None:
    """End the jobs that every destination has answered. One is held if a destination took nothing of it."""

    def answered() -> set[int]:
        waiting = {job for destination in config.destinations for job in store.deliveries.pending(destination)}
        return store.jobs.in_state(State.RENDERED).keys() - waiting

    # Looking first keeps an idle service from taking the write lock.
    if answered():
        titles = {destination.ae_title for destination in config.destinations}
        with store.ledger.transaction():
            ended = {}
            for job in sorted(answered()):
                refusers = ", ".join(title for title in store.deliveries.refusers(job) if title in titles)
                ended[job] = store.jobs.advance(job, now, f"{refusers} refused every object" if refusers else None)
        for job, state in ended.items():
            log.log(logging.INFO if state is State.DELIVERED else logging.WARNING, "Job %d: %s", job, state)
