"""The test that would show a gain which the history does not."""

import numpy as np

from fluesense.durations import format_duration
from fluesense.messages import Template
from fluesense_trainer.prepare.problem import Problem
from fluesense_trainer.regression.scaling import robust_deviation

STEPS = 12
STEP_SHARE = 0.05
TIMES_NOISE = 10
LEAST_HOLD_SCANS = 30

STEP = Template(
    "With its feedback in manual, step {tag} by {size}, hold it for {hold} and step it back. Do that "
    "{count} times, up and down in turn, {rest}",
    key="step_test.step",
)
SWITCH = Template(
    "With the rest of the plant steady, switch {tag} between {low:g} and {high:g}, and leave it for {hold} "
    "each time. Do that {count} times, {rest}",
    key="step_test.switch",
)
REST = Template(
    "spread over low, middle and high load and between the analysers' purges. Stop if {target} nears its "
    "limit. Then train on history that includes the test.",
    key="step_test.rest",
)
CASES = Template(
    "Add {count} cases that differ from others only in {tag}, by {size} or more.", key="step_test.cases"
)
SHARE = Template("{share:.0%} of its range", key="step_test.share")


def step_test(problem: Problem, name: str) -> str:
    recipe = problem.recipe
    readings = problem.table[name] if name in problem.table.names else np.empty(0)
    readings = readings[np.isfinite(readings)].astype(float)
    is_switch = len(levels := np.unique(readings)) == 2
    size = np.ptp(levels) if is_switch else _step_size(problem, name, readings)
    amount = f"{float(f'{size:.2g}'):g} {recipe.tag(name).unit}".strip() if size else SHARE(share=STEP_SHARE)
    if not recipe.period:
        return CASES(count=STEPS, tag=name, size=amount)
    hold = format_duration(max(round(1.5 * problem.max_delay), LEAST_HOLD_SCANS) * recipe.period)
    common = {"tag": name, "hold": hold, "count": STEPS, "rest": REST(target=recipe.target)}
    return SWITCH(low=levels[0], high=levels[1], **common) if is_switch else STEP(size=amount, **common)


def _step_size(problem: Problem, name: str, readings: np.ndarray) -> float:
    """Small for the plant, and large for its meter. Of a tag that never moved, only its range is known."""
    recipe = problem.recipe
    if len(running := np.abs(readings[readings != 0])) > 2:
        noise = robust_deviation(np.diff(readings, 2)) / 6**0.5 if recipe.period else 0
        return min(max(STEP_SHARE * float(np.median(running)), TIMES_NOISE * noise), running.max() / 4)
    side = recipe.dosing and recipe.dosing.sides.get(name)
    return STEP_SHARE * float(np.ptp(side.range if side else recipe.tag(name).range or (0, 0)))
