"""pynetdicom event handlers that keep TCP from delaying DICOM's small messages."""

import socket

from pynetdicom import evt
from pynetdicom.events import Event


def _set_option(event: Event, option: int) -> None:
    if (connection := event.assoc.dul.socket) and connection.socket:
        connection.socket.setsockopt(socket.IPPROTO_TCP, option, 1)


PROMPTLY: list[evt.EventHandlerType] = [(evt.EVT_CONN_OPEN, _set_option, [socket.TCP_NODELAY])]
# Linux delays ACKs again after each thing we send, which stalls a peer that uses Nagle's algorithm for 40 ms.
if hasattr(socket, "TCP_QUICKACK"):
    PROMPTLY.append((evt.EVT_DATA_SENT, _set_option, [socket.TCP_QUICKACK]))
