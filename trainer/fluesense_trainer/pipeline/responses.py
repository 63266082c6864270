"""What the model says a step of each input does, at low, middle and high load."""

from dataclasses import dataclass

import numpy as np

from fluesense_trainer.identify.paths import Dynamics, strongest
from fluesense_trainer.identify.plant import PlantModel
from fluesense_trainer.pipeline.assemble import Assembly
from fluesense_trainer.pipeline.bench import Bench
from fluesense_trainer.prepare.load import load_tag
from fluesense_trainer.prepare.problem import Problem
from fluesense_trainer.regression.scaling import every_nth

STEP_DEVIATIONS = 0.25
SETTLING_WINDOWS = 4
MOST_SCANS = 1500


@dataclass(frozen=True)
class StepResponse:
    input: str
    level: str  # low, middle or high
    load: float
    curve: np.ndarray  # the estimate's change for each unit of the input, scan by scan from the step

    @property
    def gain(self) -> float:
        return float(self.curve[-1])


def operating_points(problem: Problem, names: list[str]) -> dict[str, dict[str, float]]:
    """Each tag's median in the lowest fifth of load, in all rows, and in the highest fifth."""
    rows = problem.rows[problem.clear[problem.rows]]
    rows = every_nth(rows, 20_000)
    load = problem.table[load_tag(problem)][rows]
    by_load = rows[np.argsort(load, kind="stable")]
    fifth = len(rows) // 5 + 1
    groups = {"low": by_load[:fifth], "middle": rows, "high": by_load[-fifth:]}
    return {
        level: {name: float(np.nanmedian(problem.table[name][group])) for name in names}
        for level, group in groups.items()
    }


def step_responses(assembly: Assembly, bench: Bench) -> list[StepResponse]:
    problem = assembly.problem
    load = load_tag(problem)
    points = operating_points(problem, [*bench.names, load])
    responses = []
    for name in assembly.inputs:
        values = problem.table[name][problem.rows]
        step = STEP_DEVIATIONS * float(np.nanstd(values, dtype=float))
        is_flag = not np.any((values > np.nanmin(values)) & (values < np.nanmax(values)))
        for level, point in points.items():
            down = max(point[name] - step, float(np.nanmin(values)))
            up = min(point[name] + step, float(np.nanmax(values)))
            if name in problem.recipe.pumps:
                down, up = 0.0, float(np.nanmax(values)) or 1.0
            elif is_flag:  # it is never between its two values, where a model may do anything
                down, up = float(np.nanmin(values)), float(np.nanmax(values))
            rise, fall = (after_step(assembly, bench, point, name, value) for value in (up, down))
            responses.append(StepResponse(name, level, point[load], (rise - fall) / ((up - down) or np.inf)))
    return responses


def paths_of(plant: PlantModel, assembly: Assembly) -> dict[str, Dynamics]:
    """Empty where the method has found each delay itself, and no horizon hides the gains."""
    is_wanted = assembly.problem.recipe.horizon or {*assembly.inputs} - assembly.design.delays_s.keys()
    return plant.paths(assembly.inputs) if is_wanted and not assembly.problem.recipe.absorber else {}


def delays_and_gains(
    paths: dict[str, Dynamics], assembly: Assembly, responses: list[StepResponse]
) -> tuple[dict[str, float], dict[str, dict[str, float]]]:
    """Delays in seconds, and gains by level: the plant model's where it has them, else the estimate's own.

    A forecast expects an input that acts sooner than its horizon to have moved on, and so understates it.
    """
    problem, own = assembly.problem, assembly.design.delays_s
    delays, gains = {}, {}
    for name in assembly.inputs:
        curves = {each.level: each.curve for each in responses if each.input == name}
        path = paths.get(name) or Dynamics(
            strongest(np.diff(curves["middle"], prepend=0)) + problem.horizon, ()
        )
        delays[name] = own.get(name, float(path.delay) * (problem.recipe.period or 0.0))
        gains[name] = {level: float(curve[-1]) for level, curve in curves.items()}
        if len(path.gains) > 1:
            gains[name] = dict(zip(curves, map(float, path.gains), strict=True))
        # Beside a reagent, a linear model takes its controller's answers for effects.
        elif path.gains and path.delay < problem.horizon and not problem.stated:
            gains[name] = {"middle": path.gains[0]}
    return delays, gains


def after_step(
    assembly: Assembly, bench: Bench, point: dict[str, float], name: str, value: float
) -> np.ndarray:
    problem, target = assembly.problem, assembly.problem.recipe.target
    scans = min(SETTLING_WINDOWS * (problem.max_delay + problem.lead * problem.recipe.feedback), MOST_SCANS)
    scans = max(scans, problem.max_delay) + 1
    start = problem.max_delay + 2  # for filters to start, and a late target to arrive
    readings = {each: np.full(start + scans, point[each]) for each in bench.names}
    readings[name][start:] = value
    if target in assembly.design.fills:  # the model stands without its analyser
        readings[target][start:] = np.nan
    if target in assembly.design.fills or target not in bench.names:
        return bench.replay(readings).value[start:]
    # The analyser then moves as the model foretold, as it would if the model were the plant.
    rows, column, lead = bench.rows(readings), bench.names.index(target), problem.lead
    sensor, values = bench.sensor, np.empty(len(rows))
    sensor.reset()
    values[:start] = sensor.replay(rows[:start]).value[-1]
    offset = point[target] - values[0]  # makes the operating point a state of rest
    if problem.horizon:
        for first in range(start, len(rows), lead):
            part = np.arange(first, min(first + lead, len(rows)))
            rows[part, column] = values[(part - lead).clip(0)] + offset
            values[part] = sensor.replay(rows[part]).value
        return values[start:]
    # At horizon 0 a row's reading is its own estimate, which that reading does not touch.
    for place in range(start, len(rows)):
        before = sensor.state()
        values[place] = sensor.scan(rows[place]).value
        rows[place, column] = values[place] + offset
        sensor.restore(before)
        sensor.scan(rows[place])
    return values[start:]
