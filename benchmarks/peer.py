"""DCCC, the best open tool that runs on a CPU. Its licence makes it a benchmark only."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import nibabel as nib

from tests.support.data import read_table

MODES = {"DCCC": [], "DCCC --iterative": ["--iterative"]}
BATCH = 7


def dccc_command(program: Path, given: Path | str, out: Path | str, *options: str) -> list:
    """Run it outside the project: DCCC would take a config.toml in the working folder for its own."""
    return [program, "centiloid", "--input", given, "--output", out, "--suvr", *options]


def dccc_suvrs(program: Path, folder: Path, options: list[str]) -> dict[str, float]:
    """For each NIfTI file of a folder. DCCC's tables are kept there, so an interrupted run goes on where it stopped."""
    scans, suvrs = sorted(folder.glob("*.nii.gz")), {}
    for start in range(0, len(scans), BATCH):
        table = folder / f"dccc{''.join(options)}-{start}.csv"
        if not table.exists():
            with tempfile.TemporaryDirectory() as given, tempfile.TemporaryDirectory() as out:
                for scan in scans[start : start + BATCH]:
                    nib.save(nib.load(scan), Path(given, scan.stem))
                command = dccc_command(program, given, out, "--batch", *options)
                subprocess.run(command, check=True, capture_output=True, cwd=out)
                shutil.copy(Path(out, "results.csv"), table)
        suvrs |= {Path(row["Filename"]).stem: float(row["SUVr"]) for row in read_table(table)}
    return suvrs
