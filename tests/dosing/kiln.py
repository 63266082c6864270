"""A cement kiln that sprays ammonia water: a small simulated plant that shares nothing with the boiler.

It has no catalyst, and so no storage. Its names, units, period, delays and step tests are its own.
"""

import math
import tomllib
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from fluesense_trainer.data.table import Table
from fluesense_trainer.recipe import Recipe
from fluesense_trainer.simulator.instruments import Instruments, Row
from fluesense_trainer.simulator.upsets import Upset, added, depth, factor

PERIOD_S = 15
SETPOINT = 250.0
MAX_FLOW = 2500
FULL_FEED = 210
RECIPE = """
target = "stack"
inputs = ["feed", "gas", "oxygen", "burner", "outdoors", "raw", "spray"]
time = "time"
period = "15s"
horizon = "60s"
max_delay = "450s"
feedback = true
tags.stack = { hold_when = "stack_cal", recovery = "45s" }
tags.raw = { hold_when = "raw_cal", recovery = "45s" }
tags.spray = { effect = "negative", unit = "l/h" }
dosing = { input = "spray", setpoint = "wanted", range = [0, 2500], max_step = 60 }
"""
TAGS = ("feed", "gas", "oxygen", "burner", "outdoors", "raw", "stack", "spray", "wanted")
HOLDS = {"raw": "raw_cal", "stack": "stack_cal"}


def recipe(**changes: object) -> Recipe:
    return Recipe.model_validate(tomllib.loads(RECIPE) | changes)


