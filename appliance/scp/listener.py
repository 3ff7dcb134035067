"""The DICOM server, and how it answers a C-STORE."""

import logging
import socket
import sqlite3
import ssl
import threading
import time
from typing import Any

from pynetdicom import AE, evt
from pynetdicom.events import Event
from pynetdicom.pdu_primitives import A_ASSOCIATE
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.transport import ThreadedAssociationServer

from appliance.children import describe
from appliance.config import Config, SetupError
from appliance.scan import Refused
from appliance.scp import access
from appliance.scp.arrival import Unreadable
from appliance.scp.headers import PET_CLASSES
from appliance.scp.reception import Reception
from appliance.scp.transfer import Answer, Transfer
from appliance.store.commitments import Commitments
from appliance.systemd import watchdog
from appliance.tcp import PROMPTLY
from appliance.tls import tls_context

# PS3.4 B.2.3
SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND, FAILED = 0x0000, 0xA700, 0xC000, 0xC211
# PS3.7 C.5.8
CLASS_NOT_SUPPORTED = 0x0122
ACCEPTED = 0
# PS3.8 9.3.4: the source of a rejection for too many associations.
PRESENTATION_PROVIDER = 3
MAX_PDU_BYTES = 1 << 20
GREETING_S = 10

log = logging.getLogger(__name__)


class Server(ThreadedAssociationServer):
    """pynetdicom would shake hands for TLS on the one thread that accepts, where a silent client blocks all others."""

    tls: ssl.SSLContext | None = None
    daemon_threads, request_queue_size = True, socket.SOMAXCONN

    def finish_request(self, request: Any, client_address: Any) -> None:
        if self.tls:
            request.settimeout(GREETING_S)
            try:
                request = self.tls.wrap_socket(request, server_side=True)
            except OSError as error:
                log.warning("Rejected a client at %s: the TLS handshake failed: %s", client_address[0], error)
                return
        super().finish_request(request, client_address)

    def service_actions(self) -> None:
        watchdog.beat()
        super().service_actions()

    def shutdown(self) -> None:
        self.ae._servers.append(self)  # The base class removes itself from there.
        super().shutdown()


def start_listener(config: Config, reception: Reception, commitments: Commitments) -> Server:
    """Serve associations on background threads."""
    settings = config.listener
    tls = tls_context(settings.tls, server=True) if settings.tls else None
    entity = AE(settings.ae_title)
    entity.maximum_pdu_size, entity.maximum_associations = MAX_PDU_BYTES, settings.max_associations
    entity.acse_timeout, entity.network_timeout = min(GREETING_S, settings.idle_s), settings.idle_s
    entity.add_supported_context(Verification)
    handlers: list[evt.EventHandlerType] = [
        *PROMPTLY,
        (evt.EVT_REQUESTED, access.admit, [config]),
        (evt.EVT_REJECTED, _log_if_too_many),
        (evt.EVT_ACSE_SENT, _take_over, [config, reception]),
        (evt.EVT_N_EVENT_REPORT, commitments.on_report),
    ]
    try:
        server = entity.make_server((settings.host, settings.port), evt_handlers=handlers, server_class=Server)
    except OSError as error:
        raise SetupError(f"listener: cannot listen on {settings.host} port {settings.port}: {error}") from error
    assert isinstance(server, Server)
    server.tls = tls
    threading.Thread(target=server.serve_forever, daemon=True).start()
    log.info(
        "Listening as %s on %s port %d%s", settings.ae_title, settings.host, settings.port, " with TLS" * bool(tls)
    )
    return server


def _log_if_too_many(event: Event) -> None:
    reply = event.assoc.acceptor.primitive
    if reply and reply.result_source == PRESENTATION_PROVIDER:
        log.warning("Rejected %r for now: listener.max_associations are open", event.assoc.requestor.ae_title)


def _take_over(event: Event, config: Config, reception: Reception) -> None:
    """Just before an association is accepted, and so before its first message can come."""
    association, request = event.assoc, event.assoc.requestor.primitive
    sent = event.primitive  # type: ignore[attr-defined]
    if not isinstance(sent, A_ASSOCIATE) or sent.result != ACCEPTED:
        return
    assert request is not None
    sender, caller = access.senders.get(association), association.requestor.ae_title

    def store(sop_class: str, file: bytes) -> Answer:
        if sender is None or sop_class not in access.STORABLE:
            return Answer(CLASS_NOT_SUPPORTED)
        if sop_class not in PET_CLASSES:
            return Answer(SUCCESS)
        return _store(
            reception, file, caller, config.listener.tracer_ae_titles.get(request.called_ae_title, sender.tracer)
        )

    Transfer(association, store, lambda why: log.warning("Aborted %r: %s", caller, why))


def _store(reception: Reception, file: bytes, caller: str, site_tracer: str | None) -> Answer:
    try:
        reception.take(file, time.time(), site_tracer)
    except (Unreadable, Refused) as error:
        log.warning("Refused an instance from %r: %s", caller, error)
        return Answer(CANNOT_UNDERSTAND, str(error).partition(".")[0])
    except Exception as error:  # Whatever went wrong, the sender must keep the instance.
        log.error("Refused an instance from %r: %s", caller, describe(error))
        if isinstance(error, OSError | sqlite3.Error):
            return Answer(OUT_OF_RESOURCES, "The node's disk is full or failing")
        return Answer(FAILED)
    return Answer(SUCCESS)
