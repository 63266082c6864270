"""Whom we talk to and as whom: the endpoint that a device's keys allow, and the user's password."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from asyncua import Client, ua
from asyncua.crypto import security_policies as policies
from cryptography import x509

from fluesense.config import encoding_of
from fluesense.drivers.failures import LinkError
from fluesense.drivers.opcua.certificates import (
    fingerprints,
    load_certificate,
    load_identity,
    parse_certificate,
)
from fluesense.drivers.opcua.keys import OpcUaDevice
from fluesense.errors import InputError
from fluesense.files import read_limited, stamp
from fluesense.messages import Message, Template, _
from fluesense.uptime import uptime_s

MAX_PASSWORD_BYTES = 4096
FIRST_PAUSE_S, LONGEST_PAUSE_S = 5.0, 900.0
_MODES = {
    "encrypt": ua.MessageSecurityMode.SignAndEncrypt,
    "sign": ua.MessageSecurityMode.Sign,
    "none": ua.MessageSecurityMode.None_,
}
# In the order of preference. Those that rest on SHA-1 are withdrawn, and not among them.
POLICIES = {
    policy.URI: policy
    for policy in (
        policies.SecurityPolicyBasic256Sha256,
        policies.SecurityPolicyAes256Sha256RsaPss,
        policies.SecurityPolicyAes128Sha256RsaOaep,
    )
}
_NO_POLICY = policies.SecurityPolicyNone.URI

NOT_OFFERED = Template('the server has no endpoint for security = "{security}"; it offers {offers}')
NOT_PINNED = Template("its certificate is not pinned; run `fluesense trust` on the site file")
OTHER_CERTIFICATE = Template(
    "the server's certificate ({thumbprint}) is not the pinned one; if it was renewed, run `fluesense trust`"
)
BAD_CERTIFICATES = Template("the certificates cannot be used ({detail})")
NO_PASSWORD = Template("its password_file cannot be read as text")
OPEN_PASSWORD = Template(
    "the server wants the password unencrypted, so it is not sent; use the default `security`"
)


def choose(endpoints: Sequence[ua.EndpointDescription], security: str) -> ua.EndpointDescription:
    for uri in [_NO_POLICY] if security == "none" else POLICIES:
        for endpoint in endpoints:
            if (endpoint.SecurityMode, endpoint.SecurityPolicyUri) == (_MODES[security], uri):
                return endpoint
    words = {mode: word for word, mode in _MODES.items()}
    offers = {
        f"{words.get(e.SecurityMode)} ({str(e.SecurityPolicyUri).rpartition('#')[2]})" for e in endpoints
    }
    raise LinkError(NOT_OFFERED(security=security, offers=", ".join(sorted(offers)) or "-"))


def certificate_of(endpoint: ua.EndpointDescription) -> x509.Certificate:
    try:
        return parse_certificate(endpoint.ServerCertificate or b"")
    except ValueError as error:
        raise LinkError(BAD_CERTIFICATES(detail=str(error))) from error


def secure(
    client: Client, policy_uri: str, security: str, pin: Path, listed: ua.EndpointDescription | None = None
) -> None:
    """The list of endpoints is unsigned, and only explains a failure. The channel is to the pinned key."""
    if not pin.exists():
        raise LinkError(NOT_PINNED())
    try:
        pinned, own = load_certificate(pin), load_identity(pin.parent)
        client.application_uri = own.uri
    except (ValueError, TypeError, IndexError, x509.ExtensionNotFound) as error:
        raise LinkError(BAD_CERTIFICATES(detail=str(error))) from error
    if listed and (offered := certificate_of(listed)) != pinned:
        raise LinkError(OTHER_CERTIFICATE(thumbprint=fingerprints(offered)["SHA-1"]))
    policy: Any = POLICIES[policy_uri]
    client.security_policy = policy(pinned, own.certificate, own.key, _MODES[security])
    client.uaclient.set_security(client.security_policy)


class LoginPause:
    """A server may lock an account whose password keeps failing. Saving the file ends the pause."""

    def __init__(self, device: OpcUaDevice, folder: Path) -> None:
        self._path = device.password_file and folder / device.password_file
        self._refusal: tuple[object, Message] | None = None  # the file's stamp, and what the server said
        self._pause_s = self._until = 0.0

    def check(self) -> None:
        if (
            self._path
            and self._refusal
            and uptime_s() < self._until
            and stamp(self._path) == self._refusal[0]
        ):
            raise LinkError(self._refusal[1])

    def begin(self, cause: Message) -> None:
        self._pause_s = min(max(4 * self._pause_s, FIRST_PAUSE_S), LONGEST_PAUSE_S)
        self._refusal, self._until = (self._path and stamp(self._path), cause), uptime_s() + self._pause_s

    def end(self) -> None:
        self._refusal, self._pause_s = None, 0.0


async def log_in(client: Client, device: OpcUaDevice, folder: Path) -> None:
    """Activates the client's session."""
    password = None
    if device.password_file:
        protection = client.server_policy(ua.UserTokenType.UserName).SecurityPolicyUri
        if device.security != "encrypt" and protection == _NO_POLICY:
            raise LinkError(OPEN_PASSWORD())
        password = _password(folder / device.password_file)
    await client.activate_session(device.user, password)


def _password(path: Path) -> str:
    """Its first line. No message names the file, in case the password itself was typed for its name."""
    try:
        content = read_limited(path, MAX_PASSWORD_BYTES, _("password file"))
        return content.decode(encoding_of(content) or "utf-8").splitlines()[0]
    except (InputError, UnicodeError, IndexError):
        raise LinkError(NO_PASSWORD()) from None
