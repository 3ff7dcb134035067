import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support.data import ROOT
from tests.support.node import private_network, program
from tests.support.reading import pdf_pages


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the files that git would take from this checkout."""
    git, copy = program("git"), tmp_path_factory.mktemp("repository")
    if not (ROOT / ".git").exists():
        pytest.skip("This is not a git checkout.")
    for name in run(git, "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Test"]):
        run(git, *identity, *arguments, cwd=copy)
    return copy


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_installed_package_runs_its_demo_with_no_network(origin, repository, tmp_path):
    environment = tmp_path / "environment"
    venv.create(environment)
    # The dependencies are borrowed from this environment. Its link to the checkout is not.
    packages = Path(sysconfig.get_path("purelib", vars={"base": environment}))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    python, offline = environment / "bin/python", ["--no-deps", "--no-build-isolation", "--no-index"]
    with private_network() as network:
        source = f"git+{repository.as_uri()}"
        if origin == "wheel":
            run(*network, sys.executable, "-m", "pip", "wheel", *offline, "--wheel-dir", tmp_path, repository)
            [source] = tmp_path.glob("amyloid_node-*.whl")
        run(*network, python, "-m", "pip", "install", "--ignore-installed", *offline, source, cwd=tmp_path)
        printed = run(*network, environment / "bin/amyloid-node", "demo", cwd=tmp_path)

    assert str(packages) in run(python, "-c", "import appliance; print(appliance.__file__)", cwd=tmp_path)
    centiloid = re.search(r"Centiloid of the simulated scan: (\S+)", printed)[1]
    pages = pdf_pages((tmp_path / "demo-output/report.pdf").read_bytes())
    assert f"{centiloid} CL" in pages[0]
    assert all("SIMULATED" in page for page in pages)


@pytest.mark.parametrize("module", ["cli", "scp.service", "reports.service", "reports.objects", "inference.daemon"])
def test_only_the_inference_child_loads_torch(module):
    script = f"import sys, appliance.{module}; print('torch' in sys.modules)"
    assert run(sys.executable, "-c", script) == "False\n"
