import json
import os
import subprocess
import tempfile
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner

from appliance.cli import main
from appliance.demo.scanner import send
from appliance.inference.daemon import blame_cuda
from appliance.scp.reception import Reception
from appliance.store import Store, notes
from appliance.store.worker import Killed, WorkFailed
from tests.support.node import COMMAND, configure, free_port, running_node, wait_until
from tests.support.pacs import archive
from tests.support.series import encode, pet


def admin(folder, *arguments, exit_code=0):
    ended = CliRunner().invoke(main, [*map(str, arguments), "--config", str(folder / "config.toml")])
    assert ended.exit_code == exit_code, ended.output
    return json.loads(ended.output) if "--json" in arguments else ended.output


def test_an_admin_finds_a_job_by_its_accession_number_and_acts_on_it(tmp_path, monkeypatch):
    monkeypatch.setenv("SUDO_USER", "ada")
    port = free_port()
    config = configure(tmp_path, {"PACS": port}, rest='[inference]\ndevice = "cuda"\n')

    def delivered(job):
        return wait_until(
            lambda: (shown := admin(tmp_path, "jobs", "show", job, "--json"))["state"] == "delivered" and shown
        )

    with running_node(tmp_path):
        for accession in ("[red]A1", "A2"):
            send(pet(AccessionNumber=accession), "PETCT1", "AMYLOID", config.listener.port)
        wait_until(lambda: "PACS does not answer" in admin(tmp_path, "status"))
        with archive(port) as offered:
            [found] = admin(tmp_path, "jobs", "list", "--accession", "[red]A1", "--json")
            shown, _ = delivered(found["id"]), delivered(2)
            assert "[red]A1" in admin(tmp_path, "jobs", "list")
            admin(tmp_path, "jobs", "resend", 1)
            delivered(1)
            assert offered[6:] == offered[:3]
            delivered(again := admin(tmp_path, "jobs", "retry", 1, "--json")["job"])
            assert f"Job {again} has superseded" in admin(tmp_path, "jobs", "resend", 1, exit_code=2)
            delivered(admin(tmp_path, "jobs", "withdraw", again, "--json")["job"])
        status = admin(tmp_path, "status", "--json")

    happened = [event["what"] for event in shown["events"]]
    assert happened[-3:] == ["rendered", "waiting: PACS does not answer", "delivered"]
    assert ("No brain" in shown["reason"], shown["deliveries"][0]["stored"]) == (True, 3)
    history = admin(tmp_path, "jobs", "show", 1) + admin(tmp_path, "jobs", "show", again)
    assert all(f"{action} by ada" in history for action in ("sent again", "retried", "withdrawn"))
    assert (status["jobs"]["delivered"], status["outcomes"]["withheld"], all(status["services"].values())) == (
        4,
        4,
        True,
    )
    if not torch.cuda.is_available():
        assert (status["device"], ["CUDA failed" in each for each in status["problems"]]) == ("cpu", [True])
    assert "The sender service is not running" in admin(tmp_path, "status")
    assert "no job 99" in admin(tmp_path, "jobs", "show", 99, exit_code=2)


@pytest.mark.parametrize(
    ("device", "failure", "blamed"), [("cuda", WorkFailed, True), ("cuda", Killed, False), ("cpu", WorkFailed, False)]
)
def test_a_failure_on_cuda_sends_the_next_child_to_the_cpu(tmp_path, device, failure, blamed):
    store = Store(tmp_path)
    store.notes.set(notes.DEVICE, device)
    blame_cuda(store, failure("it crashed"))
    assert bool(store.notes.get(notes.CUDA_FAULT)) == blamed


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can act as another user.")
def test_root_leaves_no_file_that_the_nodes_user_cannot_write():
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        config = configure(folder)
        reception = Reception(Store(config.storage.directory), config.listener)
        for dataset in pet():
            reception.take(encode(dataset), 0)
        del reception
        (config.storage.directory / "ledger.lock").unlink()
        subprocess.run(["chown", "-R", "4321:4321", config.storage.directory], check=True)
        for command in (["jobs", "withdraw", "1"], ["status"]):
            subprocess.run([*COMMAND, *command, "--config", folder / "config.toml"], check=True, capture_output=True)
        assert (config.storage.directory / "jobs/2/result.json").exists()
        assert {(path.stat().st_uid, path.stat().st_gid) for path in config.storage.directory.rglob("*")} == {
            (4321, 4321)
        }
