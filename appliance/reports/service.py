"""The sender service. One child process renders, and each destination has a thread of its own."""

import logging
import time
from collections.abc import Callable
from functools import partial
from typing import NoReturn

from appliance.config import Config
from appliance.reports.delivery import Courier, finish_jobs
from appliance.reports.document import Document
from appliance.reports.filing import SR_NAME, reference_to
from appliance.reports.follow_up import Visit, choose_priors
from appliance.result import Result
from appliance.scan import Reference
from appliance.store import Store
from appliance.store.jobs import State
from appliance.store.retention import KEPT_ARRAY
from appliance.store.spool import Spool, durable
from appliance.store.steps import Step, in_background
from appliance.store.worker import Worker

Rendered = tuple[dict[str, Reference], list[int]]

log = logging.getLogger(__name__)


def serve(config: Config, store: Store) -> NoReturn:
    worker = Worker(renderer, config)
    store.commitments.keep_only([each.ae_title for each in config.destinations if each.storage_commitment])
    for destination in config.destinations:
        courier = Courier(store, config.listener.ae_title, destination)
        in_background(partial(lambda each: each.turn(time.monotonic()), courier))
    in_background(lambda: finish_jobs(store, config, time.time()))
    Step(store, State.ANALYSED, worker, partial(render, store, worker.call)).run()


def render(store: Store, make: Callable[..., Rendered], job: int) -> None:
    objects, priors = make(job, store.deliveries.predecessor(job, SR_NAME), store.priors.candidates(job))
    with store.ledger.transaction():
        store.deliveries.add(job, objects)
        store.priors.shown(job, priors)
        store.jobs.advance(job, time.time())
        for report, prior in store.priors.showing_earlier(job):
            if _as_plotted(store.spool, prior) != _as_plotted(store.spool, job):
                again = store.repeats.reissue(report, f"job {job} has superseded a result on its plot", time.time())
                log.info("Job %d: reissued as job %d, since one of its priors has changed", report, again)


def _as_plotted(spool: Spool, job: int) -> object:
    visit = Visit.of(result := spool.load(job, Result, only=[]))
    return visit and result.source and (result.source.patient, visit.day, visit.centiloid)


def renderer(config: Config) -> Callable[[int, Reference | None, list[int]], Rendered]:
    # Only the child loads the drawing libraries.
    from appliance.reports.objects import build_objects
    from appliance.reports.pdf import load_logo, render_pdf

    spool = Spool(config.storage.directory)
    if config.report.logo:
        load_logo(config.report.logo)

    def make(job: int, predecessor: Reference | None, candidates: list[int]) -> Rendered:
        result = spool.load(job, Result)
        priors = choose_priors(result, {each: spool.load(each, Result, only=[KEPT_ARRAY]) for each in candidates})
        document = Document(result, config.report, tuple(priors.values()), predecessor)
        objects = build_objects(document, render_pdf(document), config.kinds)
        for name, dataset in objects.items():
            with durable(spool.job(job) / name) as file:
                dataset.save_as(file, enforce_file_format=True)
        return {name: reference_to(dataset) for name, dataset in objects.items()}, list(priors)

    return make
