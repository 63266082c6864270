"""A cement kiln that sprays ammonia water: a small simulated plant that shares nothing with the boiler.

It has no catalyst, and so no storage. Its names, units, period, delays and step tests are its own.
"""

import tomllib
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.signal import lfilter

from fluesense_trainer.data.table import Table
from fluesense_trainer.recipe import Recipe

PERIOD_S = 15
SETPOINT = 250.0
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

Row = dict[str, float]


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
    step_tests: bool = False
    ratio: float = 0.8  # its own control: feed-forward from the raw gas's reading, and PI
    gain: float = 0.5
    integral_s: float = 300.0

    def run(self, hours: float, adviser: Callable[[Row], float | None] = lambda row: None) -> Table:
        """The spray follows the adviser's answer at once, and the kiln's own control while that is None."""
        weather = self._weather(round(hours * 3600 / PERIOD_S))
        on_the_way = deque([SETPOINT] * (round(self.dead_s / PERIOD_S) + 1))
        mixed = shown = reading = SETPOINT
        spray = demand = weather[0]["needed"]
        trim, error, rows = (1 - self.ratio) * spray, 0.0, []
        for row in weather:
            spray += 0.6 * (min(max(demand, 0), 2500) - spray)
            surplus = self.strength * (spray - row["needed"]) / row["gas_true"]
            mixed += 0.25 * (SETPOINT * np.exp(-surplus / 2) - mixed)
            on_the_way.append(mixed)
            on_the_way.popleft()
            shown += 0.5 * (on_the_way[0] - shown)
            if not row["stack_cal"]:
                reading = shown + row["stack_noise"]
                error = reading - SETPOINT
            metered = spray + row["spray_noise"]
            row |= {"stack": reading, "stack_true": mixed, "spray": metered, "valve": (metered / 0.3) ** 0.5}
            forward = self.ratio * 2 * row["gas"] * np.log(row["raw"] / SETPOINT) + row["test"]
            trim += (not row["stack_cal"]) * self.gain * error * PERIOD_S / self.integral_s
            demand = forward + self.gain * error + trim
            if (advice := adviser(row)) is not None:
                trim, demand = trim + advice - demand, advice
            rows.append([*row.values(), np.nan if advice is None else advice])
        time = np.datetime64("2026-05-01", "ms") + np.arange(len(rows)) * np.timedelta64(PERIOD_S, "s")
        return Table((*weather[0], "advice"), np.array(rows, np.float32), time)

    def tuned(self, hours: float) -> "Kiln":
        def kiln(point: np.ndarray) -> Kiln:
            return replace(self, ratio=point[0], gain=np.exp(point[1]), integral_s=np.exp(point[2]))

        start = np.array([self.ratio, np.log(self.gain), np.log(self.integral_s)])
        search = {"initial_simplex": start + np.eye(4, 3) * [0.1, 0.5, 0.5], "xatol": 0.05, "fatol": 0.01}
        best = minimize(
            lambda at: deviation(kiln(at).run(hours)), start, method="Nelder-Mead", options=search
        )
        return kiln(best.x)

    def true_gain(self, history: Table) -> float:
        return float(-self.strength * SETPOINT / 2 / np.median(history["gas_true"]))

    def _weather(self, rows: int) -> list[Row]:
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

        feed = lagged(stairs(5400, [150, 170, 190, 210]), 400)
        gas = 1.7 * lagged(feed, 60) + swell(3, 600)
        oxygen, burner = 3 + swell(0.5, 400), lagged(stairs(1700, [-1, 0, 0, 1]), 20)
        raw = 800 + 110 * lagged(oxygen - 3, 45, 60) + 70 * lagged(burner, 70, 90) + swell(25, 9000)
        raw_cal, stack_cal = (time_s + 3000) % 9000 < 300, (time_s + 1000) % 10800 < 360
        last_read = np.maximum.accumulate(np.where(raw_cal, 0, np.arange(rows)))
        columns = {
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
        }
        return [dict(zip(columns, row, strict=True)) for row in np.array(list(columns.values())).T.tolist()]
