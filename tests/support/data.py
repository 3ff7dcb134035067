"""The evaluation data, which is kept outside the repository."""

import csv
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("AMYLOID_NODE_SHARED", ROOT.parent / "shared")).resolve()


def make_cases(out, seed, kind="routine", repeats=1):
    options = [f"--seed={seed}", f"--kind={kind}", f"--repeats={repeats}"]
    subprocess.run([sys.executable, SHARED / "tools/make_cases.py", out, *options], check=True, capture_output=True)
    return out


def read_table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
