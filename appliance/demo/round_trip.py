"""Starts a node, sends it the simulated scan, and receives the results as a PACS would."""

import queue
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from highdicom.sr.utils import find_content_items
from pydicom import Dataset, uid
from pynetdicom import AE, evt
from pynetdicom.events import Event

from appliance.children import start_child
from appliance.config import Config
from appliance.reports import codes
from appliance.services import supervise

LOOPBACK = "127.0.0.1"
TIME_LIMIT_S = 180
FILE_NAMES = {
    uid.Comprehensive3DSRStorage: "sr.dcm",
    uid.SecondaryCaptureImageStorage: "pages-{}.dcm",
    uid.EncapsulatedPDFStorage: "pdf.dcm",
}


def run_demo(out: Path) -> tuple[float, Path]:
    """Returns the Centiloid in the SR that came back, and where the PDF now is."""
    (out / "dicom").mkdir(parents=True, exist_ok=True)
    arrivals: queue.Queue[Dataset] = queue.Queue()
    received: dict[str, Dataset] = {}
    with _pacs(arrivals) as pacs_port, _node(pacs_port) as node_port:
        # Imported once the node is starting, since both take seconds to load torch.
        from appliance.demo import scanner

        slices = scanner.as_dicom(scanner.simulate())
        _wait_for(node_port)
        scanner.send(slices, "SCANNER", "AMYLOID", node_port)
        # The PDF is the last object of a report.
        while "pdf.dcm" not in received:
            try:
                dataset = arrivals.get(timeout=TIME_LIMIT_S)
            except queue.Empty:
                raise TimeoutError(f"No report came back within {TIME_LIMIT_S} s.") from None
            received[FILE_NAMES[dataset.SOPClassUID].format(dataset.InstanceNumber)] = dataset

    for name, dataset in received.items():
        dataset.save_as(out / "dicom" / name, enforce_file_format=True)
    pdf = out / "report.pdf"
    pdf.write_bytes(received["pdf.dcm"].EncapsulatedDocument[: received["pdf.dcm"].EncapsulatedDocumentLength])
    for item in find_content_items(received["sr.dcm"], name=codes.CENTILOID, recursive=True):
        return float(item.MeasuredValueSequence[0].NumericValue), pdf
    raise ChildProcessError(f"The node gave no Centiloid. {pdf} says why.")


@contextmanager
def _pacs(arrivals: queue.Queue[Dataset]) -> Iterator[int]:
    def store(event: Event) -> int:
        event.dataset.file_meta = event.file_meta
        arrivals.put(event.dataset)
        return 0

    entity = AE("PACS")
    for sop_class in FILE_NAMES:
        entity.add_supported_context(sop_class, uid.ExplicitVRLittleEndian)
    server = entity.start_server((LOOPBACK, 0), block=False, evt_handlers=[(evt.EVT_C_STORE, store)])
    assert server is not None
    try:
        yield server.server_address[1]
    finally:
        entity.shutdown()


@contextmanager
def _node(pacs_port: int) -> Iterator[int]:
    with socket.create_server((LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="amyloid-node-", ignore_cleanup_errors=True) as directory:
        settings = {
            "listener": {"port": port},
            "senders": [{"ae_title": "SCANNER", "host": LOOPBACK}],
            "destinations": [{"ae_title": "PACS", "host": LOOPBACK, "port": pacs_port}],
            "storage": {"directory": directory, "reserve_gb": 0},
            "metrics": {"enabled": False},
        }
        node = start_child(supervise, Config.model_validate(settings))
        try:
            yield port
        finally:
            node.terminate()
            node.join()


def _wait_for(port: int) -> None:
    deadline = time.monotonic() + TIME_LIMIT_S
    while time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex((LOOPBACK, port)) == 0:
                return
        time.sleep(0.1)
    raise TimeoutError(f"The node did not start within {TIME_LIMIT_S} s.")
