"""The inference service. A child process keeps the networks loaded, so that a CUDA crash costs one attempt."""

import logging
import time
from collections.abc import Callable
from functools import partial
from typing import NoReturn

from appliance.config import Config
from appliance.scan import Outcome, Scan
from appliance.store import Store
from appliance.store.jobs import State
from appliance.store.notes import CUDA_FAULT, DEVICE
from appliance.store.steps import Step
from appliance.store.worker import Killed, Worker, WorkFailed

log = logging.getLogger(__name__)


def serve(config: Config, store: Store) -> NoReturn:
    worker = Worker(analyser, config, on_failure=partial(blame_cuda, store))
    store.notes.set(CUDA_FAULT, None)

    def work(job: int) -> None:
        outcome = worker.call(job)
        with store.ledger.transaction():
            store.jobs.conclude(job, outcome)
            store.jobs.advance(job, time.time())
        log.info("Job %d: the outcome is %s", job, outcome)

    Step(store, State.CONVERTED, worker, work).run()


def blame_cuda(store: Store, failure: WorkFailed) -> None:
    """After a failure on CUDA, every child uses the CPU until the service is restarted."""
    if store.notes.get(DEVICE) == "cuda" and not isinstance(failure, Killed):
        store.notes.set(CUDA_FAULT, str(failure))


def analyser(config: Config) -> Callable[[int], Outcome]:
    # Only the child imports torch.
    import torch

    from appliance.inference.analysis import Site, analyse
    from appliance.inference.model import choose_device, load_model

    store, site, settings = Store(config.storage.directory), Site.of(config.report), config.inference
    if settings.device == "cuda" and not torch.cuda.is_available():
        store.notes.set(CUDA_FAULT, "torch finds no device")
    if fault := store.notes.get(CUDA_FAULT):
        log.error("CUDA failed (%s), so the CPU is used", fault)
        settings = settings.model_copy(update={"device": "cpu"})
    store.notes.set(DEVICE, choose_device(settings.device).type)
    model = load_model(settings)
    for normals in site.outdated(model):
        log.error(
            "The %s normals were built with another model, and give no z-scores. Build them again", normals.tracer
        )
    log.info("Model %s is ready on %s", model.version, model.device)

    def work(job: int) -> Outcome:
        result = analyse(store.spool.load(job, Scan), model, site)
        store.spool.save(job, result)
        return result.outcome

    return work
