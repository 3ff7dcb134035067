"""`process`: many inputs to a folder for each series, and one table."""

import csv
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from pathlib import Path

from appliance.cohort.folders import clear, write_result
from appliance.cohort.pools import Pool
from appliance.cohort.tasks import Task
from appliance.result import Result
from appliance.scan import Cause, Withheld
from appliance.store.worker import WorkFailed

FROM_RESULT = ("outcome", "reason", "tracer", "suvr", "centiloid", "amyloid_status", "resnet_suvr", "resnet_status")
COLUMNS = ("input", *FROM_RESULT, "series_uid", "folder")
# Enough to keep every worker busy while the oldest series is awaited.
MOST_AHEAD = 512


def process(tasks: Sequence[Task], out: Path, pool: Pool) -> Iterator[tuple[Task, Result]]:
    """Yield each series, in order, once its folder and its row of `results.csv` are written."""
    out.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        table = None
        for task, result in analyse_all(tasks, pool):
            # Opened late, so that a wrong call leaves an earlier table alone.
            if table is None:
                file = (out / "results.csv").open("w", 1, "utf-8", "backslashreplace", newline="")
                table = csv.DictWriter(stack.enter_context(file), COLUMNS, lineterminator="\n")
                table.writeheader()
            if result.cause is Cause.NODE_FAILURE:
                write_result(result, clear(out / task.folder))
            row = {"input": str(task.found.place), "series_uid": task.found.series_uid, "folder": task.folder}
            row |= result.model_dump(mode="json", include=set(FROM_RESULT))
            table.writerow({column: _as_text(value) for column, value in row.items()})
            yield task, result


def analyse_all(tasks: Sequence[Task], pool: Pool) -> Iterator[tuple[Task, Result]]:
    """In order. The results hold no arrays."""
    pool.expect(sum(not task.refusal for task in tasks))
    ahead: deque[tuple[Task, Future[Result] | None]] = deque()
    for number, task in enumerate(tasks, start=1):
        ahead.append((task, None if task.refusal else pool.submit(task)))
        while len(ahead) > (MOST_AHEAD if number < len(tasks) else 0):
            yield _awaited(*ahead.popleft(), pool)


def _awaited(task: Task, future: Future[Result] | None, pool: Pool) -> tuple[Task, Result]:
    if future is None:
        assert task.refusal
        return task, task.refusal
    try:
        return task, pool.result(future)
    except WorkFailed as failure:
        return task, Result(**Withheld(f"The analysis failed: {failure}.", Cause.NODE_FAILURE).verdict)


def _as_text(value: object) -> object:
    """Keep a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
