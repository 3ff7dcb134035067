import json
import os
import re
import shutil
import signal
import socket
import subprocess
from contextlib import suppress

import psutil
import pytest

from appliance.admin import conformance, sandbox
from appliance.demo.scanner import send
from appliance.store.locks import SERVICES
from appliance.store.worker import TIME_LIMIT_S
from tests.support.data import ROOT
from tests.support.node import COMMAND, configure, program, running, wait_until
from tests.support.series import pet


@pytest.mark.parametrize("service", SERVICES)
def test_each_unit_verifies_and_is_sandboxed_with_the_sites_places_opened(service, tmp_path):
    units = shutil.copytree(ROOT / "systemd", tmp_path / "units")
    for name in ("store", "hot 100%"):
        (tmp_path / name).mkdir()
    configure(tmp_path, rest='[hot_folder]\ndirectory = "hot 100%"\n')
    sandbox.main(tmp_path / "config.toml", units)
    unit, analyze = units / f"amyloid-node-{service}.service", program("systemd-analyze")

    verified = subprocess.run([analyze, "verify", unit, units / "amyloid-node.target"], capture_output=True, text=True)
    assert (verified.returncode, verified.stderr) == (0, "")
    rated = subprocess.check_output([analyze, "security", "--offline=true", "--threshold=20", "--json=short", unit])
    shut = {each["json_field"]: each["set"] for each in json.loads(rated)}
    assert (shut["PrivateNetwork"], shut["PrivateDevices"]) == (service == "inference", service != "inference")
    assert ("hot 100%%" in (units / f"{unit.name}.d/places.conf").read_text()) == (service == "listener")
    assert int(re.search(r"WatchdogSec=(\d+)", unit.read_text())[1]) > TIME_LIMIT_S


def test_a_service_says_when_it_is_ready_and_starves_its_watchdog_while_its_worker_hangs(tmp_path, monkeypatch):
    config, log = configure(tmp_path), tmp_path / "node.log"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{os.getpid()}-notify")
        monkeypatch.setenv("NOTIFY_SOCKET", f"@{os.getpid()}-notify")

        def hears(message, seconds):
            systemd.settimeout(seconds)
            with suppress(TimeoutError):
                return wait_until(lambda: systemd.recv(99) == message)
            return False

        with running([*COMMAND, "serve", "listener", "--config", tmp_path / "config.toml"], log) as listener:
            assert hears(b"READY=1", 60)
            send(pet(), "PETCT1", "AMYLOID", config.listener.port)
            wait_until(lambda: "Job 1: converted" in log.read_text())
            [worker] = [each for each in psutil.Process(listener.pid).children() if "spawn_main" in str(each.cmdline())]
            worker.send_signal(signal.SIGSTOP)
            try:
                send(pet(), "PETCT1", "AMYLOID", config.listener.port)
                # The other threads go round within 5 s.
                wait_until(lambda: not hears(b"WATCHDOG=1", 7))
            finally:
                worker.send_signal(signal.SIGCONT)
            assert hears(b"WATCHDOG=1", 60)


def test_the_conformance_statements_tables_are_the_codes():
    page = (ROOT / "docs/conformance.md").read_text(encoding="utf-8")
    assert conformance.filled(page) == page
    assert all(table in page for table in conformance.tables().values())
