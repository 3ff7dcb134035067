"""Clocks and memory gauges."""

import statistics
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

import psutil

from tests.support.node import family

REPEATS, LONG_S = 3, 4


def median_s(call, repeats: int = REPEATS) -> float:
    """Nothing is repeated once it has taken LONG_S."""
    times = []
    while len(times) < repeats and sum(times) < LONG_S:
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


@contextmanager
def memory_of(pid: int):
    """Yields a list that grows with the resident bytes of a process and all its descendants."""
    samples, done = [0], threading.Event()

    def sample() -> None:
        while not done.wait(0.2):
            with suppress(psutil.NoSuchProcess):
                samples.append(sum(each.memory_info().rss for each in family(pid)))

    (thread := threading.Thread(target=sample)).start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()


def cost_of(command: list, **options) -> tuple[float, float]:
    """The seconds and the peak gigabytes of a command that must succeed."""
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, **options) as process, memory_of(process.pid) as samples:
        assert process.wait() == 0
        return time.perf_counter() - started, max(samples) / 1e9
