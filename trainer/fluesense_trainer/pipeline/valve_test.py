"""The outlet paper's test of a finished model: small steps of the reagent valve, both ways."""

import re
from dataclasses import dataclass

from fluesense.messages import Template
from fluesense_trainer.methods.findings import Bar, Chart, Finding
from fluesense_trainer.pipeline.assemble import Assembly
from fluesense_trainer.pipeline.bench import Bench
from fluesense_trainer.pipeline.responses import after_step, operating_points

STEPS = (-1.5, -1.0, -0.5, 0.5, 1.0, 1.5)  # in the valve's own unit
VALVE_NAME = re.compile(r"valve|nh3|ammonia|urea|阀|氨|尿素", re.IGNORECASE)

TITLE = Template("Valve step test", key="valve.title")
REASON = Template(
    "The model's answer to steps of {tag} from {start:.4g}, the median of its readings. It should be even, "
    "and reverse with the step.",
    key="valve.reason",
)
NO_VALVE = Template('Skipped: mark the reagent\'s tag with effect = "negative".', key="valve.none")
STEP = Template("Step {unit}", key="valve.step")
CHANGE = Template("Settled change {unit}", key="valve.change")


@dataclass(frozen=True, kw_only=True)
class ValveTest(Finding):
    input: str
    settled_change_by_step: dict[str, float]


def valve_test(assembly: Assembly) -> dict[str, Finding]:
    """Nothing unless the method is that paper's."""
    problem = assembly.problem
    if problem.recipe.method != "narx_mlp":
        return {}
    if not (valve := _valve(assembly)):
        return {"valve_step_test": Finding(TITLE(), NO_VALVE())}
    bench = Bench(assembly)
    point = operating_points(problem, bench.names)["middle"]
    rest, *ends = (after_step(assembly, bench, point, valve, point[valve] + step)[-1] for step in (0, *STEPS))
    changes = {f"{step:+g}": float(f"{end - rest:.4g}") for step, end in zip(STEPS, ends, strict=True)}
    bars = [Bar(step, change, True) for step, change in changes.items()]
    chart = Chart(
        STEP(unit=problem.spec(valve).unit), CHANGE(unit=problem.spec(problem.recipe.target).unit), bars
    )
    reason = REASON(tag=valve, start=point[valve])
    return {
        "valve_step_test": ValveTest(TITLE(), reason, (chart,), input=valve, settled_change_by_step=changes)
    }


def _valve(assembly: Assembly) -> str | None:
    """The dosed input, else one with a negative effect, else one that is named like a reagent valve."""
    recipe, inputs = assembly.problem.recipe, assembly.inputs
    dosed = [name for name in inputs if recipe.dosing and name == recipe.dosing.input]
    lowering = [name for name in inputs if recipe.tag(name).effect == "negative"]
    return next(iter([*dosed, *lowering, *filter(VALVE_NAME.search, inputs)]), None)
