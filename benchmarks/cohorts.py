"""`process --no-reports` on many series, beside DCCC's batch mode."""

import shutil
from pathlib import Path

import nibabel as nib

from appliance.training.agreement import markdown_table
from benchmarks.peer import dccc_command
from benchmarks.timing import cost_of
from tests.support.data import read_table
from tests.support.node import COMMAND

COUNT, SIZES = 30, (6, 30, 60)


def cohort_table(cases: Path, dccc: Path, work: Path) -> str:
    """Each time includes the start-up. DCCC gets the same scans as uncompressed NIfTI files."""
    names = [row["case"] for row in read_table(cases / "cases.csv") if row["space"] == "mni"][:COUNT]
    for folder in ("nifti", "dccc"):
        (work / folder).mkdir(parents=True)
    for name in names:
        nib.save(nib.load(cases / f"{name}.nii.gz"), work / f"nifti/{name}.nii")
    costs = [("DCCC", COUNT, cost_of(dccc_command(dccc, work / "nifti", work / "dccc", "--batch"), cwd=work))]
    for size in SIZES:
        for index, name in enumerate((names * 2)[:size]):
            shutil.copytree(cases / name, work / f"in{size}/{index}")
        command = [*COMMAND, "process", work / f"in{size}", "--out", work / f"out{size}", "--no-reports"]
        costs.append(("Amyloid Node", size, cost_of(command)))
    costs.append(("The same again, resumed", size, cost_of(command)))
    peers_rate = COUNT / costs[0][2][0]
    rows = [
        [
            tool,
            size,
            f"{seconds:.1f} s",
            f"{60 * size / seconds:.1f}",
            f"{size / seconds / peers_rate:.1f}",
            f"{gb:.2f} GB",
        ]
        for tool, size, (seconds, gb) in costs
    ]
    return markdown_table(["Tool", "Scans", "Time", "Scans a minute", "Times DCCC's", "Peak memory"], rows)
