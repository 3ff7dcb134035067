"""The objects that jobs have made, and what each destination has said to them."""

from collections import defaultdict

from appliance.scan import Reference
from appliance.store.jobs import State
from appliance.store.ledger import Ledger


class Deliveries:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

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
        return Reference(**dict(zip(Reference.model_fields, rows[0], strict=True))) if rows else None

    def pending(self, destination: str) -> dict[int, dict[str, str]]:
        """For each job, oldest first, the names and SOP classes of the objects that are still to go there."""
        rows = self._ledger.run(
            """SELECT job, name, sop_class_uid FROM jobs JOIN objects ON job = id WHERE state = ? AND NOT EXISTS (
                SELECT 1 FROM deliveries d WHERE (d.job, d.name, d.destination) = (objects.job, objects.name, ?)
            ) ORDER BY id, objects.rowid""",
            *(State.RENDERED, destination),
        )
        pending: dict[int, dict[str, str]] = defaultdict(dict)
        for job, name, sop_class in rows:
            pending[job][name] = sop_class
        return pending

    def answer(self, job: int, name: str, destination: str, now: float, refusal: str | None = None) -> None:
        self._ledger.run("INSERT INTO deliveries VALUES (?, ?, ?, ?, ?)", job, name, destination, now, refusal)

    def stored_by(self, job: int) -> set[str]:
        """The destinations that hold at least one of the job's objects."""
        rows = self._ledger.run("SELECT destination FROM deliveries WHERE job = ? AND refusal IS NULL", job)
        return {destination for (destination,) in rows}
