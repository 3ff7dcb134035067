"""Runs one service, or supervises all three.

Every step of a job is safe to cut short, so a service is stopped by simply ending its process.
"""

import importlib
import logging
import os
import signal
import sys
import time
from multiprocessing.connection import wait

from appliance.children import start_child
from appliance.config import Config, SetupError
from appliance.store import Store, locks

# Imported by name, so that each process loads its own service only.
SERVICES = {
    "listener": "appliance.scp.service",
    "inference": "appliance.inference.daemon",
    "sender": "appliance.reports.service",
}
SETUP_FAILED = 2
RESTART_DELAY_S = 1.0

log = logging.getLogger(__name__)


def serve(name: str, config: Config) -> None:
    """Run a service until the process is ended."""
    os.umask(0o077)
    if name == "listener":
        # pydicom would load this 15 MB decoder, but only the listener's child decodes. None makes the import fail.
        sys.modules["gdcm"] = None  # type: ignore[assignment]
    store = Store(config.storage.directory)
    with locks.hold(config.storage.directory, name):
        importlib.import_module(SERVICES[name]).serve(config, store)


def supervise(config: Config) -> int:
    """Keep all the services running. Returns an exit status when one of them cannot be set up."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(0))
    children = {name: start_child(_serve_or_exit, name, config) for name in SERVICES}
    try:
        while True:
            wait([child.sentinel for child in children.values()])
            time.sleep(RESTART_DELAY_S)
            for name, child in children.items():
                if child.exitcode == SETUP_FAILED:
                    return SETUP_FAILED
                if child.exitcode is not None:
                    log.error("The %s ended with status %s and is restarted", name, child.exitcode)
                    children[name] = start_child(_serve_or_exit, name, config)
    finally:
        for child in children.values():
            child.terminate()
            child.join()


def _serve_or_exit(name: str, config: Config) -> None:
    try:
        serve(name, config)
    except SetupError as error:
        log.error("%s", error)
        sys.exit(SETUP_FAILED)
