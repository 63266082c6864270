"""The keys of a section that listens: where, and who may connect."""

from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, PlainValidator, model_validator

from fluesense.config import Section
from fluesense.drivers.words import OneOrMore, is_loopback, plain_host
from fluesense.messages import _


def _network(text: Any) -> IPv4Network | IPv6Network:
    host, slash, prefix = str(text).strip().partition("/")
    try:
        return ip_network(plain_host(host) + slash + prefix, strict=False)
    except ValueError:
        raise ValueError(
            _('write an IP address or a network, such as "192.0.2.10" or "192.0.2.0/24"')
        ) from None


class Exposure(Section):
    host: Annotated[str, Field(min_length=1), AfterValidator(plain_host)] = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)]
    allow: Annotated[list[Annotated[IPv4Network | IPv6Network, PlainValidator(_network)]], OneOrMore] = []

    @model_validator(mode="after")
    def _check_exposure(self) -> Self:
        if not is_loopback(self.host) and not self.allow:
            raise ValueError(
                _(
                    'host = "{host}" is open to the network; list who may connect, such as allow = '
                    '["192.0.2.10"]',
                    host=self.host,
                )
            )
        return self
