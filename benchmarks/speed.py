"""Times every interface on a small, a large and a dynamic series: `python -m benchmarks.speed`."""

import shutil
import statistics
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
from pydicom.uid import generate_uid

import appliance
from appliance.config import Inference
from appliance.inference.analysis import analyse
from appliance.inference.model import load_model
from appliance.reports.document import Document
from appliance.reports.objects import build_objects
from appliance.reports.pdf import render_pdf
from appliance.scp.files import find_one
from appliance.scp.intake import read_scan
from appliance.training.agreement import markdown_table
from benchmarks.series import make_series, renamed
from tests.support import pacs
from tests.support.node import COMMAND, configure, family, private_network, running_node, wait_until
from tests.support.rewriting import read
from tests.support.series import change, write

# The shape, the voxel size in mm and the number of time frames.
SERIES = [
    ((128, 128, 63), (2.6, 2.6, 3.0), 1),
    ((440, 440, 159), (1.65, 1.65, 1.65), 1),
    ((168, 168, 109), (2, 2, 2), 4),
]
REPEATS = 5


def median_s(call) -> str:
    times = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return f"{statistics.median(times):.2f} s"


@contextmanager
def memory_of(pid: int):
    """Yields a list that grows with the resident bytes of a process and all its descendants."""
    samples, done, processes = [], threading.Event(), family(pid)

    def sample() -> None:
        while not done.wait(0.05):
            samples.append(sum(each.memory_info().rss for each in processes))

    (thread := threading.Thread(target=sample)).start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()


def on_files(folder: Path, work: Path) -> dict[str, str]:
    model, scan = load_model(Inference()), read_scan(find_one(folder))
    document = Document(analyse(scan, model))
    assert document.result.outcome == "reported"
    command = [*COMMAND, "process", folder, "--out", work / "out"]
    return {
        "Files to a volume": median_s(lambda: read_scan(find_one(folder))),
        "Volume to numbers": median_s(lambda: analyse(scan, model, for_report=False)),
        "The same, with a report's views": median_s(lambda: analyse(scan, model)),
        "Building the default objects": median_s(lambda: build_objects(document, render_pdf(document))),
        "`quantify`, warm": median_s(lambda: appliance.quantify(folder)),
        "`process` with reports, cold": median_s(lambda: subprocess.run(command, check=True, capture_output=True)),
    }


def on_the_node(folder: Path, work: Path) -> dict[str, str]:
    (work / "hot").mkdir(parents=True)
    config = configure(work, {"PACS": pacs.ORTHANC_PORT}, rest='[hot_folder]\ndirectory = "hot"\n')
    with private_network() as network, pacs.orthanc(work, network), running_node(work, network) as node:

        def through(send) -> tuple[float, float]:
            before = (work / "node.log").read_text().count(": delivered")
            write(renamed(read(folder)), folder)
            started = time.perf_counter()
            send()
            sent = time.perf_counter()
            wait_until(lambda: (work / "node.log").read_text().count(": delivered") > before)
            return sent - started, time.perf_counter() - sent

        def by_network() -> None:
            pacs.storescu(network, config.listener.port, folder)

        through(by_network)
        with memory_of(node.pid) as samples:
            sending_s, waiting_s = np.median([through(by_network) for _ in range(REPEATS)], axis=0)
        _, dropped_s = through(lambda: shutil.copytree(folder, work / "hot/series"))
    return {
        "Reception from `storescu`": f"{sending_s:.2f} s",
        "Last slice to Orthanc": f"{waiting_s:.2f} s",
        "Hot folder to Orthanc": f"{dropped_s:.2f} s",
        "Peak memory, all processes": f"{max(samples) / 1e9:.2f} GB",
    }


def long_dynamic() -> str:
    """The peak memory of `convert`, which averages all the frames of a series that names no tracer."""
    slices = change(
        make_series(*SERIES[1]), Radiopharmaceutical=None, SeriesType=["DYNAMIC", "IMAGE"], NumberOfTimeSlices=30
    )
    with tempfile.TemporaryDirectory() as name:
        for minute in range(30):
            frame = [
                change([each], SOPInstanceUID=generate_uid(), AcquisitionTime=f"10{minute:02}00")[0] for each in slices
            ]
            write(frame, Path(name, str(minute)))
        with subprocess.Popen([*COMMAND, "convert", name, f"{name}/out.nii"]) as command:
            peak, process = 0, psutil.Process(command.pid)
            while command.poll() is None:
                peak = max(peak, process.memory_info().rss)
                time.sleep(0.02)
        assert command.returncode == 0
    return f"30 frames of 440 × 440 × 159 become a volume in {peak / 1e9:.2f} GB."


def main() -> None:
    columns = {}
    for shape, voxel_mm, frames in SERIES:
        with tempfile.TemporaryDirectory() as name:
            work = Path(name)
            folder = write(make_series(shape, voxel_mm, frames), work / "series")
            label = " × ".join(map(str, shape)) + (f", {frames} moving frames" if frames > 1 else "")
            columns[label] = on_files(folder, work) | on_the_node(folder, work / "node")
    rows = [[row, *(column[row] for column in columns.values())] for row in next(iter(columns.values()))]
    print(markdown_table(["", *columns], rows))
    print(long_dynamic())


if __name__ == "__main__":
    main()
