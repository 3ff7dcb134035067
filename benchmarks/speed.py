"""Writes the tables of docs/performance.md: `python -m benchmarks.speed --dccc PROGRAM --cases DIR`."""

import shutil
import tempfile
import time
from pathlib import Path

import click
import nibabel as nib
import numpy as np
import torch
from pydicom.uid import generate_uid

import appliance
from appliance.config import Inference
from appliance.inference.analysis import analyse, volume_from
from appliance.inference.model import load_model
from appliance.inference.normalization import normalize
from appliance.inference.pose import find_pose
from appliance.inference.second_reader import second_reading
from appliance.reports.document import Document
from appliance.reports.objects import build_objects
from appliance.reports.pdf import render_pdf
from appliance.scp.files import find_one
from appliance.scp.intake import read_scan
from appliance.training.agreement import markdown_table
from benchmarks.cohorts import cohort_table
from benchmarks.peer import dccc_command
from benchmarks.reception import reception_table
from benchmarks.series import make_series, renamed
from benchmarks.timing import REPEATS, cost_of, median_s, memory_of
from tests.support import pacs
from tests.support.data import ROOT, SHARED
from tests.support.node import COMMAND, configure, private_network, running_node, wait_until
from tests.support.rewriting import read
from tests.support.series import change, write

# The shape, the voxel size in mm and the number of time frames.
SERIES = [
    ((128, 128, 63), (2.6, 2.6, 3.0), 1),
    ((440, 440, 159), (1.65, 1.65, 1.65), 1),
    ((168, 168, 109), (2, 2, 2), 4),
]
GE_SERIES = SHARED / "data/dicom/ge_discovery_st_sts001"
PAGE, MARK = ROOT / "docs/performance.md", "<!-- benchmarks.speed -->"


@torch.inference_mode()
def on_files(folder: Path, work: Path, dccc: Path) -> dict[str, str]:
    model, scan = load_model(Inference()), read_scan(find_one(folder))
    document, volume = Document(analyse(scan, model)), volume_from(scan.arrays["voxels"], scan.arrays["affine"])
    assert document.result.outcome == "reported"
    normalized = normalize(volume, find_pose(volume, model.pose), model)
    nib.save(nib.Nifti1Image(scan.arrays["voxels"], scan.arrays["affine"]), work / "scan.nii")
    calls = {
        "Files to a volume": lambda: read_scan(find_one(folder)),
        "Volume to numbers": lambda: analyse(scan, model, for_report=False),
        "Of that, the second reader": lambda: second_reading(normalized, model.second_reader),
        "Volume to numbers and a report's views": lambda: analyse(scan, model),
        "Building the default objects": lambda: build_objects(document, render_pdf(document)),
        "`quantify`, warm": lambda: appliance.quantify(folder),
        "`process` with reports, cold": lambda: cost_of(
            [*COMMAND, "process", folder, "--out", tempfile.mkdtemp(dir=work)]
        ),
        "**DCCC**, NIfTI to one number": lambda: cost_of(dccc_command(dccc, "scan.nii", "normalized.nii"), cwd=work),
    }
    return {name: f"{median_s(call):.2f} s" for name, call in calls.items()}


def on_the_node(folder: Path, work: Path) -> dict[str, str]:
    (work / "hot").mkdir(parents=True)
    config = configure(work, {"PACS": pacs.ORTHANC_PORT}, rest='[hot_folder]\ndirectory = "hot"\n')
    with private_network() as network, pacs.orthanc(work, network), running_node(work, network) as node:

        def through(send) -> float:
            before = (work / "node.log").read_text().count(": delivered")
            write(renamed(read(folder)), folder)
            send()
            sent = time.perf_counter()
            wait_until(lambda: (work / "node.log").read_text().count(": delivered") > before)
            return time.perf_counter() - sent

        def by_network() -> None:
            pacs.storescu(network, config.listener.port, folder)

        through(by_network)
        with memory_of(node.pid) as samples:
            waiting_s = np.median([through(by_network) for _ in range(REPEATS)])
        dropped_s = through(lambda: shutil.copytree(folder, work / "hot/series"))
    return {
        "Warm node, last slice to Orthanc": f"{waiting_s:.2f} s",
        "Warm node, hot folder to Orthanc": f"{dropped_s:.2f} s",
        "The node's peak memory": f"{max(samples) / 1e9:.2f} GB",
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
        _, peak_gb = cost_of([*COMMAND, "convert", name, f"{name}/out.nii"])
    return f"30 frames of 440 × 440 × 159 become a volume in {peak_gb:.2f} GB."


@click.command()
@click.option("--dccc", type=click.Path(exists=True, resolve_path=True, path_type=Path), required=True)
@click.option("--cases", type=click.Path(exists=True, path_type=Path), required=True, help="30 or more routine ones.")
def main(dccc: Path, cases: Path) -> None:
    columns, series = {}, {}
    with tempfile.TemporaryDirectory() as name:
        for index, (shape, voxel_mm, frames) in enumerate(SERIES):
            label = " × ".join(map(str, shape)) + (f", {frames} moving frames" if frames > 1 else "")
            series[label], work = make_series(shape, voxel_mm, frames), Path(name, str(index))
            folder = write(series[label], work / "series")
            columns[label] = on_files(folder, work, dccc) | on_the_node(folder, work / "node")
        rows = [[row, *(column[row] for column in columns.values())] for row in next(iter(columns.values()))]
        parts = [
            "### One simulated series",
            markdown_table(["", *columns], rows),
            long_dynamic(),
            "### Reception",
            reception_table(
                dict(list(series.items())[:2]) | {"A GE scanner's, 267 slices": read(GE_SERIES)},
                Path(name, "reception"),
            ),
            "### Cohorts of routine cases",
            cohort_table(cases, dccc, Path(name, "cohort")),
        ]
    before, _, after = PAGE.read_text(encoding="utf-8").split(MARK)
    PAGE.write_text("\n\n".join([before + MARK, *parts, MARK + after]), encoding="utf-8")


if __name__ == "__main__":
    main()
