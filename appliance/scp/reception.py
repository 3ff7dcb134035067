"""Takes received instances into the store, and starts each job when its series is complete."""

import logging
from io import BytesIO

from pydicom import dcmread

from appliance.config import Listener
from appliance.scp import headers
from appliance.scp.completeness import wait_s
from appliance.store import Store
from appliance.store.instances import Instance
from appliance.store.jobs import State

log = logging.getLogger(__name__)


class Unreadable(Exception):
    """The instance cannot be filed, so its sender must keep it."""


class Reception:
    def __init__(self, store: Store, settings: Listener) -> None:
        self._store, self._settings = store, settings

    def take(self, file: bytes, now: float) -> None:
        """Store one DICOM file if it is a PET slice. When this returns, the file and its record are synced."""
        try:
            header = dcmread(BytesIO(file), stop_before_pixels=True)
            if not headers.is_pet_slice(header):
                return
            source = headers.source_of(header, [header])
            depth_mm, declared = headers.depth_mm(header), headers.declared_count(header)
            # The preamble, "DICM" and the group's length take 144 bytes (PS3.10 7.1).
            meta_length = 144 + header.file_meta.FileMetaInformationGroupLength
        except Exception as error:  # pydicom raises many kinds on damaged input.
            raise Unreadable("The header cannot be parsed") from error
        [reference] = source.instances
        if not (reference.sop_instance_uid and reference.series_uid and source.header.get("StudyInstanceUID")):
            raise Unreadable("The study, series or instance UID is missing")

        store = self._store
        digest = store.spool.add_instance(file[:meta_length], file[meta_length:])
        with store.ledger.transaction():
            job = store.instances.add(source, Instance(reference.sop_instance_uid, digest, depth_mm, declared), now)
            if job is not None and store.instances.count(job) == declared:
                self._start_if_due(job, now, now)

    def start_overdue(self, now: float) -> None:
        """Start the jobs whose series has been quiet for long enough."""
        shortest_s = min(self._settings.quiet_s, self._settings.incomplete_s)
        for job, last_at in self._store.jobs.in_state(State.RECEIVING).items():
            if now - last_at >= shortest_s:
                with self._store.ledger.transaction():
                    if self._store.jobs.in_state(State.RECEIVING).get(job) == last_at:
                        self._start_if_due(job, last_at, now)

    def _start_if_due(self, job: int, last_at: float, now: float) -> None:
        instances = self._store.instances.of(job)
        if now - last_at >= wait_s(instances, self._settings):
            self._store.jobs.advance(job, now)
            log.info("Job %d: received, %d instances", job, len(instances))
