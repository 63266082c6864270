"""The drivers beside their libraries: a poll of OPC UA nodes, and Modbus's client and server."""

import argparse
import asyncio
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from statistics import median

from asyncua import Client
from asyncua.crypto.security_policies import SecurityPolicyBasic256Sha256
from asyncua.crypto.uacrypto import CertProperties
from pymodbus.client import ModbusTcpClient
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from benchmarks.harness import Comparison, options, show
from fluesense.drivers.modbus.client import connect
from fluesense.drivers.modbus.served import ServerKeys
from fluesense.drivers.opcua import certificates
from fluesense.drivers.opcua.bank import NodeBank
from fluesense.drivers.opcua.trust import trust
from fluesense.site.schema import load_site

NODES = 500


def serve(kind: str) -> None:
    """Prints its port, and ends when its input closes."""
    with ExitStack() as stack:
        if kind == "opcua":
            bank = stack.enter_context(NodeBank())
            bank.add({f"t{n}": float(n) for n in range(NODES)})
            print(bank.port, flush=True)
        elif kind == "ours":
            print(stack.enter_context(ServerKeys(port=0).listen({0: lambda: bytes(32)})).port, flush=True)
        else:
            return asyncio.run(serve_pymodbus())
        sys.stdin.read()
    return None


async def serve_pymodbus() -> None:
    registers = SimData(0, count=16, values=0, datatype=DataType.REGISTERS, readonly=True)
    server = ModbusTcpServer(SimDevice(1, [registers]), address=("127.0.0.1", 0))
    await server.serve_forever(background=True)
    print(server.transport.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


@contextmanager
def server_process(kind: str) -> Iterator[int]:
    command = [sys.executable, "-c", f"from benchmarks.speed.drivers import serve; serve({kind!r})"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2]
    ) as process:
        yield int(process.stdout.readline())


def in_turns(works: list[Callable[[], object]], rounds: int) -> list[tuple[float, float]]:
    """The median wall time and processor time of each. Taking turns, they are disturbed alike."""
    times: list[list[tuple[float, float]]] = [[] for _ in works]
    for _ in range(rounds + 1):
        for work, taken in zip(works, times, strict=True):
            wall_s, busy_s = time.perf_counter(), time.process_time()
            work()
            taken.append((time.perf_counter() - wall_s, time.process_time() - busy_s))
    return [(median(wall for wall, _ in each[1:]), median(busy for _, busy in each[1:])) for each in times]


def opcua_poll(folder: Path, port: int, security: str, rounds: int) -> Comparison:
    endpoint, nodes = f"opc.tcp://127.0.0.1:{port}", [f"ns=2;s=t{n}" for n in range(NODES)]
    lines = [
        "[devices.dcs]",
        f'opcua = "{endpoint}"',
        f'security = "{security}"',
        'timeout = "20s"',
        "[tags]",
    ]
    lines += [f't{n} = {{ device = "dcs", node = "{node}" }}' for n, node in enumerate(nodes)]
    (folder / "site.toml").write_text("\n".join(lines))
    site, peer, places = (
        load_site(folder / "site.toml"),
        Client(endpoint, 20, watchdog_intervall=60),
        frozenset(range(NODES)),
    )
    with closing(asyncio.new_event_loop()) as loop, closing(site.open()[0]["dcs"]) as channel:
        if security != "none":
            list(trust("dcs", site.devices["dcs"], folder, None, lambda _: True))
            own = folder / "certificates"
            peer.application_uri = certificates.load_identity(own).uri
            files = own / certificates.OWN_CERTIFICATE, CertProperties(own / certificates.OWN_KEY, "pem")
            loop.run_until_complete(peer.set_security(SecurityPolicyBasic256Sha256, *files))
        loop.run_until_complete(peer.connect())
        variables = [peer.get_node(node) for node in nodes]

        def poll() -> None:
            channel.forget()
            channel.read(places, lambda: 20)

        ours, bare = in_turns(
            [poll, lambda: loop.run_until_complete(peer.read_attributes(variables))], rounds
        )
        loop.run_until_complete(peer.disconnect())
        assert channel.readings.tolist() == list(range(NODES))
    what, note = (
        f'A poll of {NODES} OPC UA nodes, security = "{security}"',
        f"{ours[1] / bare[1]:.2f}× its processor time",
    )
    return Comparison(what, ours[0], bare[0], "a bare asyncua read", 1 / 1.3, 1 / 1.1, note=note)


def modbus_rows(rounds: int) -> Iterator[Comparison]:
    with (
        server_process("ours") as our_port,
        server_process("pymodbus") as their_port,
        connect(f"127.0.0.1:{our_port}", 20) as to_ours,
        connect(f"127.0.0.1:{their_port}", 20) as to_theirs,
        ModbusTcpClient("127.0.0.1", port=our_port) as peer,
    ):
        works: list[Callable[[], object]] = [
            lambda: to_ours.read(1, "holding", 0, 16),
            lambda: to_theirs.read(1, "holding", 0, 16),
            lambda: peer.read_holding_registers(0, count=16).registers,
        ]
        ours, their_server, their_client = in_turns(works, rounds)
    yield Comparison("A block read from our Modbus server", ours[0], their_server[0], "from pymodbus's")
    yield Comparison("A block read by our Modbus client", ours[0], their_client[0], "by pymodbus's")


def comparisons(options: argparse.Namespace) -> Iterator[Comparison]:
    rounds = 30 if options.quick else 300
    with tempfile.TemporaryDirectory() as folder, server_process("opcua") as port:
        for security in ("encrypt", "none"):
            yield opcua_poll(Path(folder), port, security, rounds)
    yield from modbus_rows(20 * rounds)


if __name__ == "__main__":
    show(comparisons(options(__doc__).parse_args()))
