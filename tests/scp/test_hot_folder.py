import os
from pathlib import Path

import pytest
from pydicom import uid

from appliance.config import HotFolder, Listener
from appliance.scp.hot_folder import EMPTY_FOLDER_S, Watcher
from appliance.scp.reception import Reception
from appliance.store import Store
from appliance.store.jobs import State
from tests.support.rewriting import rewrite
from tests.support.series import encode, pet, write


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture
def hot(tmp_path):
    (tmp_path / "hot").mkdir()
    return tmp_path / "hot"


@pytest.fixture
def watcher(hot, store):
    """It is given no events, as on a network share."""
    return Watcher(HotFolder(directory=hot, settle_s=2, tracer="Neuraceq"), Reception(store, Listener()))


def files(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file())


def test_a_dropped_folder_is_taken_once_it_has_stood_still(watcher, hot, store):
    folder = write(pet(), hot / "Quimby/PET")
    assert [watcher.look(now) for now in (0, 1.9)] == [True, True]
    assert len(files(hot)) == 6
    assert not watcher.look(2)
    assert (files(hot), store.jobs.state(1), folder.exists()) == ([], State.RECEIVED, True)
    assert {each.site_tracer for each in store.instances.of(1)} == {"florbetaben"}
    for turn in range(5):
        watcher.look(3 + turn * EMPTY_FOLDER_S)
    assert list(hot.iterdir()) == []


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("command", ["dcmconv +te", "dcmconv +td", "dcmcjpls"])
def test_a_copy_that_stalls_anywhere_is_left_until_it_is_whole(command, watcher, hot, store, tmp_path):
    whole = (rewrite(pet()[:1], tmp_path / "source", command) / "0000.dcm").read_bytes()
    for now, length in enumerate([*range(0, len(whole) - 9, 29), len(whole) - 9]):
        (hot / "image").write_bytes(whole[:length])
        watcher.look(10 * now)
        watcher.look(10 * now + 5)
        assert (files(hot), store.instances.count(1)) == (["image"], 0)
    (hot / "image").write_bytes(whole)
    watcher.look(1000)
    watcher.look(1005)
    assert (files(hot), store.instances.count(1)) == ([], 1)


def test_what_is_not_stored_is_not_deleted_or_named(watcher, hot, store, tmp_path, caplog):
    (hot / "Quimby.txt").write_text("notes")
    (hot / "ct").write_bytes(encode(pet(SOPClassUID=uid.CTImageStorage)[0]))
    (hot / ".unfinished").write_bytes(encode(pet()[0]))
    (hot / "link").symlink_to(outside := write(pet(), tmp_path / "outside"))
    os.mkfifo(hot / "pipe")
    for now in range(0, 500, 100):
        watcher.look(now)
    assert (len(list(hot.iterdir())), len(files(outside)), store.instances.count(1)) == (5, 6, 0)
    assert (caplog.text.count("stays in the hot folder"), "Quimby" in caplog.text) == (1, False)


def test_a_file_outlives_a_failing_store(watcher, hot, store, tmp_path):
    write(pet(), hot)
    (tmp_path / "store/instances").touch()
    watcher.look(0)
    with pytest.raises(FileExistsError):
        watcher.look(5)
    assert len(files(hot)) == 6
    (tmp_path / "store/instances").unlink()
    watcher.look(10)
    watcher.look(15)
    assert (files(hot), store.jobs.state(1)) == ([], State.RECEIVED)


def test_a_read_only_share_gives_one_job(watcher, hot, store, monkeypatch):
    unlink = Path.unlink
    monkeypatch.setattr(Path, "unlink", lambda path, **options: unlink(hot if hot in path.parents else path, **options))
    write(pet(), hot)
    for now in (0, 5, 10):
        watcher.look(now)
    assert (len(files(hot)), list(store.jobs.in_state(State.RECEIVED))) == (6, [1])
