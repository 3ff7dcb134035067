"""Which received instances make up each job."""

from enum import StrEnum
from typing import NamedTuple

from appliance.scan import Source
from appliance.store.jobs import Jobs, State
from appliance.store.ledger import Ledger


class Origin(StrEnum):
    NEW = "new"
    INHERITED = "inherited"
    """From the series' previous job, and not sent again since."""
    REPLACED = "replaced"
    """Sent again, and different from before."""


class Instance(NamedTuple):
    uid: str
    digest: str
    depth_mm: float | None
    declared: int | None
    multiframe: bool
    site_tracer: str | None
    origin: str = Origin.NEW


COLUMNS = ", ".join(Instance._fields[:-1])


class Instances:
    def __init__(self, ledger: Ledger, jobs: Jobs) -> None:
        self._ledger, self._jobs = ledger, jobs

    def add(self, source: Source, instance: Instance, corrected: bool, now: float) -> int | None:
        """File an instance under its series' open job, and return that. An exact repeat changes nothing.

        A job's instances never change once it has started. What comes later opens another job, which
        begins with the instances of the one before.
        """
        run = self._ledger.run
        with self._ledger.transaction():
            job = self.latest_job(source)
            known = run("SELECT digest, site_tracer FROM instances WHERE job = ? AND uid = ?", job, instance.uid)
            if known and known[0][0] == instance.digest and instance.site_tracer in (None, known[0][1]):
                return None
            if job is None or self._jobs.state(job) is not State.RECEIVING:
                job = self.follow(job, source, corrected, now)
            row = instance._replace(origin=Origin.REPLACED if known else Origin.NEW)
            run("INSERT OR REPLACE INTO instances VALUES (?, ?, ?, ?, ?, ?, ?, ?)", job, *row)
            run("UPDATE jobs SET changed_at = ?, instances = instances + ? WHERE id = ?", now, not known, job)
            if known:
                self._jobs.restate(job, source, corrected)
        return job

    def count(self, job: int) -> int:
        return int(self._ledger.run("SELECT coalesce(max(instances), 0) FROM jobs WHERE id = ?", job)[0][0])

    def of(self, job: int) -> list[Instance]:
        rows = self._ledger.run(f"SELECT {COLUMNS}, origin FROM instances WHERE job = ?", job)
        return [Instance(*row) for row in rows]

    def latest_job(self, source: Source) -> int | None:
        return self._ledger.run("SELECT max(id) FROM jobs WHERE series_uid = ?", source.instances[0].series_uid)[0][0]

    def follow(self, previous: int | None, source: Source, corrected: bool, now: float) -> int:
        """Open a job that begins with all that the series' previous one had."""
        job = self._jobs.open(source, now, corrected)
        if previous:
            rows = f"INSERT INTO instances SELECT ?, {COLUMNS}, ? FROM instances WHERE job = ?"
            self._ledger.run(rows, job, Origin.INHERITED, previous)
            rest = "UPDATE jobs SET (instances, amendment) = (SELECT instances, amendment FROM jobs WHERE id = ?)"
            self._ledger.run(f"{rest} WHERE id = ?", previous, job)
        return job
