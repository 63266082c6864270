"""A rig's device as a bare channel, with no gateway around it."""

from contextlib import closing, contextmanager

from fluesense._scan import Block, Grade, Output
from fluesense.drivers.channel import Parcel
from fluesense.site.schema import load_site
from tests.gateway.sites import write_site


@contextmanager
def channel_to(rig, folder, tags=None, write=None, **keys):
    sensors = {"s": {"model": "s.onnx", "write": write}} if write else {}
    site = write_site(
        folder / "site.toml", devices={"plc": rig.keys(**keys)}, tags=tags or rig.tags, sensors=sensors
    )
    with closing(load_site(site).open()[0]["plc"]) as channel:
        yield channel


def poll(channel):
    channel.forget()
    channel.read(frozenset(range(len(channel.readings))), lambda: 20)
    return [channel.refusals.get(place, reading) for place, reading in enumerate(channel.readings.tolist())]


def send(channel, registers):
    return dict(channel.write([Parcel("s", registers)], lambda: 20))["s"]


def block_of(value, grade=Grade.GOOD, heartbeat=40_000):
    block = Block(10, 50_000)
    block.heartbeat = heartbeat - 1
    block.encode(Output(value, value - 1, value + 1, grade, advice=7.5, flow=6), 50_000)
    return block.registers()
