"""The objects that jobs have made, and what each destination has said to them."""

from collections import defaultdict
from collections.abc import Iterable

from appliance.config import Destination
from appliance.scan import Reference
from appliance.store.jobs import Jobs, State
from appliance.store.ledger import Ledger
from appliance.store.repeats import NotPossible


class Deliveries:
    """An object's name is its Kind, then a number where there are several, then `.dcm`."""

    def __init__(self, ledger: Ledger, jobs: Jobs) -> None:
        self._ledger, self._jobs = ledger, jobs

    def add(self, job: int, objects: dict[str, Reference]) -> None:
        for name, each in objects.items():
            row = (job, name, each.sop_class_uid, each.sop_instance_uid, each.series_uid)
            self._ledger.run("INSERT INTO objects VALUES (?, ?, ?, ?, ?)", *row)

    def predecessor(self, job: int, name: str) -> Reference | None:
        """The object of this name from the latest earlier job of the same series."""
        rows = self._ledger.run(
            """SELECT sop_class_uid, sop_instance_uid, objects.series_uid FROM jobs this
            JOIN jobs earlier ON earlier.series_uid = this.series_uid AND earlier.id < this.id
            JOIN objects ON objects.job = earlier.id AND name = ?
            WHERE this.id = ? ORDER BY earlier.id DESC LIMIT 1""",
            *(name, job),
        )
        return _reference(rows[0]) if rows else None

    def pending(self, destination: Destination) -> dict[int, dict[str, str]]:
        """For each job, oldest first, the names and SOP classes of the objects that are still to go there."""
        rows = self._ledger.run(
            """SELECT job, name, sop_class_uid FROM jobs JOIN objects ON job = id WHERE state = ? AND NOT EXISTS (
                SELECT 1 FROM deliveries d WHERE (d.job, d.name, d.destination) = (objects.job, objects.name, ?)
            ) ORDER BY id, objects.rowid""",
            *(State.RENDERED, destination.ae_title),
        )
        pending: dict[int, dict[str, str]] = defaultdict(dict)
        for job, name, sop_class in rows:
            if name.removesuffix(".dcm").partition("-")[0] in destination.objects:
                pending[job][name] = sop_class
        return pending

    def answer(self, job: int, name: str, destination: str, now: float, refusal: str | None = None) -> None:
        self._ledger.run(
            "INSERT OR REPLACE INTO deliveries VALUES (?, ?, ?, ?, ?)", job, name, destination, now, refusal
        )

    def stored(self, job: int, destination: str) -> list[Reference]:
        rows = self._ledger.run(
            """SELECT sop_class_uid, sop_instance_uid, series_uid FROM deliveries JOIN objects USING (job, name)
            WHERE job = ? AND destination = ? AND refusal IS NULL""",
            *(job, destination),
        )
        return [_reference(row) for row in rows]

    def refusers(self, job: int) -> list[str]:
        """The destinations that have refused all that they were offered."""
        all_refused = "SELECT destination FROM deliveries WHERE job = ? GROUP BY 1 HAVING count(refusal) = count(*)"
        return [destination for (destination,) in self._ledger.run(all_refused, job)]

    def resend(self, job: int, destinations: Iterable[str], why: str, now: float) -> None:
        """Send the same bytes again."""
        with self._ledger.transaction():
            if not self._ledger.run("SELECT 1 FROM objects WHERE job = ?", job):
                raise NotPossible(f"Job {job} has made no report to send.")
            if not self._ledger.run("SELECT 1 FROM jobs WHERE id = ? AND images = 'kept'", job):
                raise NotPossible(f"The objects of job {job} have been deleted. Send its series again.")
            for destination in destinations:
                self._ledger.run("DELETE FROM deliveries WHERE job = ? AND destination = ?", job, destination)
            self._jobs.move(job, State.RENDERED, now, why)


def _reference(row: tuple[str, ...]) -> Reference:
    return Reference(**dict(zip(Reference.model_fields, row, strict=True)))
