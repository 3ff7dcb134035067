"""Jobs as an administrator looks them up."""

from datetime import datetime
from typing import Any

from appliance.result import Result
from appliance.scan import Source
from appliance.store import Store
from appliance.store.jobs import State

Record = dict[str, Any]


def find_jobs(
    store: Store, limit: int, accession: str | None = None, state: State | None = None, job: int | None = None
) -> list[Record]:
    """Newest first."""
    wanted = {name: value for name, value in {"accession": accession, "state": state, "id": job}.items() if value}
    rows = store.ledger.run(
        f"""SELECT id, state, changed_at, outcome, coalesce(undelivered, hold_reason), source FROM jobs
        WHERE {" AND ".join(f"{name} = ?" for name in wanted) or "true"} ORDER BY id DESC LIMIT ?""",
        *wanted.values(),
        limit,
    )
    records = []
    for number, found_state, changed_at, outcome, held_because, source in rows:
        header = Source.model_validate_json(source).header
        records.append(
            {
                "id": number,
                "state": found_state,
                "since": _moment(changed_at),
                "accession": header.get("AccessionNumber"),
                "series": header.get("SeriesNumber"),
                "outcome": outcome,
                "held_because": held_because if found_state == State.HELD else None,
            }
        )
    return records


def job_history(store: Store, job: int) -> Record | None:
    """What happened to one job, when and why."""
    if not (found := find_jobs(store, 1, job=job)):
        return None
    [record], run, source = found, store.ledger.run, store.jobs.source(job)
    result = store.spool.load(job, Result, only=[]) if record["outcome"] else None
    answers = run(
        """SELECT destination, max(at), count(*) - count(refusal), group_concat(name || ': ' || refusal, ', '),
        state FROM deliveries LEFT JOIN commitments USING (job, destination) WHERE job = ? GROUP BY destination""",
        job,
    )
    events = run("SELECT at, what FROM events WHERE job = ? ORDER BY rowid", job)
    return record | {
        "reason": result and result.reason,
        "centiloid": result and result.centiloid,
        "study_uid": source.header["StudyInstanceUID"],
        "series_uid": source.instances[0].series_uid,
        "instances": store.instances.count(job),
        "events": [{"at": _moment(at), "what": what} for at, what in events],
        "deliveries": [
            {"destination": title, "at": _moment(at), "stored": stored, "refused": refused, "commitment": commitment}
            for title, at, stored, refused, commitment in answers
        ],
    }


def _moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="seconds")
