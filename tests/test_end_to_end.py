"""The whole node, as `amyloid-node run`."""

import subprocess
from datetime import datetime, timedelta

import psutil
from pydicom import dcmread

from appliance.demo.scanner import send
from appliance.store import Store
from appliance.store.jobs import State
from tests.support import pacs
from tests.support.node import COMMAND, configure, fetch, free_port, private_network, running_node, wait_until
from tests.support.pacs import PAGE, PDF, SR
from tests.support.reading import has_numbers, items, numbers, pdf_pages
from tests.support.rewriting import read
from tests.support.series import change, pet, write


def test_real_scans_go_from_storescu_to_orthanc(cases, shared, tmp_path):
    config = configure(tmp_path, {"PACS": pacs.ORTHANC_PORT})
    with private_network() as network, pacs.orthanc(tmp_path, network) as orthanc, running_node(tmp_path, network):

        def round_trip(folder):
            source = dcmread(next(path for path in folder.rglob("*") if path.is_file()))
            pacs.storescu(network, config.listener.port, folder)
            wait_until(lambda: PDF in [each.SOPClassUID for each in orthanc.study(source.StudyInstanceUID)])
            objects = orthanc.study(source.StudyInstanceUID)
            assert {each.PatientID for each in objects} == {source.PatientID}
            assert {each.SOPClassUID for each in objects} == {SR, PAGE, PDF}
            return {each.SOPClassUID: each for each in objects}

        body = round_trip(shared / "data/dicom/ge_discovery_st_sts001")
        positive = round_trip(cases / "318614_florbetapir")
        negative = round_trip(cases / "dlbs1153_florbetapir")

    assert not has_numbers(body[SR])
    assert "FDG" in items(body[SR], "Reason for the outcome")[0].TextValue
    assert "FDG, which is not an amyloid tracer" in pdf_pages(body[PDF].EncapsulatedDocument)[0]
    [centiloid] = numbers(positive[SR], "Centiloid")
    assert abs(centiloid - 149) <= 10
    assert f"{centiloid:.1f} CL" in pdf_pages(positive[PDF].EncapsulatedDocument)[0]
    assert numbers(negative[SR], "Centiloid")[0] < 20


def test_an_acknowledged_series_outlives_a_killed_node_and_an_absent_pacs(simulated_series, reported, tmp_path):
    port = free_port()
    config = configure(tmp_path, {"PACS": port})
    slices = [dcmread(path) for path in sorted(simulated_series.iterdir())]
    change(slices, PatientName="Quimby^Rosalind", PatientID="MRN-774411", PatientBirthDate="19470305")
    with running_node(tmp_path) as node:
        send(slices[:40], "PETCT1", "AMYLOID", config.listener.port)
        descendants = psutil.Process(node.pid).children(recursive=True)
        node.kill()
        wait_until(lambda: not any(map(_alive, descendants)))

    with running_node(tmp_path):
        send(slices[40:], "PETCT1", "AMYLOID", config.listener.port)
        wait_until(lambda: "PACS does not answer" in (tmp_path / "node.log").read_text())
        status, metrics = fetch(config, "health")
        assert (status, "PACS does not answer" in metrics) == (503, True)
        with pacs.archive(port) as offered:
            wait_until(lambda: Store(config.storage.directory).jobs.in_state(State.DELIVERED))
            wait_until(lambda: fetch(config, "health")[0] == 200)
        metrics += fetch(config, "metrics")[1]

    assert [each.SOPClassUID for each in offered] == [SR, PAGE, PAGE, PAGE, PDF]
    assert numbers(offered[0], "Centiloid") == [reported.centiloid]
    log = (tmp_path / "node.log").read_text()
    assert 'amyloid_node_outcomes_total{outcome="reported"} 1.0' in metrics
    assert 'amyloid_node_delivery_failures_total{destination="PACS"} 0.0' not in metrics
    assert not [word for word in ("Quimby", "Rosalind", "774411", "19470305", "1947-03-05") if word in log + metrics]
    assert not [path for path in config.storage.directory.rglob("*") if path.stat().st_mode & 0o077]


