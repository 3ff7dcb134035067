"""Reception from DCMTK's storescu, beside Orthanc and storescp."""

import os
import shutil
import statistics
from functools import partial
from itertools import product
from pathlib import Path
from unittest.mock import patch

from appliance.training.agreement import markdown_table
from benchmarks.series import renamed
from benchmarks.timing import LONG_S, median_s
from tests.support import pacs
from tests.support.node import COMMAND, configure, private_network, program, running, wait_until
from tests.support.series import write

STORESCP_PORT = 11113
# DCMTK, on which storescu and both peers are built, leaves Nagle's algorithm on unless TCP_NODELAY is 1.
NAGLE = {"on": "0", "off": "1"}
ROUNDS = 25


def reception_table(series: dict[str, list], work: Path) -> str:
    """The peers have Nagle's algorithm off, which is their faster way. The receivers take turns."""
    (work / "scp").mkdir(parents=True)
    ports = {"Amyloid Node": configure(work).listener.port, "Orthanc": pacs.ORTHANC_PORT, "storescp": STORESCP_PORT}
    with (
        patch.dict(os.environ, TCP_NODELAY=NAGLE["off"]),
        private_network() as network,
        pacs.orthanc(work, network),
        running([*network, program("storescp"), "-od", work / "scp", str(STORESCP_PORT)], work / "storescp.log"),
        running([*network, *COMMAND, "serve", "listener", "--config", work / "config.toml"], work / "log"),
    ):
        wait_until(lambda: "Listening" in (work / "log").read_text())
        rows = []
        for (name, slices), nagle in product(series.items(), NAGLE):
            os.environ["TCP_NODELAY"] = NAGLE[nagle]
            rows.append([name, nagle, *_times(slices, network, list(ports.values()), work / "series")])
    return markdown_table(["Series", "Sender's Nagle", *ports], rows)


def _times(slices: list, network: list[str], ports: list[int], folder: Path) -> list[str]:
    times = {port: [] for port in ports}
    for _ in range(ROUNDS):
        if due := [port for port, each in times.items() if sum(each) < LONG_S]:
            shutil.rmtree(folder, ignore_errors=True)
            # One slice short, so that no conversion starts and runs into the next timing.
            write(renamed(slices[1:]), folder)
        for port in due:
            os.sync()
            times[port].append(median_s(partial(pacs.storescu, network, port, folder), 1))
    return [f"{statistics.median(each):.2f} s" for each in times.values()]
