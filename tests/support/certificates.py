"""A certificate authority for tests."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa


class Authority:
    def __init__(self, folder, name="authority"):
        self._folder, self._name, self._key = folder, x509.Name.from_rfc4514_string(f"CN={name}"), None
        self.certificate, _ = self.issue(name)

    def issue(self, name, days=365):
        """The paths of a certificate for 127.0.0.1, and of its key. The first is the authority's own."""
        key, now = rsa.generate_private_key(65537, 2048), datetime.now(UTC)
        subject, own = x509.Name.from_rfc4514_string(f"CN={name}"), self._key is None
        self._key = self._key or key
        builder = x509.CertificateBuilder(
            self._name,
            subject,
            key.public_key(),
            x509.random_serial_number(),
            now - timedelta(9),
            now + timedelta(days),
        )
        builder = builder.add_extension(x509.BasicConstraints(ca=own, path_length=None), critical=True)
        builder = builder.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
        paths, pem = (self._folder / f"{name}.crt", self._folder / f"{name}.key"), serialization.Encoding.PEM
        paths[0].write_bytes(builder.sign(self._key, hashes.SHA256()).public_bytes(pem))
        paths[1].write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
        return paths

    def setting(self, name, days=365):
        certificate, key = self.issue(name, days)
        return f'tls = {{ certificate = "{certificate}", key = "{key}", authorities = "{self.certificate}" }}\n'
