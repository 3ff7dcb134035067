"""The fault run: `python -m benchmarks.faults`. It exits with 1 unless every series ends as one right report."""

import os
import queue
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from copy import deepcopy
from pathlib import Path

import click
import psutil

from appliance.demo.scanner import send
from appliance.store import Store
from appliance.store.jobs import State
from benchmarks.series import SMALL, make_series, renamed
from tests.support import pacs
from tests.support.node import COMMAND, configure, family, program, running, wait_until
from tests.support.reading import numbers
from tests.support.reports import analysed
from tests.support.series import write

LOADS = (0.1, 0.6, 1.2, 2.0)
BACKLOG = 6
INSIDE = "AMYLOID_NODE_FAULT_RUN"
ONE_SET = Counter({pacs.SR: 1, pacs.PAGE: 3, pacs.PDF: 1})


class Run:
    """A node on a disk of its own, Orthanc, and a scanner for each of LOADS."""

    def __init__(self, work: Path, stack: ExitStack, seed: int) -> None:
        self.work, self.stack, self.rng = work, stack, random.Random(seed)
        (work / "store").mkdir()
        self.mount("size=12g")
        stack.callback(subprocess.run, [program("umount"), "--lazy", work / "store"], check=True)
        self.config = configure(work, {"PACS": pacs.ORTHANC_PORT}, storage="reserve_gb = 0.05")
        self.store, self.archive = Store(self.config.storage.directory), stack.enter_context(ExitStack())
        self.to_send, self.expected, self.killed = queue.Queue(), {}, Counter()
        self.start_pacs()
        self.start_node()
        for load in LOADS:
            slices = make_series(*SMALL, load)
            undisturbed = analysed(write(slices, work / str(load))).centiloid
            threading.Thread(target=self.scanner, args=(slices, undisturbed), daemon=True).start()

    def mount(self, options: str) -> None:
        subprocess.run([program("mount"), "-t", "tmpfs", "-o", options, "tmpfs", self.work / "store"], check=True)

    def start_pacs(self) -> None:
        modalities = {"node": ["AMYLOID", "127.0.0.1", self.config.listener.port]}
        self.orthanc = self.archive.enter_context(pacs.orthanc(self.work, [], DicomModalities=modalities))

    def start_node(self) -> None:
        command = [*COMMAND, "run", "--config", self.work / "config.toml"]
        self.node = self.stack.enter_context(running(command, self.work / "node.log"))

    def scanner(self, template: list, centiloid: float) -> None:
        """Sends what has not been acknowledged again, as a modality does, and nothing else."""
        while True:
            unacknowledged = renamed(deepcopy(template), patient=self.to_send.get())
            study = unacknowledged[0].StudyInstanceUID

            def one_by_one(slices: list = unacknowledged):
                while slices:
                    yield slices[0]
                    del slices[0]

            while unacknowledged:
                try:
                    send(one_by_one(), "PETCT1", "AMYLOID", self.config.listener.port)
                except ConnectionError, RuntimeError:
                    time.sleep(0.3)
            self.expected[study] = centiloid

    def kill_one(self) -> None:
        """The supervisor, a service or a worker."""
        time.sleep(self.rng.uniform(0, 1.5))
        while True:
            with suppress(psutil.NoSuchProcess):
                victim = self.rng.choice(family(self.node.pid))
                if victim.status() != psutil.STATUS_ZOMBIE and "resource_tracker" not in str(victim.cmdline()):
                    depth = [victim.pid, *(each.pid for each in victim.parents())].index(self.node.pid)
                    victim.kill()
                    break
        self.killed[("supervisor", "service", "worker")[depth]] += 1
        if depth == 0:
            self.node.wait()
            self.start_node()

    def fill_disk(self, seconds: float) -> None:
        used = psutil.disk_usage(str(self.work / "store")).used
        self.mount(f"remount,size={used + 2**27}")
        # What the node frees is taken again at once.
        with (self.work / "store/filler").open("wb", buffering=0) as filler:
            deadline = time.monotonic() + seconds
            while time.monotonic() < deadline:
                try:
                    filler.write(bytes(2**20))
                except OSError:
                    time.sleep(0.01)
        (self.work / "store/filler").unlink()
        self.mount("remount,size=12g")

    def in_states(self, *states: State) -> int:
        return sum(len(self.store.jobs.in_state(state)) for state in states)

    def faults(self) -> list[str]:
        found = []
        for study, centiloid in self.expected.items():
            objects = self.orthanc.study(study)
            reported = [number for each in objects for number in numbers(each, "Centiloid")]
            if Counter(each.SOPClassUID for each in objects) != ONE_SET or reported != [centiloid]:
                found.append(f"Study {study} has {len(objects)} objects with {reported}, and not {centiloid} CL.")
        return found


@click.command()
@click.option("--series", default=200, show_default=True)
@click.option("--kills", default=100, show_default=True)
@click.option("--seed", default=1, show_default=True)
def main(series: int, kills: int, seed: int) -> None:
    if not os.environ.get(INSIDE):
        # A network with nothing but loopback, and mounts of its own.
        command = [program("unshare"), "--map-root-user", "--net", "--mount", *sys.orig_argv]
        sys.exit(subprocess.run(command, env=os.environ | {INSIDE: "1"}).returncode)
    subprocess.run([program("ip"), "link", "set", "lo", "up"], check=True)
    with tempfile.TemporaryDirectory() as work, ExitStack() as stack:
        run, ended = Run(Path(work), stack, seed), (State.DELIVERED, State.HELD)
        for index in range(series):
            run.to_send.put(f"PATIENT{index}")
            while run.killed.total() < kills * (index + 1) / series:
                run.kill_one()
            if index == series // 4:
                run.archive.close()
            if index == series // 2:
                run.start_pacs()
            if index == 3 * series // 4:
                run.fill_disk(seconds=6)
            wait_until(lambda index=index: index - run.in_states(State.RENDERED, *ended) < BACKLOG, 300)
        wait_until(lambda: len(run.expected) == series <= run.in_states(*ended), 300)
        faults, log = run.faults(), Path(work, "node.log").read_text()
    print(f"{series} series from {len(LOADS)} senders. Killed: {dict(run.killed)}.")
    print(f"Refusals for want of disk: {log.count('below its reserve')}. Failed deliveries: {log.count('next try')}.")
    print(
        *faults or ["Each series has exactly one set of results, with the Centiloid of an undisturbed run."], sep="\n"
    )
    if faults:
        sys.exit(log)


if __name__ == "__main__":
    main()
