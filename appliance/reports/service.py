"""The sender service. One child process renders, and each destination has a thread of its own."""

import time
from collections.abc import Callable
from functools import partial
from typing import NoReturn

from appliance.config import Config
from appliance.reports.delivery import Courier, finish_jobs
from appliance.reports.filing import SR_NAME, reference_to
from appliance.result import Result
from appliance.scan import Reference
from appliance.store import Store
from appliance.store.jobs import State
from appliance.store.spool import Spool, durable
from appliance.store.steps import Step, in_background
from appliance.store.worker import Worker


def serve(config: Config, store: Store) -> NoReturn:
    worker = Worker(_renderer, config)

    def render(job: int) -> None:
        objects = worker.call(job, store.deliveries.predecessor(job, SR_NAME))
        with store.ledger.transaction():
            store.deliveries.add(job, objects)
            store.jobs.advance(job, time.time())

    for destination in config.destinations:
        courier = Courier(store, config.listener.ae_title, destination)
        in_background(partial(lambda each: each.turn(time.monotonic()), courier))
    in_background(lambda: finish_jobs(store, config, time.time()))
    Step(store, State.ANALYSED, worker, render).run()


def _renderer(config: Config) -> Callable[[int, Reference | None], dict[str, Reference]]:
    # Only the child loads the drawing libraries.
    from appliance.reports.objects import build_objects
    from appliance.reports.pdf import render_pdf

    spool = Spool(config.storage.directory)

    def render(job: int, predecessor: Reference | None) -> dict[str, Reference]:
        result = spool.load(job, Result)
        objects = build_objects(result, render_pdf(result, supersedes=predecessor is not None), predecessor)
        for name, dataset in objects.items():
            with durable(spool.job(job) / name) as file:
                dataset.save_as(file, enforce_file_format=True)
        return {name: reference_to(dataset) for name, dataset in objects.items()}

    return render
