"""Who may open an association, and what each is offered."""

import ipaddress
import logging
import socket
from functools import lru_cache
from weakref import WeakKeyDictionary

from pydicom import uid
from pynetdicom import ALL_TRANSFER_SYNTAXES, AllStoragePresentationContexts, build_context
from pynetdicom.association import Association
from pynetdicom.events import Event
from pynetdicom.presentation import PresentationContext
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from appliance.config import Config, Destination, Sender
from appliance.scp.headers import PET_CLASSES
from appliance.store.commitments import COMMITMENT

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
STORABLE = frozenset(ACCEPTED)
ACCEPTED |= {Verification: _ANY_FORM, **dict.fromkeys(PET_CLASSES, PET_TRANSFER_SYNTAXES)}

# PS3.8 9.3.4: rejected for good, by the service user, as the calling or the called AE title is unknown.
UNKNOWN_CALLER, UNKNOWN_CALLED = (1, 1, 3), (1, 1, 7)

log = logging.getLogger(__name__)
senders: WeakKeyDictionary[Association, Sender] = WeakKeyDictionary()


def admit(event: Event, config: Config) -> None:
    """Senders may store, destinations may answer a request for commitment, and all others are rejected.

    pynetdicom carries on when a handler raises, but nothing is offered until this one's last line.
    """
    association, request = event.assoc, event.assoc.requestor.primitive
    assert request is not None
    calling, called, address = request.calling_ae_title, request.called_ae_title, association.requestor.address
    listed: list[Sender | Destination] = [*config.senders, *config.destinations]
    peers = [peer for peer in listed if peer.ae_title == calling and _is_at(peer, address)]
    proposed = {context.abstract_syntax for context in request.presentation_context_definition_list}
    sender = next((peer for peer in peers if isinstance(peer, Sender)), None)
    answering = COMMITMENT in proposed and any(isinstance(peer, Destination) for peer in peers)
    if not (known := sender or answering) or called not in (
        config.listener.ae_title,
        *config.listener.tracer_ae_titles,
    ):
        why = "that is not this node's AE title" if known else "it is not among the senders"
        log.warning("Rejected %r at %s, calling %r: %s", calling, address, called, why)
        association.acse.send_reject(*(UNKNOWN_CALLED if known else UNKNOWN_CALLER))
        association.kill()
        return
    contexts = []
    if sender:
        senders[association] = sender
        syntaxes = frozenset(
            syntax for context in request.presentation_context_definition_list for syntax in context.transfer_syntax
        )
        contexts = [_offer(each, syntaxes) for each in proposed & ACCEPTED.keys()]
    if answering:
        contexts.append(commitment := build_context(COMMITMENT))
        commitment.scu_role = commitment.scp_role = True
    association.acceptor.supported_contexts = contexts


@lru_cache(maxsize=1024)
def _offer(sop_class: uid.UID, proposed: frozenset[uid.UID]) -> PresentationContext:
    """Building a context takes time for each of its syntaxes, so those that nobody has proposed are left out."""
    return build_context(
        sop_class, [each for each in ACCEPTED[sop_class] if each in proposed] or ACCEPTED[sop_class][0]
    )


def _is_at(peer: Sender | Destination, address: str) -> bool:
    found = ipaddress.ip_address(address)
    found = getattr(found, "ipv4_mapped", None) or found
    if "/" in peer.host:
        return found in ipaddress.ip_network(peer.host)
    try:
        return str(found) in {entry[4][0] for entry in socket.getaddrinfo(peer.host, None)}
    except OSError, UnicodeError:
        log.warning("The host of %s cannot be looked up", peer.ae_title)
        return False
