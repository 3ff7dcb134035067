"""Sends stored objects to a destination until it has taken or refused each."""

import logging
import time

from pydicom import dcmread
from pydicom.uid import UID, ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import AE, build_context
from pynetdicom.association import Association
from pynetdicom.status import code_to_category

from appliance.config import Config, Destination
from appliance.store import Store
from appliance.store.jobs import State
from appliance.tcp import PROMPTLY

FIRST_DELAY_S, LONGEST_DELAY_S = 1.0, 60.0
CONNECT_TIMEOUT_S = 10
# PS3.4 B.2.3 and PS3.7 C.5.6. Every other failure may pass, Cxxx too: archives answer it for their own faults.
SOP_CLASS_NOT_SUPPORTED, DOES_NOT_MATCH_SOP_CLASS = 0x0122, range(0xA900, 0xAA00)

log = logging.getLogger(__name__)


class Unreachable(Exception):
    """The destination cannot be talked to at present."""


class Courier:
    """One destination's queue."""

    def __init__(self, store: Store, calling_ae_title: str, destination: Destination) -> None:
        self._store, self._destination = store, destination
        self._entity = AE(calling_ae_title)
        self._entity.connection_timeout = CONNECT_TIMEOUT_S
        # For each job that has failed: when to try again, and the delay that led there.
        self._retries: dict[int, tuple[float, float]] = {}

    def turn(self, now: float) -> None:
        """Try each job that is due. One that the destination keeps failing does not hold back the rest."""
        title = self._destination.ae_title
        unreachable = False
        for job, objects in self._store.deliveries.pending(title).items():
            due, delay = self._retries.get(job, (now, FIRST_DELAY_S / 2))
            if due > now:
                continue
            delay = min(2 * delay, LONGEST_DELAY_S)
            try:
                if not unreachable and self._send(job, objects):
                    self._retries.pop(job, None)
                    continue
            except Unreachable as error:
                log.warning("Job %d: %s %s; next try in %.0f s", job, title, error, delay)
                unreachable = True
            self._retries[job] = (now + delay, delay)

    def _send(self, job: int, objects: dict[str, str]) -> bool:
        """Returns whether every object has had a final answer."""
        association = self._associate(set(objects.values()))
        accepted = {context.abstract_syntax for context in association.accepted_contexts}
        title, settled = self._destination.ae_title, True
        try:
            for name, sop_class in objects.items():
                status = self._store_one(association, job, name) if sop_class in accepted else SOP_CLASS_NOT_SUPPORTED
                if code_to_category(status) in ("Success", "Warning"):
                    self._store.deliveries.answer(job, name, title, time.time())
                elif status == SOP_CLASS_NOT_SUPPORTED or status in DOES_NOT_MATCH_SOP_CLASS:
                    log.error("Job %d: %s does not take %s (%04X)", job, title, UID(sop_class).name, status)
                    self._store.deliveries.answer(job, name, title, time.time(), refusal=f"status {status:04X}")
                else:
                    log.warning("Job %d: %s failed to store %s (%04X); it will be sent again", job, title, name, status)
                    settled = False
        finally:
            association.release()
        return settled

    def _associate(self, sop_classes: set[str]) -> Association:
        destination = self._destination
        try:
            association = self._entity.associate(
                destination.host,
                destination.port,
                [build_context(each, [ExplicitVRLittleEndian, ImplicitVRLittleEndian]) for each in sop_classes],
                destination.ae_title,
                evt_handlers=PROMPTLY,
            )
        except (OSError, UnicodeError) as error:
            raise Unreachable(f"has a host that cannot be looked up: {destination.host}") from error
        if association.is_rejected:
            raise Unreachable("rejected the association")
        # Turning down every class is a fault in the archive's set-up, and reports wait until that is mended.
        if not association.is_established:
            raise Unreachable("takes none of the objects" if association.rejected_contexts else "does not answer")
        return association

    def _store_one(self, association: Association, job: int, name: str) -> int:
        dataset = dcmread(self._store.spool.job(job) / name)
        try:
            answer = association.send_c_store(dataset)
        except RuntimeError as error:
            raise Unreachable("closed the connection") from error
        if "Status" not in answer:
            raise Unreachable("closed the connection")
        return int(answer.Status)


def finish_jobs(store: Store, config: Config, now: float) -> None:
    """End the jobs that every destination has answered. One is held if a destination took nothing of it."""
    titles = {destination.ae_title for destination in config.destinations}
    # Read first: a job that is rendered between the two reads must not look as if nothing of it were pending.
    rendered = store.jobs.in_state(State.RENDERED).keys()
    for job in rendered - {job for title in titles for job in store.deliveries.pending(title)}:
        refusers = ", ".join(sorted(titles - store.deliveries.stored_by(job)))
        state = store.jobs.advance(job, now, give_up=f"{refusers} refused every object" if refusers else None)
        log.log(logging.INFO if state is State.DELIVERED else logging.WARNING, "Job %d: %s", job, state)
