"""Reception from DCMTK's storescu, beside Orthanc and storescp."""

import os
import shutil
import statistics
import subprocess
from pathlib import Path
from unittest.mock import patch

from appliance.training.agreement import markdown_table
from benchmarks.series import renamed
from benchmarks.timing import REPEATS, median_s
from tests.support import pacs
from tests.support.node import COMMAND, configure, private_network, program, running, wait_until
from tests.support.series import change, write

STORESCP_PORT = 11113
SENDERS = {"on": "0", "off": "1"}


def reception_table(series: dict[str, list], work: Path) -> str:
    """The peers run with Nagle's algorithm off, which is their faster way, whatever the sender does."""
    (work / "scp").mkdir(parents=True)
    config, rows = configure(work), []
    ports = {"Amyloid Node": config.listener.port, "Orthanc": pacs.ORTHANC_PORT, "storescp": STORESCP_PORT}
    with (
        patch.dict(os.environ, TCP_NODELAY="1"),
        private_network() as network,
        pacs.orthanc(work, network),
        running([*network, program("storescp"), "-od", work / "scp", str(STORESCP_PORT)], work / "storescp.log"),
        running([*network, *COMMAND, "serve", "listener", "--config", work / "config.toml"], work / "log"),
    ):
        echo = [
            *network,
            program("echoscu"),
            "-aet",
            "PETCT1",
            "-aec",
            "AMYLOID",
            "127.0.0.1",
            str(config.listener.port),
        ]
        wait_until(lambda: subprocess.run(echo, capture_output=True).returncode == 0)
        for name, slices in series.items():
            # One slice short, so that no conversion starts and runs into the next timing.
            short = change(slices[1:])
            for nagle, nodelay in SENDERS.items():
                os.environ["TCP_NODELAY"], times = nodelay, {port: [] for port in ports.values()}
                for _ in range(REPEATS):
                    shutil.rmtree(work / "series", ignore_errors=True)
                    folder = write(renamed(short), work / "series")
                    os.sync()
                    for port, each in times.items():
                        each.append(median_s(lambda: pacs.storescu(network, port, folder), 1))  # noqa: B023
                rows.append([name, nagle, *(f"{statistics.median(each):.2f} s" for each in times.values())])
    return markdown_table(["Series", "Sender's Nagle", *ports], rows)
