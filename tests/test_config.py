import pytest

from appliance.config import SetupError, load_config
from tests.support.data import ROOT

SHIPPED = (ROOT / "config.toml").read_text()


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "config.toml").write_text(text, encoding)
    return load_config(tmp_path / "config.toml")


def test_the_shipped_settings_listen_on_loopback_however_the_file_was_saved(tmp_path):
    config = load(tmp_path, SHIPPED)
    assert config.listener.host == "127.0.0.1"
    assert load(tmp_path, SHIPPED.replace("\n", "\r\n"), "utf-8-sig") == config


def test_a_relative_directory_lies_beside_the_file(tmp_path):
    assert load(tmp_path, SHIPPED.replace("/var/lib/", "")).storage.directory == tmp_path / "amyloid-node"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("port = 11112", "prot = 11112", "listener.prot: no such key"),
        ("port = 4242", 'port = "many"', r"destinations\[1\].port.*'many'"),
        ("port = 4242", "port = true", r"destinations\[1\].port"),
        ("port = 4242", "port = ", "line 15"),
        ('"PETCT1"', '"A_TITLE_THAT_IS_TOO_LONG"', "1 to 16"),
        ('"PETCT1"\nhost = "127.0.0.1"', '"PETCT1"\nhost = "10.1.2.3/16"', r"senders\[1\].host.*host bits"),
        ("[storage]", "[report]\nnegative_below_cl = 40\n[storage]", "must not exceed"),
        ("port = 4242", 'port = 4242\nobjects = ["pfd"]', r"objects\[1\].*'pdf'"),
        ('"/var/lib/amyloid-node"', '""', "storage.directory"),
        ("[storage]", '[[destinations]]\nae_title = "PACS"\nhost = "b"\nport = 1\n[storage]', "title of its own"),
    ],
)
def test_a_fault_is_named_with_its_place(tmp_path, old, new, message):
    with pytest.raises(SetupError, match=message):
        load(tmp_path, SHIPPED.replace(old, new))
