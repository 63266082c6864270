"""Our own certificate, and the servers' that we have pinned."""

import os
import socket
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from fluesense.files import read_limited, replacing
from fluesense.messages import _

OWN_CERTIFICATE, OWN_KEY = "fluesense.der", "fluesense.key"
MAX_FILE_BYTES = 100_000
KEY_BITS = 2048  # the most that every policy and the small PLCs take
# An expiry would stop the dosing one night, and a PLC's clock may never have been set.
VALID_FROM, VALID_FOR = datetime(2000, 1, 1, tzinfo=UTC), timedelta(days=20 * 365)


class Identity(NamedTuple):
    certificate: x509.Certificate
    key: PrivateKeyTypes

    @property
    def uri(self) -> str:
        """The application's, which a server compares with the one in the session's request."""
        names = self.certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        return names.get_values_for_type(x509.UniformResourceIdentifier)[0]


def new_identity(name: str = "Fluesense") -> Identity:
    """A self-signed application instance certificate. OPC 10000-6, section 6.2.2."""
    key, host = rsa.generate_private_key(65537, KEY_BITS), socket.gethostname().encode("idna").decode()
    subject = x509.Name(
        [
            x509.NameAttribute(NameOID.COMMON_NAME, f"{name}@{host}"[:64]),
            x509.NameAttribute(NameOID.ORGANIZATION_NAME, "Fluesense"),
        ]
    )
    names = [x509.UniformResourceIdentifier(f"urn:fluesense:{uuid4()}"), x509.DNSName(host)]
    usage = dict.fromkeys(("key_agreement", "crl_sign", "encipher_only", "decipher_only"), False)
    extensions: Sequence[x509.ExtensionType] = [
        x509.SubjectAlternativeName(names),
        x509.BasicConstraints(ca=False, path_length=None),
        x509.KeyUsage(True, True, True, True, key_cert_sign=True, **usage),
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH]),
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(key.public_key()),
    ]
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
    builder = builder.not_valid_before(VALID_FROM).not_valid_after(datetime.now(UTC) + VALID_FOR)
    for extension in extensions:
        builder = builder.add_extension(extension, critical=False)
    return Identity(builder.sign(key, hashes.SHA256()), key)


def save_identity(identity: Identity, folder: Path) -> None:
    """Only its owner may read the key. The certificate comes last, so that it never lacks its key."""
    pem = identity.key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    folder.mkdir(parents=True, exist_ok=True)
    before = os.umask(0o077)
    try:
        with replacing(folder / OWN_KEY) as stream:
            stream.write(pem)
    finally:
        os.umask(before)
    save_certificate(identity.certificate, folder / OWN_CERTIFICATE)


def load_identity(folder: Path) -> Identity:
    key = _parse_key(read_limited(folder / OWN_KEY, MAX_FILE_BYTES, _("private key")))
    return Identity(load_certificate(folder / OWN_CERTIFICATE), key)


@lru_cache(8)  # checking a key takes longer than all the rest of a connection
def _parse_key(pem: bytes) -> PrivateKeyTypes:
    return serialization.load_pem_private_key(pem, None)


def save_certificate(certificate: x509.Certificate, path: Path) -> None:
    with replacing(path) as stream:
        stream.write(der(certificate))


def der(certificate: x509.Certificate) -> bytes:
    return certificate.public_bytes(serialization.Encoding.DER)


def load_certificate(path: Path) -> x509.Certificate:
    return parse_certificate(read_limited(path, MAX_FILE_BYTES, _("certificate")))


def parse_certificate(content: bytes) -> x509.Certificate:
    """PEM or DER. Of a chain, the first."""
    if b"-----BEGIN" in content:
        return x509.load_pem_x509_certificate(content)
    return x509.load_der_x509_certificate(content[: 4 + int.from_bytes(content[2:4])])


def fingerprints(certificate: x509.Certificate) -> dict[str, str]:
    """Most engineering tools show the first, as the thumbprint."""
    digests = {"SHA-1": hashes.SHA1(), "SHA-256": hashes.SHA256()}
    return {name: certificate.fingerprint(digest).hex().upper() for name, digest in digests.items()}
