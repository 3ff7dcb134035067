import os
import socket
import stat
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydicom import dcmread, uid
from pynetdicom import AE
from pynetdicom.sop_class import Verification

from appliance.config import SetupError
from appliance.scp import limits
from appliance.scp.headers import CLASSIC_PET
from appliance.scp.listener import start_listener
from appliance.scp.reception import Reception
from appliance.store import Store
from appliance.store.jobs import State
from appliance.store.spool import Spool
from tests.support.node import configure, listening, wait_until
from tests.support.series import pet


@pytest.fixture
def config(tmp_path):
    rest = '[[senders]]\nae_title = "PETMR"\nhost = "localhost"\ntracer = "PiB"\n'
    return configure(tmp_path, listener='tracer_ae_titles = { AMY_FBB = "florbetaben" }', rest=rest)


@pytest.fixture
def store(config):
    with listening(config) as store:
        yield store


@contextmanager
def connected(config, calling="PETCT1", called="AMYLOID", address="127.0.0.1", syntax=uid.ExplicitVRLittleEndian):
    entity = AE(calling)
    entity.add_requested_context(Verification)
    for sop_class in (CLASSIC_PET, uid.CTImageStorage):
        entity.add_requested_context(sop_class, syntax)
    association = entity.associate("127.0.0.1", config.listener.port, ae_title=called, bind_address=(address, 0))
    try:
        yield association
    finally:
        association.release()


def test_a_configured_sender_is_answered(config, store):
    with connected(config) as association:
        assert association.send_c_echo().Status == 0


@pytest.mark.parametrize("stranger", [{"calling": "OTHER"}, {"called": "OTHER"}, {"address": "127.0.0.2"}])
def test_anyone_else_is_rejected_and_logged(config, store, stranger, caplog):
    with connected(config, **stranger) as association:
        assert association.is_rejected
    assert "Rejected '" in caplog.text


def test_an_instance_is_synced_and_recorded_before_it_is_acknowledged(config, store, monkeypatch):
    synced, fsync = [], os.fsync
    monkeypatch.setattr(os, "fsync", lambda file: (fsync(file), synced.append(os.fstat(file)[stat.ST_INO])))
    with connected(config) as association:
        for count, dataset in enumerate(pet(), start=1):
            assert association.send_c_store(dataset).Status == 0
            instances = {each.uid: each for each in Store(config.storage.directory).instances.of(1)}
            file = store.spool.instance(instances[dataset.SOPInstanceUID].digest)
            assert len(instances) == count
            assert synced[-2:] == [file.stat().st_ino, file.parent.stat().st_ino]
            assert dcmread(file).PixelData == dataset.PixelData
        assert store.jobs.state(1) is State.RECEIVED
    assert store.ledger.run("PRAGMA synchronous") == [(2,)]


def test_a_failing_disk_is_never_acknowledged_and_reception_resumes(config, store):
    obstacle, dataset = config.storage.directory / "instances", pet()[0]
    obstacle.touch()
    with connected(config) as association:
        assert association.send_c_store(dataset).Status == 0xA700
        assert store.instances.count(1) == 0
        obstacle.unlink()
        assert association.send_c_store(dataset).Status == 0


def test_the_rest_of_a_study_is_acknowledged_and_dropped(config, store):
    with connected(config) as association:
        for dataset in (pet(SOPClassUID=uid.CTImageStorage)[0], pet(SeriesType=["STATIC", "REPROJECTION"])[0]):
            assert association.send_c_store(dataset).Status == 0
    assert not store.jobs.in_state(State.RECEIVING)


def test_an_instance_that_cannot_be_filed_is_refused_with_the_cause(config, store):
    with connected(config) as association:
        answer = association.send_c_store(pet(StudyInstanceUID=None)[0])
    assert (answer.Status, "UID is missing" in answer.ErrorComment) == (0xC000, True)


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_a_uid_never_shapes_a_path(config, store, tmp_path):
    with connected(config) as association:
        assert association.send_c_store(pet(SeriesInstanceUID="../../outside")[0]).Status == 0
    assert not list(tmp_path.rglob("*outside*"))
    assert len(list(Path(config.storage.directory).rglob("*.dcm"))) == 1


def test_lossy_pet_is_not_negotiated(config, store):
    with connected(config, syntax=uid.JPEGExtended12Bit) as association:
        assert [context.abstract_syntax for context in association.rejected_contexts] == [CLASSIC_PET]


