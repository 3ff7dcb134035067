"""A patient's other results, and which reports have shown them."""

from collections.abc import Iterable

from appliance.scan import Outcome
from appliance.store.ledger import Ledger

# Only the latest job of a series counts. That is how a withdrawal or a mended patient ID takes effect.
CURRENT = "NOT EXISTS (SELECT 1 FROM jobs later WHERE later.series_uid = other.series_uid AND later.id > other.id)"


class Priors:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def candidates(self, job: int) -> list[int]:
        """The current jobs with a Centiloid from the same patient's other studies."""
        rows = self._ledger.run(
            f"""SELECT other.id FROM jobs this JOIN jobs other USING (patient)
            WHERE this.id = ? AND other.study_uid != this.study_uid AND other.outcome = ? AND {CURRENT}""",
            *(job, Outcome.REPORTED),
        )
        return [other for (other,) in rows]

    def shown(self, job: int, priors: Iterable[int]) -> None:
        for prior in priors:
            self._ledger.run("INSERT INTO priors VALUES (?, ?)", prior, job)

    def showing_earlier(self, job: int) -> list[tuple[int, int]]:
        """Each current report that shows an earlier job of this job's series, with that earlier job."""
        return self._ledger.run(
            f"""SELECT other.id, prior FROM jobs this
            JOIN jobs earlier ON earlier.series_uid = this.series_uid AND earlier.id < this.id
            JOIN priors ON prior = earlier.id JOIN jobs other ON other.id = priors.job
            WHERE this.id = ? AND {CURRENT} ORDER BY other.id""",
            job,
        )
