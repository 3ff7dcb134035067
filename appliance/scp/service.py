"""The listener service. A child process converts, so that a decoder's crash never stops reception."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

import pydicom

from appliance.config import Config
from appliance.scan import Cause, Given
from appliance.scp.hot_folder import Watcher
from appliance.scp.listener import start_listener
from appliance.scp.metrics import start_metrics
from appliance.scp.reception import Reception
from appliance.store import Store, retention
from appliance.store.jobs import State
from appliance.store.spool import Spool
from appliance.store.steps import Step, in_background
from appliance.store.worker import Worker

SWEEP_S, RETENTION_S = 0.5, 5.0
# These wait for something, so their images must outlast the retention time.
HELD_FOR = {Cause.TRACER_UNCLEAR: "the tracer is unclear", Cause.INCOMPLETE: "the series is incomplete"}


def serve(config: Config, store: Store) -> NoReturn:
    # Its checks of each value only warn, and nobody hears that here. They slow each negotiation.
    pydicom.config.settings.reading_validation_mode = pydicom.config.IGNORE
    # On a full disk the listener must still start, and say so to each sender.
    with suppress(OSError):
        store.spool.prepare()
    reception = Reception(store, config.listener, config.storage.reserve_gb)
    start_listener(config, reception, store.commitments)
    if config.metrics.enabled:
        start_metrics(config, store)
    worker = Worker(_converter, config)

    def sweep() -> None:
        reception.start_overdue(time.time())
        time.sleep(SWEEP_S)

    def expire() -> None:
        retention.expire(store, config.storage.keep_days, time.time())
        time.sleep(RETENTION_S)

    def convert(job: int) -> None:
        instances = store.instances.of(job)
        site_tracers = frozenset(each.site_tracer for each in instances if each.site_tracer)
        given = Given(site_tracers=site_tracers, amendment=store.jobs.amendment(job))
        cause = worker.call(job, [each.digest for each in instances], given)
        if cause is Cause.OTHER_TRACER and not config.listener.other_tracer_notices and not store.jobs.supersedes(job):
            store.jobs.drop(job, time.time(), "its tracer is not an amyloid tracer")
        else:
            store.jobs.advance(job, time.time(), hold=HELD_FOR.get(cause))

    in_background(sweep)
    in_background(expire)
    if config.hot_folder:
        watcher = Watcher(config.hot_folder, reception)
        watcher.listen()
        in_background(watcher.turn)
    Step(store, State.RECEIVED, worker, convert, asleep_until=State.RECEIVING).run()


def _converter(config: Config) -> Callable[[int, list[str], Given], Cause | None]:
    # Only the child loads the decoders.
    from appliance.scp.dicom import DicomSeries
    from appliance.scp.intake import read_scan

    spool = Spool(config.storage.directory)

    def convert(job: int, digests: list[str], given: Given) -> Cause | None:
        scan = read_scan(DicomSeries([spool.instance(digest) for digest in digests]), given)
        spool.save(job, scan)
        return scan.cause

    return convert
