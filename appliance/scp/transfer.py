"""C-STORE messages (PS3.7 9.3.1), gathered and answered on the thread that reads them.

pynetdicom's own way takes three times as long as storing the instance does: it hands each message between threads
that poll. It still does the association, and every other PDU and message.
"""

import select
import struct
from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO

from pydicom.filereader import data_element_generator
from pynetdicom.association import Association
from pynetdicom.pdu_primitives import P_DATA
from pynetdicom.presentation import PresentationContext

from appliance.scp import limits

C_STORE_RQ, C_STORE_RSP, NO_DATASET = b"\x01\x00", b"\x01\x80", b"\x01\x01"
# The elements of a command, in group 0000 (PS3.7 E.1).
SOP_CLASS, COMMAND, MESSAGE_ID, RESPONDS_TO, DATASET_TYPE = 0x0002, 0x0100, 0x0110, 0x0120, 0x0800
STATUS, ERROR_COMMENT, SOP_INSTANCE = 0x0900, 0x0902, 0x1000
# The bits of a fragment's first byte (PS3.8 E.2).
IS_COMMAND, IS_LAST = 1, 2
# A PDU begins with its type and length. Each item of a P-DATA-TF begins with its length and context (PS3.8 9.3.5).
PDU_HEADER, ITEM_HEADER, P_DATA_TF = struct.Struct(">BxL"), struct.Struct(">LB"), 4
# A state and two events of the upper layer's state machine (PS3.8 9.2).
ESTABLISHED, CONNECTION_CLOSED, INVALID_PDU = "Sta6", "Evt17", "Evt19"
MAX_COMMAND_BYTES = 1 << 16
# How long the next PDU is awaited, before pynetdicom goes back to polling for it.
LINGER_MS = 20


@dataclass(frozen=True)
class Answer:
    status: int
    comment: str = ""


