"""A session with one server, for one thread: it connects when asked for something, and fails in one way.

asyncua's event loop runs only during a call, in the caller's thread. There is no subscription to go
silent, and no task that reconnects behind our back.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from math import inf
from pathlib import Path
from typing import Any, Self, TypeVar

from asyncua import Client, ua

from fluesense.drivers.failures import CONNECTION_CLOSED, LinkError, cause_of, discard_unsent
from fluesense.drivers.opcua import security
from fluesense.drivers.opcua.keys import Node, OpcUaDevice
from fluesense.drivers.opcua.namespaces import Namespaces
from fluesense.messages import Message, Template, _
from fluesense.uptime import uptime_s

# It would repeat every failure in the log, without limit, and at debug level a password too.
logging.getLogger("asyncua").setLevel(logging.CRITICAL + 1)

# A PLC has room for few sessions, and keeps one whose client was killed until it times out.
SESSION_S, LONGEST_SESSION_S = 30.0, 3600.0
MAX_NODES = 1000  # in one request, so that the timeout has the same meaning on any site
LIFETIME_SHARE = 0.75  # of a security token or an idle session. OPC 10000-4, section 5.6.2.
_OF_SESSION = (
    "BadSession",
    "BadSecur",
    "BadCertificate",
    "BadIdentity",
    "BadServer",
    "BadShutdown",
    "BadTcp",
)
_OF_TRUST = ("BadSecurity", "BadCertificate")
_OF_PASSWORD = ("BadUserAccessDenied", "BadIdentityToken")
# What a server says of a whole request that is too long for it. Some then close the connection.
TOO_MANY = (
    "BadTooManyOperations",
    "BadRequestTooLarge",
    "BadResponseTooLarge",
    "BadEncodingLimitsExceeded",
    "BadTcpMessageTooLarge",
)
_HEADERS_BYTES = 512  # a request's header, with a chunk's header, padding and signature

FAULT = Template("the server answered {status}")
UNTRUSTED = Template("the server refused the secure connection ({status}); does it trust fluesense.der?")
NOT_ADMITTED = Template("the server refused the login ({status}); check `user` and `password_file`")
GARBLED = Template("what came is no valid OPC UA reply")
ONLY_SECURE = Template(
    "the server refused the unsecured request for its endpoints ({status}); if it takes only secure "
    "connections, export its certificate and give that to `fluesense trust --certificate`"
)

T = TypeVar("T")


class ServiceFault(LinkError):
    """The server turned down one request as a whole. The session goes on."""

    def __init__(self, status: str) -> None:
        super().__init__(FAULT(status=status))
        self.status = status


class TooLong(LinkError):
    """A request was too long, and the connection has ended over it."""


def _status(error: Exception) -> str | None:
    return ua.StatusCode(error.code).name if isinstance(error, ua.UaStatusCodeError) else None


class Session:
    def __init__(self, name: str, device: OpcUaDevice, folder: Path) -> None:
        self.epoch = 0  # changes whenever what was learnt of the server may no longer hold
        self.namespaces = Namespaces()
        self.request_bytes = inf  # the room in one request, as the server has stated it
        self.most_nodes = MAX_NODES  # in one request; it outlasts the connection that too many have cost
        self._device, self._folder, self._pin = device, folder, device.pin_path(name, folder)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._login_pause = security.LoginPause(device, folder)
        self._lifetime_s = SESSION_S
        self._client = self._new_client()
        self._connected = self._has_served = False
        self._active_at = self._expires = self._renew_at = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *__: object) -> None:
        self.close()

    def endpoint(self) -> ua.EndpointDescription:
        """The one that the device's keys would use. It needs no trust on either side."""
        return self._run(self._discover(), self._device.timeout)

    def connect(self) -> None:
        """Does nothing while the connection is sound."""
        self._run(self._connect(), self._device.timeout)

    def ask(self, service: Callable[[Client], Awaitable[T]], timeout_s: float) -> T:
        """Only after `connect`."""

        async def asking() -> T:
            if not self._connected or not (protocol := self._client.uaclient.protocol):
                raise LinkError(CONNECTION_CLOSED())
            protocol.timeout = timeout_s
            reply = await service(self._client)
            self._has_served = True
            self._note_activity()
            return reply

        return self._run(asking(), timeout_s)

    def node_id(self, node: Node) -> ua.NodeId | Message:
        return self.namespaces.node_id(node)

    def note_namespaces(self, uris: list[str]) -> bool:
        """Whether they have changed, as when a server that is starting adds one."""
        if changed := uris != self.namespaces.uris:
            self.namespaces.take(uris)
            self.epoch += 1
        return changed

    def close(self, abandon: bool = False) -> None:
        if not self._loop:
            return
        if self._connected and not abandon:
            self._loop.run_until_complete(self._log_out())
        self.drop()
        self._loop.close()
        self._loop = None

    def drop(self) -> None:
        """Cuts the connection. The next one takes the session over, if the server still has it."""
        self._cut()
        if self._loop:
            self._loop.run_until_complete(asyncio.sleep(0))

    def _run(self, work: Coroutine[Any, Any, T], timeout_s: float) -> T:
        if not self._loop:
            self._loop = asyncio.SelectorEventLoop()
            self._loop.set_exception_handler(lambda *__: None)  # each failure reaches the caller anyway
        try:
            return self._loop.run_until_complete(work)
        except ua.UaStatusCodeError as error:
            fault = ServiceFault(ua.StatusCode(error.code).name)
            if self._connected and self._is_open() and not fault.status.startswith(_OF_SESSION):
                raise fault from None
            if fault.status in TOO_MANY:
                self.drop()
                raise TooLong(fault.cause) from None
            cause = fault.cause
        except LinkError as error:
            cause = error.cause
        except OSError as error:
            cause = cause_of(error, timeout_s)
        except Exception:  # asyncua's decoder lets anything escape
            cause = GARBLED()
        self.drop()
        raise LinkError(cause)

    def _new_client(self) -> Client:
        client = Client(self._device.endpoint, self._device.timeout)
        client.name = client.description = "Fluesense"
        client.application_uri = client.product_uri = "urn:fluesense"
        client.session_timeout = round(self._lifetime_s * 1000)
        client.uaclient.pre_request_hook = None
        return client

    def _is_open(self) -> bool:
        protocol = self._client.uaclient.protocol
        return bool(protocol and protocol.transport and not protocol.transport.is_closing())

    def _cut(self) -> None:
        self._connected = False
        if (protocol := self._client.uaclient.protocol) and (transport := protocol.transport):
            protocol.on_connection_lost = None  # it comes later, and would be taken for the next one's
            discard_unsent(transport.get_extra_info("socket"))
            transport.abort()
        self._client.disconnect_socket()

    def _note_activity(self) -> None:
        self._active_at = uptime_s()
        self._expires = self._active_at + LIFETIME_SHARE * self._client.session_timeout / 1000

    async def _discover(self) -> ua.EndpointDescription:
        try:
            endpoints = await self._new_client().connect_and_get_server_endpoints()
        except (ua.UaError, ConnectionError) as error:
            if self._device.security == "none" or isinstance(error, ConnectionRefusedError):
                raise
            endpoints = await self._discover_securely(error)
        return security.choose(endpoints, self._device.security)

    async def _discover_securely(self, refusal: Exception) -> list[ua.EndpointDescription]:
        """Some servers take no unsecured channel at all. The pinned certificate opens a secure one."""
        statuses = [_status(refusal)]
        for policy in security.POLICIES if self._pin.exists() else ():
            security.secure(client := self._new_client(), policy, self._device.security, self._pin)
            try:
                return await client.connect_and_get_server_endpoints()
            except (ua.UaError, ConnectionError, TimeoutError) as error:
                statuses.append(_status(error))
        if statuses[0] and not self._pin.exists():
            raise LinkError(ONLY_SECURE(status=statuses[0]))
        if of_trust := [status for status in statuses if status and status.startswith(_OF_TRUST)]:
            telling = min(of_trust, key="BadSecurityPolicyRejected".__eq__)
            raise LinkError(UNTRUSTED(status=telling) + _(" Is the pinned certificate still its own?"))
        raise refusal

    async def _connect(self) -> None:
        for __ in range(2):  # in which the loop learns that the server has closed an idle connection
            await asyncio.sleep(0)
        if self._connected and self._is_open() and uptime_s() > self._expires:
            # The scans lie further apart than the session lasts.
            self._lifetime_s = min(max(2 * (uptime_s() - self._active_at), SESSION_S), LONGEST_SESSION_S)
            await self._log_out()
        if not (self._connected and self._is_open()):
            await self._reconnect()
        elif uptime_s() > self._renew_at:
            await self._open_channel(renew=True)

    async def _reconnect(self) -> None:
        self._cut()
        self._login_pause.check()
        endpoint = await self._discover()
        resumed = uptime_s() < self._expires and await self._resume(endpoint)
        if resumed and not self._has_served:  # the session itself may be what is wrong
            await self._log_out()
        if not (resumed and self._has_served):
            self._expires, self._client = 0.0, self._new_client()
            await self._create(endpoint)
        self._has_served = False
        self._note_activity()
        self.namespaces.take(await self._client.get_namespace_array())
        self._connected = True
        self.epoch += 1

    async def _log_out(self) -> None:
        await self._client.disconnect()  # which raises nothing
        self._connected, self._expires = False, 0.0

    async def _open_channel(self, renew: bool) -> None:
        await self._client.open_secure_channel(renew)
        self._renew_at = uptime_s() + LIFETIME_SHARE * self._client.secure_channel_timeout / 1000

    async def _dial(self, endpoint: ua.EndpointDescription) -> None:
        if self._device.security != "none":
            security.secure(
                self._client, endpoint.SecurityPolicyUri, self._device.security, self._pin, endpoint
            )
        await self._client.connect_socket()
        limits = await self._client.uaclient.send_hello(self._device.endpoint)
        in_chunks = limits.MaxChunkCount * (limits.ReceiveBufferSize - _HEADERS_BYTES)
        self.request_bytes = min(in_chunks or inf, (limits.MaxMessageSize or inf) - _HEADERS_BYTES)

    async def _resume(self, endpoint: ua.EndpointDescription) -> bool:
        """So that a link that comes and goes does not use up the sessions. OPC 10000-4, section 6.7."""
        await self._dial(endpoint)
        try:
            await self._open_channel(renew=False)
            await security.log_in(self._client, self._device, self._folder)
        except Exception:  # in whatever way it says no, a new session is the next thing to try
            self._cut()
            return False
        return True

    async def _create(self, endpoint: ua.EndpointDescription) -> None:
        await self._dial(endpoint)
        with self._asking_for_trust():
            await self._open_channel(renew=False)
            await self._client.create_session()
        try:
            await security.log_in(self._client, self._device, self._folder)
        except (ua.UaStatusCodeError, LinkError) as error:
            with suppress(ua.UaError, OSError):
                await self._client.close_session()
            if isinstance(error, LinkError):
                raise
            cause = NOT_ADMITTED(status=(status := ua.StatusCode(error.code).name))
            if status.startswith(_OF_PASSWORD):
                self._login_pause.begin(cause)
            raise LinkError(cause) from None
        self._login_pause.end()

    @contextmanager
    def _asking_for_trust(self) -> Iterator[None]:
        """Servers tell an unknown client little: some only hang up, or give an answer that is unreadable."""
        try:
            yield
        except Exception as error:
            status = _status(error)
            other_cause = status and not status.startswith(_OF_TRUST)
            if self._device.security == "none" or other_cause or isinstance(error, TimeoutError):
                raise
            raise LinkError(UNTRUSTED(status=status or CONNECTION_CLOSED())) from None
