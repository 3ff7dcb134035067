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
    origin: str = Origin.NEW


class Instances:
    def __init__(self, ledger: Ledger, jobs: Jobs) -> None:
        self._ledger, self._jobs = ledger, jobs

    def add(self, source: Source, instance: Instance, now: float) -> int | None:
        """File an instance under its series' open job, and return that. An exact repeat changes nothing.

        A job's instances never change once it has started. What comes later opens another job, which
        begins with the instances of the one before.
        """
        run = self._ledger.run
        with self._ledger.transaction():
            [(job,)] = run("SELECT max(id) FROM jobs WHERE series_uid = ?", source.instances[0].series_uid)
            known = run("SELECT digest FROM instances WHERE job = ? AND uid = ?", job, instance.uid)
            if known == [(instance.digest,)]:
                return None
            if job is None or self._jobs.state(job) is not State.RECEIVING:
                previous, job = job, self._jobs.open(source, now)
                run(
                    "INSERT INTO instances SELECT ?, uid, digest, depth_mm, declared, ? FROM instances WHERE job = ?",
                    *(job, Origin.INHERITED, previous),
                )
            row = instance._replace(origin=Origin.REPLACED if known else Origin.NEW)
            run("INSERT OR REPLACE INTO instances VALUES (?, ?, ?, ?, ?, ?)", job, *row)
            run("UPDATE jobs SET changed_at = ? WHERE id = ?", now, job)
        return int(job)

    def count(self, job: int) -> int:
        return int(self._ledger.run("SELECT count(*) FROM instances WHERE job = ?", job)[0][0])

    def of(self, job: int) -> list[Instance]:
        rows = self._ledger.run("SELECT uid, digest, depth_mm, declared, origin FROM instances WHERE job = ?", job)
        return [Instance(*row) for row in rows]
