"""The outlet paper's test of a finished model: small steps of the reagent valve, both ways."""

import re
from dataclasses import replace

from fluesense_trainer.design import Design
from fluesense_trainer.pipeline.assemble import Assembly
from fluesense_trainer.pipeline.bench import Bench
from fluesense_trainer.pipeline.responses import after_step, operating_points
from fluesense_trainer.problem import Problem
from fluesense_trainer.stages.draft import rounded

STEPS = (0.5, 1.0, 1.5, -0.5, -1.0, -1.5)  # in the valve's own unit
VALVE_NAME = re.compile(r"valve|nh3|ammonia|urea|阀|氨|尿素", re.IGNORECASE)


def valve_of(assembly: Assembly) -> str | None:
    """The dosed input, else one with a negative effect, else one that is named like a reagent valve."""
    recipe, inputs = assembly.problem.recipe, assembly.inputs
    dosed = [name for name in inputs if recipe.dosing and name == recipe.dosing.input]
    lowering = [name for name in inputs if recipe.tag(name).effect == "negative"]
    return next(iter([*dosed, *lowering, *filter(VALVE_NAME.search, inputs)]), None)


def with_valve_test(problem: Problem, design: Design) -> Design:
    assembly = Assembly(problem, design)
    valve = valve_of(assembly)
    found = _steps(assembly, valve) if valve else 'skipped: mark the reagent\'s tag with effect = "negative"'
    return replace(design, findings=design.findings | {"valve_step_test": found})


def _steps(assembly: Assembly, valve: str) -> dict[str, object]:
    bench = Bench(assembly)
    point = operating_points(assembly.problem, bench.names)["middle"]
    rest, *ends = (after_step(assembly, bench, point, valve, point[valve] + step)[-1] for step in (0, *STEPS))
    return {
        "input": valve,
        "unit": assembly.problem.spec(valve).unit,
        "from": rounded(point[valve]),
        "settled_change_by_step": {
            f"{step:+g}": rounded(end - rest) for step, end in zip(STEPS, ends, strict=True)
        },
    }
