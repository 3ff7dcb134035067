"""The DICOM server: who may connect, what is negotiated, and how a C-STORE is answered."""

import ipaddress
import logging
import socket
import sqlite3
import time
from io import BytesIO
from weakref import WeakKeyDictionary

from pydicom import Dataset, uid
from pynetdicom import AE, ALL_TRANSFER_SYNTAXES, AllStoragePresentationContexts, build_context, evt
from pynetdicom.association import Association
from pynetdicom.events import Event
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.transport import ThreadedAssociationServer

from appliance.children import describe
from appliance.config import Config, Sender, SetupError
from appliance.scan import Refused
from appliance.scp import limits
from appliance.scp.arrival import Unreadable
from appliance.scp.headers import PET_CLASSES
from appliance.scp.reception import Reception
from appliance.tcp import PROMPTLY

# In order of preference. Each is lossless, and can be decoded by the packages that this one requires.
PET_TRANSFER_SYNTAXES = [
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.JPEGLosslessSV1,
    uid.JPEGLossless,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.RLELossless,
]
# The rest of a study is taken in any form, and dropped, so that its sender sees no failure.
_ANY_FORM = [uid.UID(syntax) for syntax in ALL_TRANSFER_SYNTAXES]
ACCEPTED = {context.abstract_syntax: _ANY_FORM for context in AllStoragePresentationContexts}
ACCEPTED |= {Verification: _ANY_FORM, **dict.fromkeys(PET_CLASSES, PET_TRANSFER_SYNTAXES)}

# PS3.4 B.2.3
SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000
# PS3.8 9.3.4: rejected for good, by the service user, as the calling or the called AE title is unknown.
UNKNOWN_CALLER, UNKNOWN_CALLED = (1, 1, 3), (1, 1, 7)

log = logging.getLogger(__name__)
_senders: WeakKeyDictionary[Association, Sender | None] = WeakKeyDictionary()


def start_listener(config: Config, reception: Reception) -> ThreadedAssociationServer:
    """Serve associations on background threads."""
    settings = config.listener
    entity = AE(settings.ae_title)
    entity.maximum_pdu_size = 1 << 20
    entity.add_supported_context(Verification)
    handlers: list[evt.EventHandlerType] = [
        *PROMPTLY,
        (evt.EVT_REQUESTED, _admit, [config]),
        (evt.EVT_C_STORE, _store, [config, reception]),
        (evt.EVT_PDU_RECV, _abort_if_too_large),
    ]
    try:
        server = entity.start_server((settings.host, settings.port), block=False, evt_handlers=handlers)
    except OSError as error:
        raise SetupError(f"listener: cannot listen on {settings.host} port {settings.port}: {error}") from error
    assert server is not None
    log.info("Listening as %s on %s port %d", settings.ae_title, settings.host, settings.port)
    return server


def _admit(event: Event, config: Config) -> None:
    """Reject all but the configured senders.

    pynetdicom carries on when a handler raises, but storage is offered only on this one's last line.
    """
    association, request = event.assoc, event.assoc.requestor.primitive
    assert request is not None
    calling, called, address = request.calling_ae_title, request.called_ae_title, association.requestor.address
    known = _sender_of(association, config)
    if not known or called not in (config.listener.ae_title, *config.listener.tracer_ae_titles):
        why = "that is not this node's AE title" if known else "it is not among the senders"
        log.warning("Rejected %r at %s, calling %r: %s", calling, address, called, why)
        association.acse.send_reject(*(UNKNOWN_CALLED if known else UNKNOWN_CALLER))
        association.kill()
        return
    proposed = {context.abstract_syntax for context in request.presentation_context_definition_list}
    association.acceptor.supported_contexts = [
        build_context(sop_class, list(ACCEPTED[sop_class])) for sop_class in proposed & ACCEPTED.keys() if sop_class
    ]


def _sender_of(association: Association, config: Config) -> Sender | None:
    """Looked up once for each association, since that may ask the DNS."""
    if association not in _senders:
        peer = association.requestor
        assert peer.primitive is not None
        titled = (sender for sender in config.senders if sender.ae_title == peer.primitive.calling_ae_title)
        _senders[association] = next((sender for sender in titled if _is_at(sender, peer.address)), None)
    return _senders[association]


def _is_at(sender: Sender, address: str) -> bool:
    try:
        addresses = {entry[4][0] for entry in socket.getaddrinfo(sender.host, None)}
    except (OSError, UnicodeError):
        log.warning("The host of sender %s cannot be looked up", sender.ae_title)
        return False
    peer = ipaddress.ip_address(address)
    return str(getattr(peer, "ipv4_mapped", None) or peer) in addresses


def _abort_if_too_large(event: Event) -> None:
    """An instance is gathered in memory, and no answer can be given before its end."""
    message = event.assoc.dimse.message
    if message and message.data_set and message.data_set.tell() > limits.MAX_INSTANCE_BYTES:
        log.warning(
            "Aborted %r: an instance is past %d bytes", event.assoc.requestor.ae_title, limits.MAX_INSTANCE_BYTES
        )
        message.data_set = BytesIO()
        event.assoc.abort()


def _store(event: Event, config: Config, reception: Reception) -> int | Dataset:
    if event.context.abstract_syntax not in PET_CLASSES:
        return SUCCESS
    sender, request, answer = _sender_of(event.assoc, config), event.assoc.requestor.primitive, Dataset()
    assert sender is not None
    assert request is not None
    site_tracer = config.listener.tracer_ae_titles.get(request.called_ae_title, sender.tracer)
    try:
        reception.take(event.encoded_dataset(), time.time(), site_tracer)
    except (Unreadable, Refused) as error:
        answer.Status, answer.ErrorComment = CANNOT_UNDERSTAND, str(error).partition(".")[0][:64]
        log.warning("Refused an instance from %r: %s", event.assoc.requestor.ae_title, error)
    except (OSError, sqlite3.Error) as error:
        answer.Status, answer.ErrorComment = OUT_OF_RESOURCES, "The node cannot write to its disk"
        log.error("Refused an instance from %r: %s", event.assoc.requestor.ae_title, describe(error))
    else:
        return SUCCESS
    return answer
