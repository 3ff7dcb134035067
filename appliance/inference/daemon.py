"""The inference service. A child process keeps the networks loaded, so that a CUDA crash costs one attempt."""

import logging
import time
from collections.abc import Callable
from typing import NoReturn

from appliance.config import Config
from appliance.scan import Outcome, Scan
from appliance.store import Store
from appliance.store.jobs import State
from appliance.store.spool import Spool
from appliance.store.steps import Step
from appliance.store.worker import Worker

log = logging.getLogger(__name__)


def serve(config: Config, store: Store) -> NoReturn:
    worker = Worker(_analyser, config)

    def work(job: int) -> None:
        log.info("Job %d: the outcome is %s", job, worker.call(job))
        store.jobs.advance(job, time.time())

    Step(store, State.CONVERTED, worker, work).run()


def _analyser(config: Config) -> Callable[[int], Outcome]:
    # Only the child imports torch.
    from appliance.inference.analysis import analyse
    from appliance.inference.model import load_model

    spool, model = Spool(config.storage.directory), load_model(config.inference)
    log.info("Model %s is ready on %s", model.version, model.device)

    def work(job: int) -> Outcome:
        result = analyse(spool.load(job, Scan), model)
        spool.save(job, result)
        return result.outcome

    return work
