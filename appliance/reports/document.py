"""All that one report is made from."""

from dataclasses import dataclass, field

from appliance.config import Report
from appliance.reports.follow_up import Change, Visit, change_between
from appliance.result import RegionalSuvr, Result
from appliance.scan import Reference


@dataclass(frozen=True)
class Document:
    result: Result
    settings: Report = field(default_factory=Report)
    priors: tuple[Visit, ...] | None = None
    """Oldest first. None where nobody has looked for any."""
    predecessor: Reference | None = None
    """The SR that this report supersedes."""
    input_name: str = ""
    """Names a scan that has no DICOM header."""

    @property
    def visits(self) -> tuple[Visit, ...]:
        """The priors and then this scan, or nothing if there are no priors."""
        today = Visit.of(self.result)
        return (*self.priors, today) if self.priors and today else ()

    @property
    def change(self) -> Change | None:
        return change_between(*self.visits[-2:]) if self.visits else None

    @property
    def regions(self) -> list[RegionalSuvr]:
        """Over the one reference that the pages show."""
        return [row for row in self.result.regions_over_both if row.reference == self.settings.reference]