def deviation(run: Table) -> float:
    """RMS of the true value from the set point, after the first hour."""
    return float(np.sqrt(np.mean((run["stack_true"][3600 // PERIOD_S :] - SETPOINT) ** 2)))


@dataclass(frozen=True)
class Kiln:
    seed: int = 0
    dead_s: float = 105  # from the spray to the stack's reading
    strength: float = 1.0  # of a change of spray, around what holds the set point
    mixing: float = 0.0  # the RMS of a disturbance at the stack that no tag shows
    step_tests: bool = False
    ratio: float = 0.8  # its own control: feed-forward from the raw gas's reading, and PI
    gain: float = 0.5
    integral_s: float = 300.0
    faults: tuple[Upset, ...] = ()

    def run(self, hours: float, adviser: Callable[[Row], float | None] = lambda row: None) -> Table:
        running, advice, rows = RunningKiln(self, hours), None, []
        for _ in range(round(hours * 3600 / PERIOD_S)):
            row = running.step(advice)
            advice = adviser(row)
            rows.append([*row.values(), np.nan if advice is None else advice])
        time = np.datetime64("2026-05-01", "ms") + np.arange(len(rows)) * np.timedelta64(PERIOD_S, "s")
        return Table((*row, "advice"), np.array(rows, np.float32), time)

    def weather(self, rows: int) -> dict[str, np.ndarray]:
        random, time_s = np.random.default_rng(self.seed), np.arange(rows) * PERIOD_S

        def lagged(values: np.ndarray, lag_s: float, dead_s: float = 0) -> np.ndarray:
            keep = np.exp(-PERIOD_S / lag_s)
            late = np.append(np.zeros(round(dead_s / PERIOD_S)), values - values[0])[:rows]
            return values[0] + lfilter([1 - keep], [1, -keep], late)

        def swell(size: float, lag_s: float) -> np.ndarray:
            kicks = np.append(0, random.normal(0, size * (2 * lag_s / PERIOD_S) ** 0.5, rows - 1))
            return lagged(lagged(kicks, lag_s), 30)

        def stairs(every_s: int, choices: list[float]) -> np.ndarray:
            return random.choice(choices, time_s[-1] // every_s + 1)[time_s // every_s]

        wanted_feed = stairs(5400, [150, 170, 190, FULL_FEED])
        for each in self.faults:
            if each.kind == "load":
                wanted_feed = wanted_feed + each.depth(time_s) * (each.size * FULL_FEED - wanted_feed)
        stopped, tripped = (depth(self.faults, kind, time_s) for kind in ("shutdown", "mill-trip"))
        fire, tripped = 1 - lagged(stopped, 200), lagged(tripped, 30)
        feed = lagged(wanted_feed, 400) * fire * (1 - 0.12 * tripped)
        gas = np.maximum(1.7 * lagged(feed, 60) + swell(3, 600), 20)
        oxygen = 3 + swell(0.5, 400) + 1.5 * (tripped - lagged(tripped, 300))
        burner = lagged(stairs(1700, [-1, 0, 0, 1]), 20)
        raw = 800 + 110 * lagged(oxygen - 3, 45, 60) + 70 * lagged(burner, 70, 90) + swell(25, 9000)
        raw = np.maximum(raw * fire * factor(self.faults, "coal", time_s), 1)
        oxygen += (1 - fire) * (20.9 - oxygen)
        raw_cal, stack_cal = (time_s + 3000) % 9000 < 300, (time_s + 1000) % 10800 < 360
        last_read = np.maximum.accumulate(np.where(raw_cal, 0, np.arange(rows)))
        return {
            "feed": feed + random.normal(0, 0.5, rows),
            "gas": gas + random.normal(0, 1, rows),
            "gas_true": gas,
            "oxygen": oxygen + random.normal(0, 0.03, rows),
            "burner": burner + random.normal(0, 0.01, rows),
            "outdoors": 15 + swell(3, 20000),
            "raw": (lagged(raw, 25, 75) + random.normal(0, 2, rows))[last_read],
            "raw_cal": raw_cal,
            "stack_cal": stack_cal,
            "wanted": np.full(rows, SETPOINT),
            "needed": 2 * gas * np.log(raw / SETPOINT),
            "test": self.step_tests * stairs(600, [-60, 60, *[0] * 14]),
            "stack_noise": random.normal(0, 1.5, rows),
            "spray_noise": random.normal(0, 2, rows),
            "unseen": swell(self.mixing, 60),
            "permit": 1 - stopped,
            "delivery": factor(self.faults, "strength", time_s),
            "stiction": MAX_FLOW * added(self.faults, "sticking", time_s),
        }


class RunningKiln:
    """The spray follows advice at once, and the kiln's own control while that is None. It can be copied."""

    period_s = PERIOD_S

    def __init__(self, kiln: Kiln, hours: float) -> None:
        weather = kiln.weather(round(hours * 3600 / PERIOD_S))
        self.kiln, self.names, self.weather = kiln, list(weather), np.array(list(weather.values())).T
        self.on_the_way = deque([SETPOINT] * (round(kiln.dead_s / PERIOD_S) + 1))
        self.mixed = self.shown = self.reading = SETPOINT
        self.spray = self.stem = self.demand = float(weather["needed"][0])
        self.trim, self.error, self.time_s = (1 - kiln.ratio) * self.spray, 0.0, 0
        self.gas, self.usual_raw = float(weather["gas"][0]), float(weather["raw"][0])
        healthy = weather | {"stack": weather["stack_noise"], "spray": weather["spray_noise"]}
        healthy = {name: healthy[name][:240] for name in (*TAGS, *HOLDS.values())}
        self.instruments = Instruments(healthy, HOLDS, PERIOD_S, PERIOD_S, kiln.seed)
        for upset in kiln.faults:
            if upset.place in ("instrument", "link"):
                self.instruments.add(upset)

    def step(self, spray: float | None = None) -> Row:
        row = dict(zip(self.names, self.weather[self.time_s // PERIOD_S].tolist(), strict=True))
        if spray is not None:
            self.trim, self.demand = self.trim + spray - self.demand, spray
        self._react(row)
        distrusted = self.instruments.read(row, self.time_s)
        self._control(row | dict.fromkeys(distrusted, math.nan))
        self.instruments.poll(row, self.time_s)
        self.time_s += PERIOD_S
        return row

    def _react(self, row: Row) -> None:
        if abs(self.demand - self.stem) >= row["stiction"]:
            self.stem = self.demand
        self.spray += 0.6 * (row["permit"] * min(max(self.stem, 0), MAX_FLOW) - self.spray)
        surplus = self.kiln.strength * (row["delivery"] * self.spray - row["needed"]) / row["gas_true"]
        self.mixed += 0.25 * (SETPOINT * math.exp(-surplus / 2) + row["unseen"] - self.mixed)
        self.on_the_way.append(self.mixed)
        self.on_the_way.popleft()
        self.shown += 0.5 * (self.on_the_way[0] - self.shown)
        row["stack_true"], row["stack_unpurged"] = self.mixed, self.shown + row["stack_noise"]
        if not row["stack_cal"]:
            self.reading = row["stack_unpurged"]
        row["stack"], row["spray_true"], row["spray"] = (
            self.reading,
            self.spray,
            self.spray + row["spray_noise"],
        )
        row["valve"] = math.sqrt(max(row["spray"], 0) / 0.3)

    def _control(self, row: Row) -> None:
        """It does without a reading that is NaN, as the boiler's PLC does."""
        kiln, raw = self.kiln, self.usual_raw if math.isnan(row["raw"]) else row["raw"]
        self.usual_raw += row["permit"] * (raw - self.usual_raw) * PERIOD_S / 3600
        self.gas = self.gas if math.isnan(row["gas"]) else row["gas"]
        if math.isnan(row["stack"]) or not row["permit"]:
            self.error = 0.0
        elif not row["stack_cal"]:
            self.error = row["stack"] - SETPOINT
            if 0 < self.demand < MAX_FLOW or (self.demand > 0) != (self.error > 0):
                self.trim += kiln.gain * self.error * PERIOD_S / kiln.integral_s
        forward = kiln.ratio * 2 * self.gas * math.log(max(raw / SETPOINT, 1)) + row["test"]
        self.demand = forward + kiln.gain * self.error + self.trim
