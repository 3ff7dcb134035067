"""Where a cohort's tasks run: in child processes on this machine, or on a Dask cluster."""

import errno
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from queue import SimpleQueue

from appliance.children import describe
from appliance.cohort.tasks import Options, Task
from appliance.config import SetupError
from appliance.result import Result
from appliance.store.worker import Killed, Worker, WorkFailed

WORKER_BYTES = 1_500_000_000
WORKERS_PER_GPU = 8


class Pool(ABC):
    @abstractmethod
    def expect(self, count: int) -> None:
        """Called once, before that many tasks are submitted."""

    @abstractmethod
    def submit(self, task: Task) -> Future[Result]: ...

    @abstractmethod
    def result(self, future: Future[Result]) -> Result:
        """Raises WorkFailed where the task's failure should not end the cohort."""

    @abstractmethod
    def close(self) -> None: ...


class Children(Pool):
    """The first child starts at once, so that it loads the networks while the series are being found."""

    def __init__(self, options: Options, jobs: int | None = None) -> None:
        self._options, self._cores = options, len(os.sched_getaffinity(0))
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        self._most = jobs or max(1, min(self._cores, memory // WORKER_BYTES))
        self._threads, self._closed = ThreadPoolExecutor(self._most), False
        self._workers: list[Worker] = []
        self._idle: SimpleQueue[Worker] = SimpleQueue()
        self._add_worker()

    def expect(self, count: int) -> None:
        while len(self._workers) < min(count, self._most):
            self._add_worker()

    def submit(self, task: Task) -> Future[Result]:
        return self._threads.submit(self._run, task)

    def result(self, future: Future[Result]) -> Result:
        return future.result()

    def close(self) -> None:
        self._closed = True
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.kill()

    def _add_worker(self) -> None:
        worker = Worker(_set_up, (self._options, len(self._workers)))
        worker.start()
        self._workers.append(worker)
        self._idle.put(worker)

    def _run(self, task: Task) -> Result:
        worker = self._idle.get()
        try:
            # Its neighbours may have used up the memory.
            with suppress(Killed):
                return self._attempt(worker, task)
            return self._attempt(worker, task)
        finally:
            self._idle.put(worker)

    def _attempt(self, worker: Worker, task: Task) -> Result:
        if self._closed:
            raise WorkFailed("the run was stopped")
        worker.ready()
        return worker.call(task, max(1, self._cores // len(self._workers)))


def _set_up(arguments: tuple[Options, int]) -> Callable[[Task, int], Result]:
    import torch

    from appliance.cohort.work import do
    from appliance.inference.analysis import Site
    from appliance.inference.model import choose_device, load_model

    options, number = arguments
    torch.set_num_threads(1)
    if choose_device(options.inference.device).type == "cuda":
        if number < WORKERS_PER_GPU * torch.cuda.device_count():
            torch.cuda.set_device(number % torch.cuda.device_count())
        else:
            options = replace(options, inference=options.inference.model_copy(update={"device": "cpu"}))
    load_model(options.inference)
    Site.of(options.settings)

    def work(task: Task, threads: int) -> Result:
        torch.set_num_threads(threads)
        return do(task, options)

    return work


class Cluster(Pool):
    """Its workers must see the inputs and the output folder under the same paths. Dask redoes what a lost one held."""

    def __init__(self, options: Options, address: str) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise SetupError("--scheduler needs Dask. In the clone, run: pip install '.[cluster]'") from error
        self._options, self._client = options, Client(address, set_as_default=False)

    def expect(self, count: int) -> None:
        """A cluster sizes itself."""

    def submit(self, task: Task) -> Future[Result]:
        found = task.found
        found = replace(found, place=found.place.absolute(), files=tuple(file.absolute() for file in found.files))
        return self._client.get_executor(pure=False).submit(_do_remotely, replace(task, found=found), self._options)

    def result(self, future: Future[Result]) -> Result:
        from distributed import KilledWorker

        try:
            return future.result()
        except KilledWorker as error:
            raise WorkFailed("each worker that tried it was lost") from error

    def close(self) -> None:
        self._client.close()


def _do_remotely(task: Task, options: Options) -> Result:
    from appliance.cohort.work import do

    if options.out and not options.out.is_dir():
        raise SetupError(f"A worker of the cluster cannot see {options.out}.")
    try:
        return do(task, options)
    except Exception as error:  # One bad scan must not end a cohort.
        if isinstance(error, SetupError) or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise WorkFailed(describe(error)) from None
