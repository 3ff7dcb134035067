"""Deletes the images of finished jobs. Their results stay, for the reports of later scans."""

import logging
import sqlite3
import time
from contextlib import suppress

from appliance.result import Result
from appliance.store import Store
from appliance.store.jobs import State

FINISHED = (State.DELIVERED, State.DROPPED, State.SUPERSEDED)
KEPT_ARRAY = "comparison"
BATCH = 200
ABANDONED_S = 3600

log = logging.getLogger(__name__)


def expire(store: Store, keep_days: float, now: float) -> int:
    """Returns how many jobs lost their images. The ledger decides first, so a later pass can finish this one."""
    run = store.ledger.run
    due = f"""SELECT id FROM jobs INDEXED BY jobs_with_images
        WHERE images != 'deleted' AND images = 'kept' AND state IN (?, ?, ?) AND changed_at <= ?
        AND NOT EXISTS (SELECT 1 FROM commitments WHERE job = id AND commitments.state = 'awaited') LIMIT {BATCH}"""
    with store.ledger.transaction():
        for (job,) in run(due, *FINISHED, now - 86_400 * keep_days):
            run("DELETE FROM instances WHERE job = ?", job)
            run("UPDATE jobs SET images = 'expired', instances = 0 WHERE id = ?", job)
            store.jobs.record(job, now, "images deleted")
    expired = [job for (job,) in run("SELECT id FROM jobs WHERE images != 'deleted' AND images = 'expired'")]
    if expired:
        sweep(store)
    for job in expired:
        _trim(store, job)
        run("UPDATE jobs SET images = 'deleted' WHERE id = ?", job)
        log.info("Job %d: its images are deleted", job)
    return len(expired)


def sweep(store: Store) -> None:
    """Delete the received files that no job has. Reception looks for its file under the same lock."""
    for folder in store.spool.directory.glob("instances/*"):
        files = list(folder.iterdir())
        with store.ledger.transaction():
            in_folder = "SELECT digest FROM instances WHERE digest BETWEEN ? AND ?"
            used = {digest for (digest,) in store.ledger.run(in_folder, folder.name, f"{folder.name}~")}
            for file in files:
                with suppress(FileNotFoundError):
                    if file.stem not in used and (
                        file.suffix == ".dcm" or time.time() - file.stat().st_mtime > ABANDONED_S
                    ):
                        file.unlink()


def discard(store: Store, digest: str) -> None:
    """The same for one file. What a failing disk keeps it from deleting is left to the next sweep."""
    with suppress(OSError, sqlite3.Error), store.ledger.transaction():
        if not store.ledger.run("SELECT 1 FROM instances WHERE digest = ? LIMIT 1", digest):
            store.spool.instance(digest).unlink(missing_ok=True)


def _trim(store: Store, job: int) -> None:
    folder = store.spool.job(job)
    for file in folder.glob("*"):
        if file.name not in ("result.json", "result.npz"):
            file.unlink()
    if (folder / "result.json").exists():
        store.spool.save(job, store.spool.load(job, Result, only=[KEPT_ARRAY]))
