"""Child processes that log as their parent does, and end when it ends."""

import logging
import multiprocessing
import os
import signal
import threading
import traceback
import warnings
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from typing import Any


def configure_logging() -> None:
    """Log the project's own lines only: the DICOM libraries quote header values, which can identify a patient."""
    handler = logging.StreamHandler()
    handler.addFilter(logging.Filter("appliance"))
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s", handlers=[handler])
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
