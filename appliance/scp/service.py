"""The listener service. A child process converts, so that a decoder's crash never stops reception."""

import time
from collections.abc import Callable
from typing import NoReturn

from appliance.config import Config
from appliance.scp.dicom import DicomSeries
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
        worker.call(job, [instance.digest for instance in store.instances.of(job)])
        store.jobs.advance(job, time.time())

    in_background(sweep)
    Step(store, State.RECEIVED, worker, convert).run()


def _converter(config: Config) -> Callable[[int, list[str]], None]:
    spool = Spool(config.storage.directory)

    def convert(job: int, digests: list[str]) -> None:
        spool.save(job, read_scan(DicomSeries([spool.instance(digest) for digest in digests])))

    return convert
