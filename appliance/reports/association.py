"""Opens an association to a destination."""

from collections.abc import Iterable

from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import AE, build_context, evt
from pynetdicom.association import Association

from appliance.config import Destination
from appliance.tcp import PROMPTLY
from appliance.tls import tls_context

CONNECT_TIMEOUT_S = 10
OFFERED_SYNTAXES = [ExplicitVRLittleEndian, ImplicitVRLittleEndian]


class Unreachable(Exception):
    """The destination cannot be talked to at present. The message goes after its AE title."""


class Caller:
    def __init__(self, calling_ae_title: str, destination: Destination) -> None:
        self._entity, self._destination = AE(calling_ae_title), destination
        self._entity.connection_timeout = CONNECT_TIMEOUT_S
        self._tls = (tls_context(destination.tls, server=False), destination.host) if destination.tls else None

    def associate(self, sop_classes: Iterable[str], *handlers: evt.EventHandlerType) -> Association:
        destination = self._destination
        try:
            association = self._entity.associate(
                destination.host,
                destination.port,
                [build_context(each, list(OFFERED_SYNTAXES)) for each in sop_classes],
                destination.ae_title,
                tls_args=self._tls,
                evt_handlers=[*PROMPTLY, *handlers],
            )
        except (OSError, UnicodeError) as error:
            raise Unreachable(f"has a host that cannot be looked up: {destination.host}") from error
        if association.is_rejected:
            raise Unreachable("rejected the association")
        if association.rejected_contexts and not association.is_established:
            raise Unreachable("takes none of the objects")
        if not association.is_established:
            raise Unreachable("does not answer, or the TLS handshake failed" if self._tls else "does not answer")
        return association


def accepted_by(association: Association) -> set[str]:
    return {str(context.abstract_syntax) for context in association.accepted_contexts}
