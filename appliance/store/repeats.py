"""Jobs that repeat or take back an earlier one. Each is a new job, so that its objects get new UIDs."""

from appliance.result import Result
from appliance.scan import Amendment, Cause, Outcome
from appliance.store.instances import Instances
from appliance.store.jobs import Jobs, State
from appliance.store.ledger import Ledger
from appliance.store.spool import Spool

WITHDRAWN = (
    "The node's administrator has withdrawn the earlier report on this series. Do not use its numbers: "
    "the scan may have been filed under the wrong patient."
)


class NotPossible(Exception):
    """What an administrator has asked of a job cannot be done. The message says why."""


class Repeats:
    def __init__(self, ledger: Ledger, spool: Spool, jobs: Jobs, instances: Instances) -> None:
        self._ledger, self._spool, self._jobs, self._instances = ledger, spool, jobs, instances

    def rerun(self, job: int, user: str, now: float, amendment: Amendment | None = None) -> int:
        """Analyse a job's images again, with the amendment added to any that it had."""
        with self._ledger.transaction():
            self.require_current(job)
            if not self._instances.count(job):
                raise NotPossible(f"The images of job {job} have been deleted. Send the series again.")
            what = f"amended ({amendment.model_dump_json(exclude_none=True)})" if amendment else "retried"
            again = self._follow(job, f"{what} by {user}", now)
            if amendment:
                self._jobs.amend(again, amendment)
            self._jobs.advance(again, now)
        return again

    def withdraw(self, job: int, user: str, now: float) -> int:
        with self._ledger.transaction():
            self.require_current(job)
            if self._jobs.state(job) is State.DROPPED:
                raise NotPossible(f"Job {job} was dropped, and has no report to withdraw.")
            source = self._jobs.source(job)
            notice = Result(outcome=Outcome.WITHHELD, reason=WITHDRAWN, cause=Cause.WITHDRAWN, source=source)
            return self._report(job, notice, f"withdrawn by {user}", now)

    def reissue(self, job: int, why: str, now: float) -> int:
        """Make a job's report again from its result, with the priors as they now are."""
        with self._ledger.transaction():
            return self._report(job, self._spool.load(job, Result), f"reissued, since {why}", now)

    def require_current(self, job: int) -> None:
        if not self._ledger.run("SELECT 1 FROM jobs WHERE id = ?", job):
            raise NotPossible(f"There is no job {job}.")
        if (latest := self._instances.latest_job(self._jobs.source(job))) != job:
            raise NotPossible(f"Job {latest} has superseded job {job}. Use that one.")
        if self._jobs.state(job) is State.RECEIVING:
            raise NotPossible(f"Job {job} is still receiving its series.")

    def _report(self, job: int, result: Result, what: str, now: float) -> int:
        again = self._follow(job, what, now)
        self._spool.save(again, result)
        self._jobs.conclude(again, result.outcome)
        self._jobs.move(again, State.ANALYSED, now)
        return again

    def _follow(self, job: int, what: str, now: float) -> int:
        again = self._instances.follow(job, self._jobs.source(job), self._jobs.is_corrected(job), now)
        self._jobs.record(job, now, f"{what}: see job {again}")
        self._jobs.record(again, now, f"follows job {job}, which was {what}")
        return again
