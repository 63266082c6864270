"""The signals among which a model is sought: the inputs, and what process sense makes of them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fluesense.messages import Template
from fluesense_trainer.identify.basis import Source
from fluesense_trainer.identify.bridges import Bridge
from fluesense_trainer.identify.collinear import redundant_inputs
from fluesense_trainer.identify.polynomial import fit_polynomial
from fluesense_trainer.identify.reagent.record import Record, followers, relevant, throughput
from fluesense_trainer.identify.task import Task
from fluesense_trainer.prepare.problem import Problem, shifted
from fluesense_trainer.signals import Signal, constant, tags_of

log = logging.getLogger(__name__)

OFFSET_MEMORY = 2  # scans
ESTIMATE_WORTH = 0.1  # the share of the error of holding that an estimate must save
MOST_FLOWS = 12

BRIDGING = Template("estimating {tag}, to bridge its holds", key="progress.bridging")


@dataclass
class Sources:
    plain: list[Source]
    dropped: dict[str, str]
    carriers: dict[str, str | None]  # by reagent: the gas flow or load to which it is in proportion
    derived: list[Source] = field(default_factory=list)
    bridges: dict[str, Bridge] = field(default_factory=dict)  # of the analysers among the inputs
    forecasts: dict[str, Source] = field(default_factory=dict)  # of the same, which come sooner

    @property
    def all(self) -> list[Source]:
        return [*self.plain, *self.forecasts.values(), *self.derived]

    @property
    def fills(self) -> dict[str, Signal]:
        return {name: bridge.filled for name, bridge in self.bridges.items()}


def gather_sources(problem: Problem) -> Sources:
    # A reagent follows the analysers through the controller, so it cannot explain them.
    free = [name for name in problem.inputs if name not in problem.causes]
    carriers = {name: _carrier(problem, name, free) for name in problem.stated if problem.max_delay}
    dropped = redundant_inputs(problem, free, set(filter(None, carriers.values())))
    plain = {name: Source.of(name) for name in problem.inputs if name not in dropped}
    sources = Sources(list(plain.values()), dropped, carriers)
    if not problem.max_delay:
        return sources
    dosing, boiler = problem.recipe.dosing, [plain[name] for name in free if name in plain]
    sides = dosing.sides if dosing else {}
    outlets = {side.outlet: name for name, side in sides.items() if side.outlet in plain and name in plain}
    upstream = [name for name in problem.analysers if name not in outlets]
    for name in upstream:
        _bridge(problem, sources, name, boiler, boiler)

    def positive(names: Sequence[str | None]) -> list[Source]:
        return [
            sources.forecasts.get(name, plain[name])
            for name in names
            if name and name in plain and _stays_positive(problem, name)
        ]

    # A concentration times a flow is a load; a reagent over a flow or a load is a dose.
    flows = positive(list(dict.fromkeys(filter(None, carriers.values()))) or free)[:MOST_FLOWS]
    loads = {
        name: [_joined(each.signal * flow.signal, each, flow) for each in positive([name]) for flow in flows]
        for name in dict.fromkeys(filter(None, [*upstream, *(side.inlet for side in sides.values())]))
    }
    sources.derived += [each for own in loads.values() for each in own]
    for name in (name for name in problem.causes if name not in problem.analysers and name in plain):
        inlets = [sides[name].inlet] if name in sides and sides[name].inlet else list(loads)
        own = [each for inlet in inlets if inlet for each in loads[inlet]]
        doses = [_joined(plain[name].signal / each.signal, plain[name], each) for each in flows + own]
        sources.derived += doses
        if name in sides and (outlet := sides[name].outlet) and outlet in outlets:
            _bridge(problem, sources, outlet, [*boiler, *positive(inlets), *doses, plain[name]], boiler)
    return sources


def _carrier(problem: Problem, reagent: str, names: list[str]) -> str | None:
    dosing = problem.recipe.dosing
    if dosing and reagent in dosing.sides and dosing.gas_flow in problem.inputs:
        return dosing.gas_flow
    record = Record.of(problem, reagent, problem.recipe.target, [*names, *problem.analysers])
    record = record.only(relevant(record, problem.max_delay))
    restating = followers(record, problem.max_delay)
    return throughput(record.only([name for name in record.others if name not in restating]).averaged(4))


def _joined(signal: Signal, *parts: Source) -> Source:
    return Source(signal, frozenset().union(*(part.needs for part in parts)))


def _stays_positive(problem: Problem, name: str) -> bool:
    """Far enough from zero that a ratio stays tame inside the envelope."""
    low, high = np.nanquantile(problem.table[name][problem.rows], [0.001, 0.999])
    return bool(low > 0.2 * high > 0)


def _bridge(problem: Problem, sources: Sources, name: str, causes: list[Source], plain: list[Source]) -> None:
    """Adds a forecast of an analyser, and with it a bridge, unless holding its reading does as well."""
    log.info("%s", BRIDGING(tag=name))
    ahead, step = min(problem.horizon, problem.max_delay // 4), max(problem.max_delay // 8, 1)
    task = Task.of(problem, shifted(problem.readings(name), -ahead), (step, 2 * step), sources.fills)
    if len(task.rows) < 50:
        return
    model = fit_polynomial(task, causes, plain)
    if model.error < (1 - ESTIMATE_WORTH) * task.y.std():
        problem.store(signal := model.signal, sources.fills)
        level = np.nanmean((task.labels - task.evaluate([signal])[:, 0])[task.rows])
        signal += float(level)
        sources.bridges[name] = bridge = Bridge(name, signal.delayed(ahead), OFFSET_MEMORY)
        forecast = signal + bridge.offset.otherwise(constant(0))
        sources.forecasts[name] = Source(forecast, frozenset(tags_of([forecast])))
