import struct
import time
from io import BytesIO

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydicom import dcmread, uid
from pynetdicom import AE
from pynetdicom.dimse_messages import C_STORE_RQ
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.dsutils import encode
from pynetdicom.pdu_primitives import P_DATA
from pynetdicom.sop_class import Verification

from appliance.scp.headers import CLASSIC_PET
from appliance.scp.reception import Reception
from tests.support.node import configure, listening, wait_until
from tests.support.series import pet

PET_CONTEXT, ECHO_CONTEXT = 1, 3


@pytest.fixture
def node(tmp_path):
    config = configure(tmp_path)
    with listening(config) as store:
        yield config.listener.port, store


def associate(port, **options):
    entity = AE("PETCT1")
    entity.add_requested_context(CLASSIC_PET, uid.ImplicitVRLittleEndian)
    entity.add_requested_context(Verification)
    return entity.associate("127.0.0.1", port, ae_title="AMYLOID", **options)


def fragments(dataset, size):
    """Of a C-STORE request, as pynetdicom cuts it."""
    request, message = C_STORE(), C_STORE_RQ()
    request.MessageID, request.Priority, request.DataSet = 7, 0, BytesIO(encode(dataset, True, True))
    request.AffectedSOPClassUID, request.AffectedSOPInstanceUID = dataset.SOPClassUID, dataset.SOPInstanceUID
    message.primitive_to_message(request)
    return [
        each for primitive in message.encode_msg(PET_CONTEXT, size) for each in primitive.presentation_data_value_list
    ]


def send(association, values, per_pdu=1):
    for start in range(0, len(values), per_pdu):
        primitive = P_DATA()
        primitive.presentation_data_value_list.extend(values[start : start + per_pdu])
        association.dul.send_pdu(primitive)


def stored(store):
    rows = store.ledger.run("SELECT uid, digest FROM instances")
    return {name: dcmread(store.spool.instance(digest)) for name, digest in rows}


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(size=st.integers(40, 2000), per_pdu=st.integers(1, 50))
def test_a_message_may_be_cut_and_packed_in_any_way(node, size, per_pdu):
    (port, store), dataset = node, pet()[0]
    association = associate(port)
    send(association, fragments(dataset, size), per_pdu)
    file = wait_until(lambda: stored(store).get(dataset.SOPInstanceUID), 10)
    association.abort()
    assert encode(file, True, True) == encode(dataset, True, True)
    meta = file.file_meta
    assert (meta.MediaStorageSOPInstanceUID, meta.TransferSyntaxUID) == (
        dataset.SOPInstanceUID,
        uid.ImplicitVRLittleEndian,
    )


def test_answers_fit_the_senders_smallest_pdu_and_echoes_may_come_between(node):
    port, store = node
    association = associate(port, max_pdu=64)
    for dataset in pet()[:2]:
        assert (association.send_c_store(dataset).Status, association.send_c_echo().Status) == (0, 0)
    association.release()
    assert (association.is_released, len(stored(store))) == (True, 2)


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (lambda command, data: data, "no command"),
        (lambda command, data: [command, data[0], command, *data[1:]], "in the middle"),
        (lambda command, data: [command, (ECHO_CONTEXT, data[0][1]), *data[1:]], "in the middle"),
        (lambda command, data: [(99, command[1]), *data], "accepted context"),
        (lambda command, data: [(PET_CONTEXT, command[1][:-80]), *data], "incomplete"),
    ],
)
def test_a_broken_message_is_aborted_and_nothing_of_it_is_stored(node, spoil, why, caplog):
    (port, store), (broken, sound, *_) = node, pet()
    command, *data = fragments(broken, 300)
    association = associate(port)
    send(association, spoil(command, data), per_pdu=100)
    wait_until(lambda: association.is_aborted, 10)
    assert why in caplog.text
    association = associate(port)
    assert association.send_c_store(sound).Status == 0
    association.release()
    assert list(stored(store)) == [sound.SOPInstanceUID]


def test_an_instance_that_is_cut_off_is_not_stored(node):
    port, store = node
    association = associate(port)
    send(association, fragments(pet()[0], 300)[:-1])
    association.release()
    assert (association.is_released, stored(store)) == (True, {})


def test_a_fault_of_the_node_is_no_acknowledgement(node, monkeypatch):
    monkeypatch.setattr(Reception, "take", lambda *_: 1 / 0)
    association = associate(node[0])
    assert association.send_c_store(pet()[0]).Status == 0xC211
    association.release()


@pytest.mark.parametrize(
    ("pdu", "why"),
    [
        (struct.pack(">BxLLBB", 4, 6, 200, PET_CONTEXT, 3), "longer than its PDU"),
        (struct.pack(">BxLLBB", 4, 6, 0, PET_CONTEXT, 3), "is empty"),
        (struct.pack(">BxLH", 4, 2, 0), "is empty"),
        (struct.pack(">BxL", 4, 2**32 - 1), "a PDU is past"),
        (struct.pack(">BxL", 5, 2**32 - 1), "a PDU is past"),
    ],
)
def test_a_pdu_with_a_wrong_length_is_aborted(node, pdu, why, caplog):
    association = associate(node[0])
    association.dul.socket.send(pdu)
    wait_until(lambda: association.is_aborted, 10)
    assert why in caplog.text


def test_a_sender_that_never_pauses_is_not_idle(tmp_path):
    config, dataset = configure(tmp_path, listener="idle_s = 1"), pet()[0]
    with listening(config) as store:
        association = associate(config.listener.port)
        pieces = fragments(dataset, 20)
        for piece in pieces:
            send(association, [piece])
            time.sleep(1.5 / len(pieces))
        assert wait_until(lambda: dataset.SOPInstanceUID in stored(store), 10)
        association.abort()