def test_killed_services_restart_and_a_corrected_resend_supersedes_its_report(tmp_path):
    port = free_port()
    config = configure(tmp_path, {"PACS": port})
    slices = pet(Radiopharmaceutical=None)
    with pacs.archive(port) as offered, running_node(tmp_path) as node:
        send(slices, "PETCT1", "AMYLOID", config.listener.port)
        wait_until(lambda: "Job 1: held" in (tmp_path / "node.log").read_text())
        for child in psutil.Process(node.pid).children():
            if "spawn_main" in " ".join(child.cmdline()):
                child.kill()
        wait_until(lambda: (tmp_path / "node.log").read_text().count("Listening") == 2)
        send(change(slices, Radiopharmaceutical="Amyvid"), "PETCT1", "AMYLOID", config.listener.port)
        wait_until(lambda: len(offered) == 6)

    first, second = offered[0], offered[3]
    assert "tracer is unknown" in items(first, "Reason for the outcome")[0].TextValue
    assert "No brain" in items(second, "Reason for the outcome")[0].TextValue
    [predecessor] = second.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence
    assert predecessor.ReferencedSOPInstanceUID == first.SOPInstanceUID != second.SOPInstanceUID
    assert "replaces the earlier one" in pdf_pages(offered[5].EncapsulatedDocument)[0]


def test_a_whole_study_in_the_hot_folder_is_held_for_its_tracer_and_then_amended(simulated_series, reported, tmp_path):
    port, hot = free_port(), tmp_path / "hot"
    hot.mkdir()
    rest = '[hot_folder]\ndirectory = "hot"\nsettle_s = 0.3\n'
    config = configure(tmp_path, {"PACS": port}, "other_tracer_notices = false\nquiet_s = 1", rest)
    unnamed = change(read(simulated_series), Radiopharmaceutical=None, RadiopharmaceuticalStartTime=None)
    injected = datetime.strptime(unnamed[0].AcquisitionTime, "%H%M%S") - timedelta(minutes=50)

    def jobs(*arguments):
        command = [*COMMAND, "jobs", *arguments, "--config", tmp_path / "config.toml"]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    with pacs.archive(port) as offered, running_node(tmp_path):
        ledger = Store(config.storage.directory).jobs
        write(pet(CorrectedImage=["DECY"], StudyInstanceUID=unnamed[0].StudyInstanceUID), hot / "study/uncorrected")
        write(unnamed, hot / "study/corrected")
        send(pet(Radiopharmaceutical="FDG"), "PETCT1", "AMYLOID", config.listener.port)
        send(pet(PixelData=b"\0\0"), "PETCT1", "AMYLOID", config.listener.port)
        [held] = wait_until(lambda: ledger.in_state(State.HELD))
        wait_until(lambda: len(ledger.in_state(State.DROPPED)) == 2 and len(offered) == 6)
        assert "held" in jobs("list")
        jobs("amend", str(held), "--tracer", "Amyvid", "--injected", f"{injected:%H:%M:%S}")
        wait_until(lambda: held in ledger.in_state(State.SUPERSEDED))
        wait_until(lambda: len(ledger.in_state(State.DELIVERED)) == 2)

    reasons = [item.TextValue for each in offered for item in items(each, "Reason for the outcome")]
    assert sorted(reason.split()[1] for reason in reasons) == ["pixels", "tracer"]
    assert numbers(offered[6], "Centiloid") == [reported.centiloid]
    amended = f"amended the tracer to Florbetapir and the injection time to {injected:%H:%M}"
    assert amended in pdf_pages(offered[-1].EncapsulatedDocument)[0]
    assert "PredecessorDocumentsSequence" in offered[6]
    assert not list(hot.rglob("*.dcm"))


def test_a_node_that_cannot_start_says_why_and_stops(tmp_path):
    configure(tmp_path)
    with (tmp_path / "config.toml").open("a") as file:
        file.write('[inference]\nmodels = "nowhere"\n')
    command = [*COMMAND, "run", "--config", tmp_path / "config.toml"]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=90)
    assert ended.returncode == 2
    assert "nowhere cannot be loaded" in ended.stderr
    assert "Traceback" not in ended.stderr


def _alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
