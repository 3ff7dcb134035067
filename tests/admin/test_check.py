import shutil

import torch

from appliance.admin import check
from appliance.inference.networks import WarpNet
from appliance.inference.template import ASSETS
from tests.support.certificates import Authority
from tests.support.node import configure, free_port
from tests.support.pacs import PAGE, SR, archive


def failures(config):
    return {each.name: each.detail for each in check.run_checks(config) if not each.passed}


def test_a_sound_node_passes_and_learns_what_its_pacs_takes(tmp_path):
    config = configure(tmp_path)
    with archive(config.destinations[0].port, [SR, PAGE]):
        verdicts = list(check.run_checks(config))
    assert [each for each in verdicts if not each.passed] == []
    assert "takes sr, pages; does not take Encapsulated PDF Storage" in verdicts[-1].detail
    assert not config.storage.directory.exists()


def test_each_fault_is_named_with_the_way_to_mend_it(tmp_path, monkeypatch):
    models = shutil.copytree(ASSETS, tmp_path / "models")
    network = WarpNet.load(models)
    with torch.no_grad():
        network.standard.stages[-1].unet.head.bias += 3
    network.save(models)
    monkeypatch.setattr(check, "ASSETS", models)
    rest = '[inference]\nmodels = "models"\n[hot_folder]\ndirectory = "absent"\n[report]\nlogo = "config.toml"\n'
    tls = Authority(tmp_path).setting("node", days=3)
    found = failures(configure(tmp_path, {"PACS": free_port()}, tls, rest, "reserve_gb = 1e9"))
    expected = {
        "free disk": "Free some",
        "hot folder": "Make that folder",
        "report": "PNG or JPEG",
        "weights": "warp.safetensors is missing or damaged",
        "known answer": "Check inference.models",
        "certificate for the listener": "Renew it",
        "destination PACS": "Connection refused",
    }
    assert found.keys() == expected.keys()
    assert all(words in found[name] for name, words in expected.items()), found
