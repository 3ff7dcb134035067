"""A long run of series, a long ledger and an idle listener: `python -m benchmarks.endurance`."""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import click

from appliance.demo.scanner import send
from appliance.scp.headers import source_of
from appliance.scp.reception import Reception
from appliance.store import Store
from appliance.store.jobs import State
from appliance.store.overview import overview
from appliance.training.agreement import markdown_table
from benchmarks.series import SMALL, make_series, renamed
from tests.support.node import COMMAND, configure, family, program, running, running_node, wait_until
from tests.support.pacs import archive
from tests.support.series import encode, pet

FINISHED_JOBS = 100_000


def many_series(work: Path, count: int, every: int) -> str:
    config, slices, rows = configure(work, storage="keep_days = 0"), make_series(*SMALL), []
    no_brain = pet()
    with archive(config.destinations[0].port) as offered, running_node(work) as node:
        store = Store(config.storage.directory)

        def delivered() -> int:
            offered.clear()
            return store.notes.tallies()["state"].get(State.DELIVERED, (0,))[0]

        for sent in range(1, count + 1):
            send(
                renamed(no_brain if sent % every else slices, f"PATIENT{sent}"),
                "PETCT1",
                "AMYLOID",
                config.listener.port,
            )
            sampled = sent in (count // 10, count // 4, count // 2, count)
            wait_until(lambda least=sent - (0 if sampled else 4): delivered() >= least)
            if sampled:
                processes = family(node.pid)
                memory = sum(each.memory_info().rss for each in processes)
                rows.append([sent, f"{memory / 1e6:.0f} MB", sum(each.num_fds() for each in processes)])
        assert store.notes.tallies()["outcome"]["reported"][0] == count // every
    return markdown_table(["After series", "Memory, all processes", "Open files"], rows)


def long_ledger(work: Path) -> str:
    slices, rows = make_series(*SMALL), []
    for count in (0, FINISHED_JOBS):
        (folder := work / str(count)).mkdir()
        config = configure(folder)
        store = Store(config.storage.directory)
        with store.ledger.transaction():
            for index in range(count):
                [first] = renamed(slices[:1], f"PATIENT{index}")
                store.jobs.move(store.jobs.open(source_of(first, [first]), 0), State.DELIVERED, 0)
            store.ledger.run("UPDATE jobs SET images = 'deleted'")
        reception, command = Reception(store, config.listener), [*COMMAND, "status", "--config", folder / "config.toml"]
        files = [encode(each) for _ in range(5) for each in renamed(slices)]
        rows.append(
            [
                f"{count:,}",
                median_ms(
                    lambda _, command=command: subprocess.run(command, check=True, capture_output=True), range(7)
                ),
                median_ms(lambda now, store=store, config=config: overview(store, config, now), range(50)),
                median_ms(lambda file, reception=reception: reception.take(file, 0), files),
            ]
        )
    return markdown_table(["Finished jobs", "`status`", "Its queries", "Intake of an instance"], rows)


def median_ms(call, arguments) -> str:
    times = []
    for argument in arguments:
        started = time.perf_counter()
        call(argument)
        times.append(time.perf_counter() - started)
    return f"{1000 * statistics.median(times):.2f} ms"


def idle_listener(work: Path) -> str:
    config, started = configure(work), time.perf_counter()
    echo = [program("echoscu"), "-aet", "PETCT1", "-aec", "AMYLOID", "127.0.0.1", str(config.listener.port)]
    with running([*COMMAND, "serve", "listener", "--config", work / "config.toml"], work / "log") as listener:
        wait_until(lambda: subprocess.run(echo, capture_output=True).returncode == 0)
        seconds = time.perf_counter() - started
        time.sleep(5)
        memory = sum(each.memory_info().rss for each in family(listener.pid))
    return f"The listener answers C-ECHO {seconds:.2f} s after its start, and idles in {memory / 1e6:.0f} MB."


@click.command()
@click.option("--series", default=1000, show_default=True)
@click.option("--every", default=1, help="Only each so many is a brain. The rest are small, and get a notice.")
def main(series: int, every: int) -> None:
    for measure in (idle_listener, long_ledger, lambda work: many_series(work, series, every)):
        with tempfile.TemporaryDirectory() as work:
            print(measure(Path(work)), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
