"""pynetdicom event handlers that keep TCP from delaying DICOM's small messages, or from waiting for ever."""

import socket

from pynetdicom import _config, evt
from pynetdicom.events import Event

# Its standard handlers describe every message for a log that is never shown.
_config.LOG_HANDLER_LEVEL = "none"


def _set_option(event: Event, option: int) -> None:
    if (connection := event.assoc.dul.socket) and connection.socket:
        connection.socket.setsockopt(socket.IPPROTO_TCP, option, 1)


def _set_timeout(event: Event) -> None:
    """pynetdicom's own timers do not run while it waits in the middle of a PDU."""
    if (connection := event.assoc.dul.socket) and connection.socket:
        connection.socket.settimeout(event.assoc.network_timeout)


PROMPTLY: list[evt.EventHandlerType] = [
    (evt.EVT_CONN_OPEN, _set_option, [socket.TCP_NODELAY]),
    (evt.EVT_CONN_OPEN, _set_timeout),
]
# Linux delays ACKs again after each thing we send, which stalls a peer that uses Nagle's algorithm for 40 ms.
if hasattr(socket, "TCP_QUICKACK"):
    PROMPTLY.append((evt.EVT_DATA_SENT, _set_option, [socket.TCP_QUICKACK]))
