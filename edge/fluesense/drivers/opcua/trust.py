"""Makes our certificate and pins a server's."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from fluesense.console import printable
from fluesense.drivers.failures import LinkError
from fluesense.drivers.opcua import certificates
from fluesense.drivers.opcua.keys import OpcUaDevice
from fluesense.drivers.opcua.security import certificate_of
from fluesense.drivers.opcua.session import Session
from fluesense.errors import InputError
from fluesense.messages import _


def trust(
    name: str,
    device: OpcUaDevice,
    folder: Path,
    fingerprint: str | None,
    agrees: Callable[[bool], bool],
    exported: Path | None = None,
) -> Iterator[str]:
    """Gives lines to show. Without a fingerprint it asks `agrees`, telling if a pin would be replaced.

    `exported` is a file with the certificate of a server that will not show it.
    """
    pin = device.pin_path(name, folder)
    own = pin.with_name(certificates.OWN_CERTIFICATE)
    if not own.exists():
        certificates.save_identity(certificates.new_identity(), pin.parent)
    with Session(name, device, folder) as session:
        try:
            thumbprint = certificates.fingerprints(certificates.load_certificate(own))["SHA-1"]
            yield _("Ours is {own}, with the SHA-1 {thumbprint}.", own=own, thumbprint=thumbprint)
            offered = (
                certificates.load_certificate(exported) if exported else certificate_of(session.endpoint())
            )
        except (LinkError, ValueError) as error:
            raise InputError(
                _("devices.{name} at {endpoint}: {error}", name=name, endpoint=device.endpoint, error=error)
            ) from None
        subject = printable(offered.subject.rfc4514_string())
        prints = certificates.fingerprints(offered)
        yield _(
            "{endpoint} shows the certificate of {subject}",
            endpoint=exported or device.endpoint,
            subject=subject,
        )
        yield from (f"  {digest:8} {text}" for digest, text in prints.items())
        if fingerprint is not None and re.sub(r"[\s:：-]", "", fingerprint).upper() not in prints.values():
            raise InputError(
                _("--fingerprint is neither of these, so nothing was pinned; is it the right server?")
            )
        if not pin.exists() or pin.read_bytes() != certificates.der(offered):
            if fingerprint is None and not agrees(pin.exists()):
                raise InputError(
                    _("nothing was pinned; compare the fingerprint, and give it with --fingerprint")
                )
            certificates.save_certificate(offered, pin)
        yield _("It is pinned in {pin}.", pin=pin)
        try:
            session.connect()
            yield _("The server accepts us.")
        except LinkError as error:
            yield _(
                "No session yet: {error}\nHave the server trust {own}, then run `fluesense check --live`.",
                error=error,
                own=own,
            )
