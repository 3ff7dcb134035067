"""The listener service. A child process converts, so that a decoder's crash never stops reception."""

import time
from collections.abc import Callable
from typing import NoReturn

from appliance.config import Config
from appliance.scan import Given
from appliance.scp.dicom import DicomSeries
from appliance.scp.hot_folder import Watcher
from appliance.scp.intake import read_scan
from appliance.scp.listener import start_listener
from appliance.scp.reception import Reception
from appliance.store import Store
from appliance.store.jobs import State
from appliance.store.spool import Spool
from appliance.store.steps import Step, in_background
from appliance.store.worker import Worker

SWEEP_S = 0.5


def serve(config: Config, store: Store) -> NoReturn:
    reception = Reception(store, config.listener)
    start_listener(config, reception)
    worker = Worker(_converter, config)

    def sweep() -> None:
        reception.start_overdue(time.time())
        time.sleep(SWEEP_S)

    def convert(job: int) -> None:
        instances = store.instances.of(job)
        site_tracers = frozenset(each.site_tracer for each in instances if each.site_tracer)
        given = Given(site_tracers=site_tracers, amendment=store.jobs.amendment(job))
        fault = worker.call(job, [each.digest for each in instances], given)
        if fault == "not_amyloid" and not config.listener.other_tracer_notices and not store.jobs.supersedes(job):
            store.jobs.drop(job, time.time(), "its tracer is not an amyloid tracer")
        else:
            store.jobs.advance(job, time.time(), hold="the tracer is unclear" if fault == "unclear" else None)

    in_background(sweep)
    if config.hot_folder:
        watcher = Watcher(config.hot_folder, reception)
        watcher.listen()
        in_background(watcher.turn)
    Step(store, State.RECEIVED, worker, convert).run()


def _converter(config: Config) -> Callable[[int, list[str], Given], str | None]:
    spool = Spool(config.storage.directory)

    def convert(job: int, digests: list[str], given: Given) -> str | None:
        scan = read_scan(DicomSeries([spool.instance(digest) for digest in digests]), given)
        spool.save(job, scan)
        return scan.tracer_fault

    return convert
