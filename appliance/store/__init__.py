"""All that the services share: a SQLite ledger, which is also the queue, and a spool of files."""

import sqlite3
from pathlib import Path

from appliance.config import SetupError
from appliance.store.commitments import Commitments
from appliance.store.deliveries import Deliveries
from appliance.store.instances import Instances
from appliance.store.jobs import Jobs
from appliance.store.ledger import Ledger
from appliance.store.notes import Notes
from appliance.store.priors import Priors
from appliance.store.repeats import Repeats
from appliance.store.spool import Spool, make_folder

LEDGER_NAME = "ledger.sqlite3"


class Store:
    def __init__(self, directory: Path) -> None:
        try:
            make_folder(directory)
            self.ledger = Ledger(directory / LEDGER_NAME)
        except (OSError, sqlite3.Error) as error:
            raise SetupError(f"storage.directory: cannot use {directory}: {error}") from error
        self.spool = Spool(directory)
        self.jobs = Jobs(self.ledger)
        self.instances = Instances(self.ledger, self.jobs)
        self.deliveries = Deliveries(self.ledger, self.jobs)
        self.commitments = Commitments(self.ledger, self.jobs, self.deliveries)
        self.repeats = Repeats(self.ledger, self.spool, self.jobs, self.instances)
        self.priors = Priors(self.ledger)
        self.notes = Notes(self.ledger)
