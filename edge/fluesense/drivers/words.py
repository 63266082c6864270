"""Values of a site file as people type them: in any letter case, and with either kind of slash."""

import re
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import BeforeValidator, Field

from fluesense.config import Seconds
from fluesense.drivers.block import Order
from fluesense.errors import nearest
from fluesense.messages import Template, _

_SIZE_UNITS = {"kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20, "gib": 2**30}

HOST_AND_PORT = Template('write "host:port", such as "192.0.2.10:502"')
FOUR_NUMBERS = Template("write an IP address as four numbers from 0 to 255")
NO_HOST = Template("this is not a host name or an IP address")


def one_of(choices: tuple[str, ...], **aliases: str) -> BeforeValidator:
    known = {choice.casefold(): choice for choice in choices} | aliases

    def choose(word: Any) -> str:
        if (choice := known.get(re.sub(r"[\s_-]", "", str(word).casefold()))) is None:
            raise ValueError(nearest(str(word), choices))
        return choice

    return BeforeValidator(choose)


def _path(text: Any) -> Path:
    if not isinstance(text, str) or not text.strip():
        raise ValueError(_("write a path in quotes"))
    if re.search(r"[\x00-\x1f]", text):
        raise ValueError(_("a backslash in double quotes is an escape; write the path with / instead"))
    return Path(text.replace("\\", "/"))


def _size_bytes(text: Any) -> int:
    match = re.fullmatch(r"\s*(\d{1,9}(?:\.\d+)?)\s*([kmg]i?b)\s*", str(text).casefold())
    if not match:
        raise ValueError(_('write a number and a unit (kB, MB or GB) in quotes, such as "500MB"'))
    return round(float(match[1]) * _SIZE_UNITS[match[2]])


def host_and_port(text: Any, default_port: int) -> tuple[str, int]:
    match = re.fullmatch(r"(?:\[([\da-f:.]+)]|([\w.-]+))(?:[:：](\d{1,5}))?", str(text).strip().lower())
    if not isinstance(text, str) or not match or not 0 < (port := int(match[3] or default_port)) < 65536:
        raise ValueError(HOST_AND_PORT())
    return plain_host(match[1] or match[2]), port


def plain_host(host: str) -> str:
    # With a letter among its numbers, as in 192.168.1.1O, it is still meant for an address.
    if re.fullmatch(r"[\d.]+", host) or (
        host.count(".") > 1 and sum(map(str.isalpha, host)) <= 2 < sum(map(str.isdecimal, host))
    ):
        # Panels show 192.168.001.010, which the resolver would read as octal: another device.
        try:
            return str(ip_address(".".join(part.lstrip("0") or "0" for part in host.split("."))))
        except ValueError:
            raise ValueError(FOUR_NUMBERS()) from None
    try:
        host.encode("idna")
    except UnicodeError:
        raise ValueError(NO_HOST()) from None
    return "127.0.0.1" if host.casefold() == "localhost" else host


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return False


def _no_truth(value: Any) -> Any:
    if isinstance(value, bool):  # which would pass for 0 or 1
        raise ValueError(_("write a number, or remove the key"))
    return value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


FilePath = Annotated[Path, BeforeValidator(_path)]
SizeBytes = Annotated[int, BeforeValidator(_size_bytes)]
Whole = Annotated[int, BeforeValidator(_no_truth)]
AnyOrder = Annotated[Order, one_of(get_args(Order))]
Timeout = Annotated[Seconds, Field(ge=0.001, le=60)]
OneOrMore = BeforeValidator(_listed)