class Transfer:
    """Takes over an association's C-STOREs. `store` gets each as a DICOM file, and `broken` hears why of an abort."""

    def __init__(
        self, association: Association, store: Callable[[str, bytes], Answer], broken: Callable[[str], None]
    ) -> None:
        self._association, self._store, self._broken = association, store, broken
        self._contexts = {context.context_id: context for context in association.accepted_contexts}
        self._parts: list[memoryview] = []
        self._size, self._header = 0, bytearray()
        """The bytes of the message so far, and a PDU's header that is left for pynetdicom."""
        self._request: tuple[int, dict[int, bytes]] | None = None
        """The context and the command of the C-STORE whose dataset is coming."""
        self._dul = dul = association.dul
        assert dul.socket
        assert dul.socket.socket
        self._socket, self._send, self._read_other_pdu = dul.socket.socket, dul.socket.send, dul._read_pdu_data
        self._readable = select.poll()
        self._readable.register(self._socket, select.POLLIN)
        dul._read_pdu_data, dul.socket.recv = self._read_pdus, self._read  # type: ignore[method-assign]

    def _read_pdus(self) -> None:
        """pynetdicom calls this when the socket has data. It returns when pynetdicom has something to do."""
        try:
            while self._read_pdu() and self._more_comes():
                self._dul._idle_timer.restart()
        except OSError:
            self._dul.event_queue.put(CONNECTION_CLOSED)
        except ValueError as error:
            self._parts = []
            self._broken(str(error))
            self._dul.event_queue.put(INVALID_PDU)

    def _read_pdu(self) -> bool:
        """False if it was no data, and so went to pynetdicom."""
        header = self._read(PDU_HEADER.size)
        kind, length = PDU_HEADER.unpack(header)
        if kind != P_DATA_TF or self._dul.state_machine.current_state != ESTABLISHED:
            self._header = header
            self._read_other_pdu()
            return False
        items = memoryview(self._read(length))
        while items:
            size, context_id = ITEM_HEADER.unpack_from(items) if len(items) > ITEM_HEADER.size else (0, 0)
            if not 1 < size <= len(items) - 4:
                raise ValueError("a fragment is empty, or longer than its PDU")
            self._take(context_id, items[ITEM_HEADER.size : 4 + size])
            items = items[4 + size :]
        return True

    def _read(self, nr_bytes: int) -> bytearray:
        """pynetdicom would read 4 kB at a time."""
        if nr_bytes > limits.MAX_INSTANCE_BYTES:
            raise ValueError(f"a PDU is past {limits.MAX_INSTANCE_BYTES} bytes")
        data, self._header = self._header, bytearray()
        while len(data) < nr_bytes:
            if not (chunk := self._socket.recv(min(nr_bytes - len(data), 1 << 17))):
                raise ConnectionResetError
            data += chunk
        return data

    def _more_comes(self) -> bool:
        waiting = self._association.dimse.msg_queue, self._dul.to_provider_queue, self._dul.event_queue
        if not all(each.empty() for each in waiting):
            return False
        return bool(getattr(self._socket, "pending", int)() or self._readable.poll(LINGER_MS))

    def _take(self, context_id: int, fragment: memoryview) -> None:
        if context_id not in self._contexts:
            raise ValueError("a fragment is not in an accepted context")
        is_command, self._size = bool(fragment[0] & IS_COMMAND), self._size + len(fragment)
        if self._size > (most := MAX_COMMAND_BYTES if is_command else limits.MAX_INSTANCE_BYTES):
            raise ValueError(f"{'a command' if is_command else 'an instance'} is past {most} bytes")
        if self._request and (is_command or context_id != self._request[0]):
            raise ValueError("another message began in the middle of an instance")
        if not (is_command or self._request):
            if self._association.dimse.message is None:
                raise ValueError("a dataset came with no command")
            self._forward(context_id, bytes(fragment))
        else:
            self._parts.append(fragment[1:])
        if fragment[0] & IS_LAST:
            parts, self._parts, self._size = self._parts, [], 0
            if is_command:
                self._begin(context_id, b"".join(parts))
            elif self._request:
                self._finish(*self._request, parts)

    def _begin(self, context_id: int, encoded: bytes) -> None:
        try:
            command = {
                int(each.tag): each.value or b"" for each in data_element_generator(BytesIO(encoded), True, True)
            }
        except Exception as error:  # pydicom raises many kinds on damaged input.
            raise ValueError("a command cannot be parsed") from error
        if command.get(COMMAND) != C_STORE_RQ:
            self._forward(context_id, bytes([IS_COMMAND | IS_LAST]) + encoded)
        elif command.get(DATASET_TYPE, NO_DATASET) == NO_DATASET or not {SOP_CLASS, MESSAGE_ID, SOP_INSTANCE} <= {
            *command
        }:
            raise ValueError("a C-STORE request is incomplete")
        else:
            self._request = context_id, command

    def _forward(self, context_id: int, fragment: bytes) -> None:
        primitive = P_DATA()
        primitive.presentation_data_value_list.append((context_id, fragment))
        self._association.dimse.receive_primitive(primitive)

    def _finish(self, context_id: int, command: dict[int, bytes], parts: list[memoryview]) -> None:
        self._request, context = None, self._contexts[context_id]
        answer = self._store(str(context.abstract_syntax), b"".join([self._file_meta(context, command), *parts]))
        response = _response(command, answer)
        room = (self._association.requestor.maximum_length or 1 << 16) - 6
        for start in range(0, len(response), max(room, 1)):
            part, flags = response[start : start + room], IS_COMMAND | IS_LAST * (start + room >= len(response))
            item = ITEM_HEADER.pack(len(part) + 2, context_id) + bytes([flags]) + part
            self._send(PDU_HEADER.pack(P_DATA_TF, len(item)) + item)

    def _file_meta(self, context: PresentationContext, command: dict[int, bytes]) -> bytes:
        """What comes before the dataset in a file (PS3.10 7.1)."""
        uids = {
            0x0002: command[SOP_CLASS][:64],
            0x0003: command[SOP_INSTANCE][:64],
            0x0010: context.transfer_syntax[0].encode(),
            0x0012: str(self._association.acceptor.implementation_class_uid).encode(),
        }
        group = struct.pack("<HH2s2xL2B", 2, 1, b"OB", 2, 0, 1)
        for element, uid in uids.items():
            group += struct.pack("<HH2sH", 2, element, b"UI", len(value := _even(uid, b"\0"))) + value
        return struct.pack("<128x4sHH2sHL", b"DICM", 2, 0, b"UL", 4, len(group)) + group


def _response(request: dict[int, bytes], answer: Answer) -> bytes:
    elements = {
        SOP_CLASS: request[SOP_CLASS],
        COMMAND: C_STORE_RSP,
        RESPONDS_TO: request[MESSAGE_ID],
        DATASET_TYPE: NO_DATASET,
        STATUS: struct.pack("<H", answer.status),
        ERROR_COMMENT: _even(answer.comment[:64].encode("ascii", "replace"), b" "),
        SOP_INSTANCE: request[SOP_INSTANCE],
    }
    group = b"".join(struct.pack("<HHL", 0, tag, len(value)) + value for tag, value in elements.items() if value)
    return struct.pack("<HHLL", 0, 0, 4, len(group)) + group


def _even(value: bytes, padding: bytes) -> bytes:
    return value + padding * (len(value) % 2)
