"""TLS in both directions and Storage Commitment, against DCMTK and Orthanc."""

import json
import subprocess

import pytest
from pydicom import dcmread

from tests.support import pacs
from tests.support.certificates import Authority
from tests.support.node import COMMAND, configure, private_network, running_node, wait_until
from tests.support.series import pet, write


def test_a_scan_comes_from_dcmtk_and_its_notice_is_committed_by_orthanc_all_over_tls(tmp_path):
    authority, stranger = Authority(tmp_path), Authority(tmp_path, "another")
    tls = authority.setting("node")
    config = configure(tmp_path, {"PACS": pacs.ORTHANC_PORT}, listener=tls, rest=tls)
    certificate, key = authority.issue("archive")
    settings = {
        "DicomTlsEnabled": True,
        "DicomTlsCertificate": str(certificate),
        "DicomTlsPrivateKey": str(key),
        "DicomTlsTrustedCertificates": str(authority.certificate),
        "DicomTlsRemoteCertificateRequired": True,
        "DicomModalities": {
            "node": {"AET": "AMYLOID", "Host": "127.0.0.1", "Port": config.listener.port, "UseDicomTls": True}
        },
    }
    folder, log = write(pet(), tmp_path / "series"), tmp_path / "node.log"

    with (
        private_network() as network,
        pacs.orthanc(tmp_path, network, **settings) as orthanc,
        running_node(tmp_path, network),
    ):

        def send(*options):
            pacs.storescu(
                network, config.listener.port, folder, *options, *["+cf", authority.certificate] * bool(options)
            )

        invalid = [stranger.issue("intruder"), authority.issue("expired", days=-1)]
        for count, options in enumerate([[], ["+tla"], *(["+tls", *pair[::-1]] for pair in invalid)], start=1):
            with pytest.raises(subprocess.CalledProcessError):
                send(*options)
            wait_until(lambda count=count: log.read_text().count("the TLS handshake failed") == count)
        assert "Job" not in log.read_text()

        send("+tls", *authority.issue("scanner")[::-1])
        wait_until(lambda: "Job 1: committed by PACS" in log.read_text())
        assert len(orthanc.study(dcmread(folder / "0000.dcm").StudyInstanceUID)) == 3
        command = [*network, *COMMAND, "check", "--json", "--config", tmp_path / "config.toml"]
        verdicts = {each["name"]: each["detail"] for each in json.loads(subprocess.check_output(command))}
    assert verdicts["destination PACS"] == "answers C-ECHO; takes sr, pages, pdf; offers Storage Commitment"
