"""One sensor of a site: its model, and the block that it publishes."""

import logging

from fluesense._scan import ORDERS, Bit, Block, Output, Timer
from fluesense.drivers.block import Order
from fluesense.drivers.channel import Parcel
from fluesense.gateway.second_block import SecondBlocks
from fluesense.messages import Message, _
from fluesense.model.sensor import Sensor
from fluesense.site.fit import block_count
from fluesense.site.schema import Site
from fluesense.site.sides import Sides
from fluesense.uptime import uptime_s

log = logging.getLogger(__name__)

OVERRUN, SHADOW, STOPPED = int(Bit.OVERRUN), int(Bit.SHADOW), int(Bit.STOPPED)
_FAILED = Output(bits=Bit.INPUT_INVALID)


class Publisher:
    def __init__(self, site: Site, name: str, sensor: Sensor) -> None:
        self.name = name
        self.entry = site.sensors[name]
        self.shadow = self.entry.shadow
        self.served_order = site.served_order(name)
        self.written_order = site.written_order(name)
        self.block = Block(self.entry.int_scale, sensor.model_id)
        self.blocks = [self.block]  # one for each reagent; they differ only in their advice
        self.second = SecondBlocks() if self.entry.second_block else None
        self.expires = float("inf")  # the first block is bad already
        self.stopped = False
        self.may_be_good_in_plc = bool(self.entry.write) and not self.shadow
        self.write_fault: Message | None = None  # why its last block did not reach the PLC
        self.counts = [0, 0, 0]  # scans by grade
        self.overruns = 0
        self.scan_s = 0.0  # from the start of the last period to its block
        self.devices: frozenset[str] = frozenset()
        self.sensor = sensor
        self.install(sensor)

    def install(self, sensor: Sensor, time_s: float | None = None) -> None:
        """`time_s` is that of the last scan that the sensor has seen, if it has been warmed up."""
        if sensor.absorber:
            sensor.absorber.motors.timers = self.timers_for(sensor, self.timers)
        self.sensor = sensor
        self._fit_blocks(sensor)
        self.sides = Sides(sensor)
        self.time_s = time_s
        self._joining = True
        self.model_id = sensor.model_id
        self.period_s = sensor.manifest.period_s or 0.0
        self.site_tags = [self.entry.site_tag(name) for name in sensor.tags]

    @property
    def timers(self) -> dict[str, Timer]:
        """Of an absorber's motors, by the site's tag. They pass from each model to the next."""
        timers = self.sensor.absorber.motors.timers if self.sensor.absorber else {}
        return {self.entry.site_tag(name): timer for name, timer in timers.items()}

    def timers_for(self, sensor: Sensor, timers: dict[str, Timer]) -> dict[str, Timer]:
        """The same by the model's tag."""
        return {name: timers[tag] for name in sensor.reagents if (tag := self.entry.site_tag(name)) in timers}

    def _fit_blocks(self, sensor: Sensor) -> None:
        blocks = self.blocks[: block_count(sensor.manifest)]
        for reagent in range(len(blocks), block_count(sensor.manifest)):
            blocks.append(Block(self.entry.int_scale, sensor.model_id, reagent))
            blocks[-1].heartbeat = self.block.heartbeat
        self.blocks = blocks

    def scan(self, time_s: float, missed: int, started: float, deadline: float) -> None:
        """Steps the sensor on its cycle's readings, after the scans that it has `missed`."""
        self.overruns += missed
        if self._joining:
            self._joining = False
            missed = 0 if self.time_s is None else round((time_s - self.time_s) / self.period_s) - 1
        try:
            if missed > 0:
                self.sensor.skip(missed)
            output = self.sensor.scan()
        except Exception:
            log.exception(_("sensor {name} failed in a scan, and starts afresh", name=self.name))
            self.sensor.forget()
            output = _FAILED
        now = uptime_s()
        late = now >= deadline
        for block in self.blocks:
            grade = block.encode(output, self.model_id, late * OVERRUN | self.shadow * SHADOW)
        if self.sensor.reagents:
            self.sides.note(self.block.own_output)
        if self.second:
            self.second.note(self.sensor, self.sides.states, grade)
        self.expires = 2 * deadline - started
        self.time_s, self.scan_s = time_s, now - started
        self.counts[grade] += 1
        self.overruns += late

    def withdrawal(self) -> int:
        """The reason, if any, for which the last scan no longer holds. It needs no scan to be running."""
        if self.stopped:
            return STOPPED
        return OVERRUN if self.expires < uptime_s() else 0

    def served(self) -> bytes:
        return self._registers(self.served_order, self.withdrawal())

    def parcel(self, last: int) -> Parcel | None:
        """What to write now. With `last` bits it is a last, bad block, which is all that a shadow writes."""
        if self.shadow and not last:
            return None
        withdrawal = last or self.withdrawal()
        registers = self._registers(self.written_order, withdrawal)
        return Parcel(self.name, registers, None if withdrawal else self.expires)

    def _registers(self, order: Order, withdrawal: int) -> bytes:
        first = [block.registers(ORDERS[order], withdrawal) for block in self.blocks]
        second = self.second.registers(len(first), order, bool(withdrawal)) if self.second else b""
        return b"".join([*first, second])
