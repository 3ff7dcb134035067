"""DICOM TLS, with a certificate at both ends."""

import ssl

from appliance.config import SetupError, Tls


def tls_context(settings: Tls, server: bool) -> ssl.SSLContext:
    """TLS 1.2 or later. Only the configured authorities are trusted, and a client checks the server's name."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
    context.verify_mode = ssl.CERT_REQUIRED
    try:
        context.load_verify_locations(settings.authorities)
    except OSError as error:
        raise SetupError(f"tls.authorities: cannot use {settings.authorities}: {error}. Name a PEM file.") from error
    try:
        # Given no password, OpenSSL would wait for one at the terminal.
        context.load_cert_chain(settings.certificate, settings.key, password="")
    except OSError as error:
        raise SetupError(
            f"tls: cannot use {settings.certificate} with {settings.key}: {error}. They must be a matching pair of "
            "PEM files with no password, which the node's user can read."
        ) from error
    return context
