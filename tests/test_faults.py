import subprocess
import sys

from tests.support.data import ROOT
from tests.support.node import private_network, program


def test_every_series_outlives_kills_a_lost_pacs_and_a_full_disk():
    with private_network():
        program("Orthanc")
    command = [sys.executable, "-m", "benchmarks.faults", "--series=12", "--kills=12", "--seed=1"]
    ended = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert "exactly one set" in ended.stdout
