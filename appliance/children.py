"""Child processes that log as their parent does, and end when it ends."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from typing import Any


class _Journal(logging.Formatter):
    """journald keeps the time itself, and reads a leading syslog priority (sd-daemon(3))."""

    def format(self, record: logging.LogRecord) -> str:
        priority = {logging.CRITICAL: 2, logging.ERROR: 3, logging.WARNING: 4}.get(record.levelno, 6)
        return "\n".join(f"<{priority}>{line}" for line in record.getMessage().splitlines())


def configure_logging() -> None:
    """Log the project's own lines only: the DICOM libraries quote header values, which can identify a patient."""
    handler = logging.StreamHandler()
    handler.addFilter(logging.Filter("appliance"))
    stream = os.fstat(sys.__stderr__.fileno()) if sys.__stderr__ else None
    to_journal = stream and os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"
    handler.setFormatter(_Journal() if to_journal else logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("appliance").setLevel(logging.INFO)
    warnings.simplefilter("ignore")


def describe(error: BaseException) -> str:
    """An exception's type and place, for a log. Its message may quote a header, so only the system's is kept."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    system = getattr(error, "strerror", None) or getattr(error, "sqlite_errorname", None)
    return f"{type(error).__name__}{f' ({system})' if system else ''} at {frame.filename}:{frame.lineno}"


def start_child(target: Callable[..., object], *arguments: Any) -> BaseProcess:
    child = multiprocessing.get_context("spawn").Process(target=_run_child, args=(target, arguments))
    child.start()
    return child


def _run_child(target: Callable[..., object], arguments: tuple[Any, ...]) -> None:
    # Ctrl-C reaches the whole process group, but only the topmost process should act on it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    configure_logging()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    target(*arguments)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
