"""Takes received instances into the store, and starts each job when its series is complete."""

import errno
import logging
from functools import partial

from appliance.config import Listener
from appliance.scp import limits
from appliance.scp.arrival import Arrival, digest_of, parse
from appliance.scp.completeness import wait_s
from appliance.store import Store, retention
from appliance.store.instances import Instance
from appliance.store.jobs import State

log = logging.getLogger(__name__)


class Reception:
    def __init__(self, store: Store, settings: Listener, reserve_gb: float = 0) -> None:
        self._store, self._settings, self._reserve_gb = store, settings, reserve_gb

    def take(self, file: bytes, now: float, site_tracer: str | None = None) -> None:
        """Store one DICOM file if it is a PET image. On return, the file and its record are synced.

        Raises Unreadable, or TooLarge.
        """
        store, digest, recorded = self._store, digest_of(file), False
        if store.spool.free_bytes() - len(file) < self._reserve_gb * 1e9:
            raise OSError(errno.ENOSPC, "the disk is below its reserve")
        add = partial(store.spool.add_instance, digest, file, partial(parse, file))
        try:
            if arrival := add():
                with store.ledger.transaction():
                    # Until the ledger has it, the file looks like litter to retention.
                    if not store.spool.holds(digest, len(file)):
                        add()
                    self._record(arrival, digest, now, site_tracer)
                recorded = True
        finally:
            if not recorded:
                retention.discard(store, digest)

    def _record(self, arrival: Arrival, digest: str, now: float, site_tracer: str | None) -> None:
        instances, uid = self._store.instances, arrival.source.instances[0].sop_instance_uid
        instance = Instance(uid, digest, arrival.depth_mm, arrival.declared, arrival.multiframe, site_tracer)
        job = instances.add(arrival.source, instance, arrival.corrected, now)
        if job is not None:
            count = instances.count(job)
            limits.check("images in a series", count, limits.MAX_IMAGES)
            if count == arrival.declared:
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
        jobs, instances = self._store.jobs, self._store.instances.of(job)
        if now - last_at < wait_s(instances, self._settings):
            return
        if not jobs.is_corrected(job) and not jobs.supersedes(job):
            if jobs.study_has_corrected(job):
                jobs.drop(job, now, "it is not attenuation corrected, and its study has a series that is")
                return
            # The corrected reconstruction often follows minutes later.
            if now - last_at < self._settings.incomplete_s:
                return
        jobs.advance(job, now)
        log.info("Job %d: received, %d instances", job, len(instances))
