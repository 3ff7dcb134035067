"""The connection to the ledger, and its transactions."""

import fcntl
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from appliance.config import SetupError

LEDGER_FORMAT = 1


class Ledger:
    """One connection, which a process's threads take turns to use."""

    def __init__(self, path: Path) -> None:
        self._turn = threading.RLock()
        # SQLite does not wait for a lock when it switches to WAL, so services that start together queue here.
        with path.with_name("ledger.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self._db = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
            [(found,)] = self.run("PRAGMA user_version")
            if found > LEDGER_FORMAT:
                raise SetupError(f"{path} has format {found}, from a later release. Upgrade amyloid-node.")
            self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON")
            if not found:
                schema = Path(__file__).with_name("schema.sql").read_text()
                self._db.executescript(f"BEGIN; {schema} PRAGMA user_version = {LEDGER_FORMAT}; COMMIT")

    def run(self, statement: str, *parameters: object) -> list[Any]:
        with self._turn:
            return self._db.execute(statement, parameters).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, and synced to disk at the end. An inner transaction joins the outer one."""
        with self._turn:
            if self._db.in_transaction:
                yield
                return
            self._db.execute("BEGIN IMMEDIATE")
            with self._db:
                yield