def test_a_port_in_use_is_named(config, store):
    with pytest.raises(SetupError, match=f"port {config.listener.port}"):
        start_listener(config, Reception(store, config.listener), store.commitments)


@pytest.mark.parametrize(
    ("calling", "called", "tracer"),
    [("PETCT1", "AMYLOID", None), ("PETMR", "AMYLOID", "pib"), ("PETMR", "AMY_FBB", "florbetaben")],
)
def test_the_called_title_and_then_the_sender_give_the_sites_tracer(config, store, calling, called, tracer):
    with connected(config, calling, called) as association:
        assert association.send_c_store(pet()[0]).Status == 0
    assert store.instances.of(1)[0].site_tracer == tracer


@given(st.data())
@settings(max_examples=5, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_any_split_over_associations_gives_one_job(config, store, data):
    before, slices = store.jobs.in_state(State.RECEIVED).keys(), pet()
    order = [slices[index] for index in data.draw(st.permutations([*range(6), 1, 4]))]
    for start, end in pairwise(sorted({0, 8, *data.draw(st.sets(st.integers(0, 8), max_size=3))})):
        with connected(config) as association:
            assert not any(association.send_c_store(each).Status for each in order[start:end])
    [job] = store.jobs.in_state(State.RECEIVED).keys() - before
    assert (store.instances.count(job), store.jobs.in_state(State.RECEIVING)) == (6, {})


@pytest.mark.parametrize(
    "attributes",
    [{"Rows": 2048}, {"NumberOfSlices": 60_000, "SeriesType": ["DYNAMIC", "IMAGE"], "NumberOfTimeSlices": 9}],
)
def test_a_series_past_a_limit_is_refused_at_its_first_instance(config, store, attributes):
    with connected(config) as association:
        answer = association.send_c_store(pet(**attributes)[0])
    assert (answer.Status, "past the limit" in answer.ErrorComment) == (0xC000, True)
    assert store.instances.count(1) == 0


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian])
def test_an_instance_past_the_limit_is_not_taken_and_the_next_one_is(config, store, syntax, monkeypatch):
    monkeypatch.setattr(limits, "MAX_INSTANCE_BYTES", 1 << 20)
    with connected(config, syntax=syntax) as association:
        assert association.send_c_store(pet(PixelData=bytes(8 << 20))[0]).get("Status") != 0
    assert store.instances.count(1) == 0
    with connected(config, syntax=syntax) as association:
        assert association.send_c_store(pet()[0]).Status == 0


def test_a_subnet_admits_its_own_addresses_and_a_destination_may_not_store(tmp_path):
    config = configure(tmp_path, rest='[[senders]]\nae_title = "WARD"\nhost = "127.0.1.0/24"\n')
    with listening(config):
        for calling, address, admitted in (
            ("WARD", "127.0.1.9", True),
            ("WARD", "127.0.2.9", False),
            ("PACS", "127.0.0.1", False),
        ):
            with connected(config, calling, address=address) as association:
                assert association.is_established == admitted


def test_associations_are_limited_and_an_idle_one_gives_up_its_place(tmp_path, caplog):
    config = configure(tmp_path, listener="max_associations = 1\nidle_s = 2")
    with listening(config), connected(config) as idle:
        with connected(config) as second:
            assert second.is_rejected
        wait_until(lambda: idle.is_aborted)
        wait_until(lambda: "max_associations" in caplog.text)


@pytest.mark.parametrize("sent", [b"", b"\x01\x00\x00\x00\x01"])
def test_a_client_that_falls_silent_is_cut_off(tmp_path, sent):
    config = configure(tmp_path, listener="idle_s = 0.5")
    with listening(config), socket.create_connection(("127.0.0.1", config.listener.port), timeout=60) as client:
        client.sendall(sent)
        assert client.recv(1) in (b"", b"\x07")


def test_below_the_reserve_images_are_refused_until_there_is_room(config, monkeypatch):
    with listening(config, reserve_gb=1) as store, connected(config) as association:
        for free_bytes, status in ((1e9, 0xA700), (2e9, 0)):
            monkeypatch.setattr(Spool, "free_bytes", lambda _, free_bytes=free_bytes: free_bytes)
            assert association.send_c_store(pet()[0]).Status == status
        assert len(store.jobs.in_state(State.RECEIVING)) == 1
