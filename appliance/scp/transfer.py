"""C-STORE messages (PS3.7 9.3.1), gathered and answered on the thread that reads them.

pynetdicom's own way takes three times as long as storing the instance does: it hands each message between threads
that poll. It still does the association, the framing of PDUs and every other message.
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
MAX_COMMAND_BYTES = 1 << 16
# How long the next PDU is awaited, before pynetdicom goes back to polling for it.
LINGER_MS = 20


@dataclass(frozen=True)
class Answer:
    status: int
    comment: str = ""


class Transfer:
    """Takes over an association's C-STOREs. `store` gets each as a DICOM file, and `broken` must abort."""

    def __init__(
        self, association: Association, store: Callable[[str, bytes], Answer], broken: Callable[[str], None]
    ) -> None:
        self._association, self._store, self._broken = association, store, broken
        self._pass_on = association.dimse.receive_primitive
        self._contexts = {context.context_id: context for context in association.accepted_contexts}
        self._parts: list[bytes | memoryview] = []
        self._size, self._failed = 0, False
        self._request: tuple[int, dict[int, bytes]] | None = None
        """The context and the command of the C-STORE whose dataset is coming."""
        assert association.dul.socket
        assert association.dul.socket.socket
        self._socket, self._send = association.dul.socket.socket, association.dul.socket.send
        self._readable = select.poll()
        self._readable.register(self._socket, select.POLLIN)
        association.dimse.receive_primitive = self._receive  # type: ignore[method-assign]
        association.dul.socket.recv = self._read  # type: ignore[method-assign]

    def _read(self, nr_bytes: int) -> bytearray:
        """pynetdicom would read 4 kB at a time. Less comes back if the connection ends, or the PDU is too long."""
        data = bytearray()
        while len(data) < nr_bytes <= limits.MAX_INSTANCE_BYTES:
            if not (chunk := self._socket.recv(min(nr_bytes - len(data), 1 << 17))):
                break
            data += chunk
        return data

    def _receive(self, primitive: P_DATA) -> None:
        for context_id, fragment in primitive.presentation_data_value_list:
            if self._failed:
                return
            try:
                self._take(context_id, fragment)
            except ValueError as error:
                self._failed, self._parts = True, []
                self._broken(str(error))
                return
        if self._socket.fileno() >= 0 and not getattr(self._socket, "pending", int)():
            self._readable.poll(LINGER_MS if self._association.dimse.msg_queue.empty() else 0)

    def _take(self, context_id: int, fragment: bytes) -> None:
        if not fragment or context_id not in self._contexts:
            raise ValueError("a fragment is empty, or not in an accepted context")
        is_command, self._size = bool(fragment[0] & IS_COMMAND), self._size + len(fragment)
        if self._size > (most := MAX_COMMAND_BYTES if is_command else limits.MAX_INSTANCE_BYTES):
            raise ValueError(f"{'a command' if is_command else 'an instance'} is past {most} bytes")
        if self._request and (is_command or context_id != self._request[0]):
            raise ValueError("another message began in the middle of an instance")
        if not (is_command or self._request):
            if self._association.dimse.message is None:
                raise ValueError("a dataset came with no command")
            self._forward(context_id, fragment)
        else:
            self._parts.append(memoryview(fragment)[1:])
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
        self._pass_on(primitive)

    def _finish(self, context_id: int, command: dict[int, bytes], parts: list[bytes | memoryview]) -> None:
        self._request, context = None, self._contexts[context_id]
        answer = self._store(str(context.abstract_syntax), b"".join([self._file_meta(context, command), *parts]))
        response = _response(command, answer)
        room = (self._association.requestor.maximum_length or 1 << 16) - 6
        for start in range(0, len(response), max(room, 1)):
            part, flags = response[start : start + room], IS_COMMAND | IS_LAST * (start + room >= len(response))
            # A P-DATA-TF PDU of one fragment (PS3.8 9.3.5).
            self._send(struct.pack(">BxLLBB", 4, len(part) + 6, len(part) + 2, context_id, flags) + part)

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
