"""The pumps' motors, and operators who switch them in reaction to the outlet."""

import math
import random
from collections.abc import Mapping
from dataclasses import dataclass, field

from fluesense_trainer.simulator.pumped.design import HOUR_S, AbsorberDesign, MotorLimits
from fluesense_trainer.simulator.signals import DAY_S

SHIFT_S = 8 * HOUR_S
ROUNDS_S = (300, 1200)  # between two looks at the screen
WAITING_S = 420.0  # for a switch to show
BOOST_PH, BOOST_S = 0.15, HOUR_S


@dataclass
class Motor:
    limits: MotorLimits
    running: bool
    available: bool = True
    switched_s: float = -math.inf
    starts_s: list[float] = field(default_factory=list)

    def may_switch(self, time_s: float) -> bool:
        since_s = time_s - self.switched_s
        if self.running:
            return since_s >= self.limits.min_run_s
        today = sum(time_s - each < DAY_S for each in self.starts_s[-self.limits.starts_a_day :])
        return self.available and since_s >= self.limits.min_rest_s and today < self.limits.starts_a_day

    def switch(self, time_s: float) -> None:
        self.running, self.switched_s = not self.running, time_s
        if self.running:
            self.starts_s.append(time_s)


class Operators:
    """They look now and then, and at once in an alarm. Each shift has its own pH, and its own caution."""

    def __init__(self, design: AbsorberDesign, seed: int) -> None:
        self.design, self.seed, self.random = design, seed, random.Random(f"rounds {seed}")
        self.shift = -math.inf
        self.next_look_s = self.acted_s = self.high_s = self.boosted_s = -math.inf

    def ph_setpoint(self, time_s: float, reading: float) -> float:
        """The shifts' choices do not depend on the run, so that two runs can be compared at equal pH."""
        if (shift := time_s // SHIFT_S) != self.shift:
            taste = random.Random(f"shift {self.seed} {shift}")
            self.shift, self.ph, self.caution = (
                shift,
                round(taste.uniform(5.3, 5.7), 1),
                taste.uniform(0.9, 1.12),
            )
        if reading * self.caution > 0.9 * self.design.habits.start_above:
            self.boosted_s = time_s
        return self.ph + BOOST_PH * (time_s - self.boosted_s < BOOST_S)

    def switches(self, time_s: float, reading: float, motors: Mapping[str, Motor]) -> dict[str, bool]:
        habits, feared = self.design.habits, reading * self.caution
        if not feared < habits.stop_below:
            self.high_s = time_s
        short = sum(motor.running for motor in motors.values()) < self.design.motors.least_running
        alarmed = short or reading > self.design.limit
        if time_s - self.acted_s < WAITING_S or not (alarmed or time_s >= self.next_look_s):
            return {}
        self.next_look_s = time_s + self.random.uniform(*ROUNDS_S)
        start = short or feared > habits.start_above
        if not start and time_s - self.high_s < habits.patience_s:
            return {}
        order = list(motors) if habits.fixed_order else self.random.sample(list(motors), len(motors))
        running = [name for name in reversed(order) if motors[name].running]
        for name in order if start else running[:1] if habits.fixed_order else running:
            if motors[name].running != start and motors[name].may_switch(time_s):
                self.acted_s = self.high_s = time_s
                return {name: start}
        return {}
