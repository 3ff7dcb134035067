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
from benchmarks.timing import LONG_S, REPEATS, median_s
from tests.support import pacs
from tests.support.node import COMMAND, configure, private_network, program, running, wait_until
from tests.support.series import write

STORESCP_PORT = 11113
# DCMTK, on which all three are built, leaves Nagle's algorithm on unless TCP_NODELAY is 1.
NAGLE = {"on": "0", "off": "1"}


def reception_table(series: dict[str, list], work: Path) -> str:
    columns = {}
    for nagle, label in (("on", "{} as installed"), ("off", "{}, Nagle off")):
        (folder := work / nagle / "scp").mkdir(parents=True)
        with (
            patch.dict(os.environ, TCP_NODELAY=NAGLE[nagle]),
            private_network() as network,
            pacs.orthanc(folder.parent, network),
            running([*network, program("storescp"), "-od", folder, str(STORESCP_PORT)], work / "storescp.log"),
        ):
            for peer, port in (("Orthanc", pacs.ORTHANC_PORT), ("storescp", STORESCP_PORT)):
                columns[label.format(peer)] = _times(series, network, port, work)
    port = configure(work).listener.port
    with running([*COMMAND, "serve", "listener", "--config", work / "config.toml"], work / "log"):
        wait_until(lambda: "Listening" in (work / "log").read_text())
        columns = {"Amyloid Node": _times(series, [], port, work)} | columns
    rows = [[*row, *(column[row] for column in columns.values())] for row in columns["Amyloid Node"]]
    return markdown_table(["Series", "Sender's Nagle", *columns], rows)


def _times(series: dict[str, list], network: list[str], port: int, work: Path) -> dict[tuple[str, str], str]:
    found = {}
    for (name, slices), nagle in product(series.items(), NAGLE):
        times = []
        while len(times) < REPEATS and sum(times) < LONG_S / 2:
            shutil.rmtree(work / "series", ignore_errors=True)
            # One slice short, so that no conversion starts and runs into the next timing.
            folder = write(renamed(slices[1:]), work / "series")
            os.sync()
            with patch.dict(os.environ, TCP_NODELAY=NAGLE[nagle]):
                times.append(median_s(partial(pacs.storescu, network, port, folder), 1))
        found[name, nagle] = f"{statistics.median(times):.2f} s"
    return found
