"""Two archives: a real Orthanc, and a small one whose answers a test can choose."""

import json
import subprocess
from contextlib import contextmanager
from io import BytesIO

from pydicom import dcmread, uid
from pynetdicom import AE, evt
from pynetdicom.sop_class import StorageCommitmentPushModel

from tests.support.node import program, running, wait_until

SR, PAGE, PDF = uid.Comprehensive3DSRStorage, uid.SecondaryCaptureImageStorage, uid.EncapsulatedPDFStorage
ORTHANC_PORT = 4242


@contextmanager
def archive(port, classes=(SR, PAGE, PDF), syntax=uid.ExplicitVRLittleEndian, answers=(), commitment_requests=None):
    """Yields the list of datasets offered so far. The first get `answers` for a status, and the rest success."""
    offered, answers = [], iter(answers)

    def store(event):
        offered.append(event.dataset)
        return next(answers, 0)

    entity = AE("PACS")
    for sop_class in classes:
        entity.add_supported_context(sop_class, syntax)
    handlers = [(evt.EVT_C_STORE, store)]
    if commitment_requests is not None:
        entity.add_supported_context(StorageCommitmentPushModel)
        handlers.append(
            (evt.EVT_N_ACTION, lambda event: (commitment_requests.append(event.action_information) or 0, None))
        )
    entity.start_server(("127.0.0.1", port), block=False, evt_handlers=handlers)
    try:
        yield offered
    finally:
        entity.shutdown()


class Orthanc:
    """Orthanc listens on every interface, so it is only ever run in a private network."""

    def __init__(self, network):
        self._curl = [*network, program("curl"), "--silent", "--fail", "--noproxy", "*"]

    def get(self, path):
        return subprocess.run([*self._curl, f"http://127.0.0.1:8042/{path}"], capture_output=True).stdout

    def study(self, study_uid):
        for study in json.loads(self.get("studies?expand")):
            if study["MainDicomTags"]["StudyInstanceUID"] == study_uid:
                instances = json.loads(self.get(f"studies/{study['ID']}/instances"))
                return [dcmread(BytesIO(self.get(f"instances/{each['ID']}/file"))) for each in instances]
        return []


@contextmanager
def orthanc(folder, network, **more):
    settings = {"StorageDirectory": str(folder / "orthanc"), "DicomAet": "PACS", "DicomPort": ORTHANC_PORT}
    (folder / "orthanc.json").write_text(json.dumps(settings | more))
    with running([*network, program("Orthanc"), folder / "orthanc.json"], folder / "orthanc.log"):
        server = Orthanc(network)
        wait_until(lambda: server.get("system"))
        yield server


def storescu(network, port, folder, *more):
    """Send a folder with DCMTK, as it is set up by default."""
    options = ["-aet", "PETCT1", "-aec", "AMYLOID", "--scan-directories", "--recurse", *more]
    subprocess.run([*network, program("storescu"), *options, "127.0.0.1", str(port), folder], check=True)
