"""DCCC, the best open tool that runs on a CPU. Its licence makes it a benchmark only."""

import re
import subprocess
import tempfile
from pathlib import Path

import nibabel as nib

MODES = {"DCCC": [], "DCCC --iterative": ["--iterative"]}


def dccc_suvr(program: Path, scan: Path, options: list[str]) -> float:
    """Its output is kept beside the scan, so that an interrupted run goes on where it stopped."""
    printed = scan.with_name(f"{scan.name}.dccc{''.join(options)}.txt")
    if not printed.exists():
        with tempfile.TemporaryDirectory() as folder:
            nib.save(nib.load(scan), Path(folder, "scan.nii"))
            command = [program, "centiloid", "--input", "scan.nii", "--output", "out.nii", "--suvr", *options]
            printed.write_text(subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout)
    return float(re.findall(r"SUVr: (\S+)", printed.read_text())[0])
