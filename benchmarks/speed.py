"""Times every interface on a small, a large and a dynamic series: `python -m benchmarks.speed`."""

import shutil
import statistics
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path

import numpy as np
import psutil
from pydicom.uid import generate_uid
from scipy import ndimage

import appliance
from appliance.config import Inference
from appliance.demo.scanner import GRID, as_dicom, simulate
from appliance.inference.analysis import analyse
from appliance.inference.model import load_model
from appliance.scp.files import find_one
from appliance.scp.intake import read_scan
from appliance.training.agreement import markdown_table
from tests.support import pacs
from tests.support.node import COMMAND, configure, private_network, running_node, wait_until
from tests.support.rewriting import as_frames, read
from tests.support.series import change, write
from tests.support.spoiling import moved

# The shape, the voxel size in mm and the number of time frames.
SERIES = [
    ((128, 128, 63), (2.6, 2.6, 3.0), 1),
    ((440, 440, 159), (1.65, 1.65, 1.65), 1),
    ((168, 168, 109), (2, 2, 2), 4),
]
REPEATS = 3


def make_series(shape: tuple[int, ...], voxel_mm: tuple[float, ...], frames: int) -> list:
    scale = np.divide(voxel_mm, GRID.spacing_mm)
    offset = (np.array(GRID.shape) - scale * shape) / 2
    volume = ndimage.affine_transform(simulate(seed=len(shape) + frames), scale, offset, shape, order=1)
    header = {"Rows": shape[1], "Columns": shape[0], "NumberOfSlices": shape[2], "PixelSpacing": list(voxel_mm[:2])}
    [first] = change(as_dicom(simulate())[:1], **header)
    slices = [
        change([deepcopy(first)], ImagePositionPatient=[0, 0, round(k * voxel_mm[2], 3)])[0] for k in range(shape[2])
    ]
    drifting = [moved(volume, np.diag([*voxel_mm, 1]), (n, n, 0), (n, 0, 0), 1) if n else volume for n in range(frames)]
    return as_frames(slices, [5000 * each[::-1, ::-1].T for each in drifting], 10 / frames)


def as_new_study(folder: Path) -> Path:
    slices, uids = read(folder), {"StudyInstanceUID": generate_uid(), "SeriesInstanceUID": generate_uid()}
    return write([change([each], SOPInstanceUID=generate_uid(), **uids)[0] for each in slices], folder)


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
    root, samples, done = psutil.Process(pid), [], threading.Event()
    processes = [root, *root.children(recursive=True)]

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
    assert analyse(scan, model).outcome == "reported"
    command = [*COMMAND, "process", folder, "--out", work / "out"]
    return {
        "Files to a volume": median_s(lambda: read_scan(find_one(folder))),
        "Volume to numbers": median_s(lambda: analyse(scan, model)),
        "`quantify`, warm": median_s(lambda: appliance.quantify(folder)),
        "`process` with reports, cold": median_s(lambda: subprocess.run(command, check=True, capture_output=True)),
    }


def on_the_node(folder: Path, work: Path) -> dict[str, str]:
    (work / "hot").mkdir(parents=True)
    config = configure(work, {"PACS": pacs.ORTHANC_PORT}, rest='[hot_folder]\ndirectory = "hot"\n')
    with private_network() as network, pacs.orthanc(work, network), running_node(work, network) as node:

        def through(send) -> tuple[float, float]:
            before = (work / "node.log").read_text().count(": delivered")
            as_new_study(folder)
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


if __name__ == "__main__":
    main()
