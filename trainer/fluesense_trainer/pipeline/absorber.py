"""The manifest's part for an absorber, and what its adviser asks of the other parts."""

from collections.abc import Iterator

import numpy as np

from fluesense._scan import TOWER_TERMS
from fluesense.messages import _
from fluesense.model.absorber import Absorber, Pump, Sensed
from fluesense.model.manifest import Manifest, Tag
from fluesense_trainer.identify.absorber import TowerModel
from fluesense_trainer.identify.absorber.conditions import smoothed
from fluesense_trainer.pipeline.assemble import Assembly
from fluesense_trainer.signals import Signal, compile_program, constant, real, tag, weighted

LOAD_BINS = 12
PH_MARGIN = 0.2  # by which the pH loop may pass its set point
MOST_SURPRISE = 4  # deviations of a prior
MOST_MISFIT = 0.04  # of ln NTU at one switch, whose whole effect is about 0.2


def with_absorber(manifest: Manifest, assembly: Assembly, tower: TowerModel) -> Manifest:
    asked, names = tower.record.absorber, [each.name for each in manifest.checked_tags]
    absorber = Absorber(
        **asked.model_dump(exclude={"pumps", "limit_over", "min_run", "min_rest"}),
        limit_s=asked.limit_over,
        min_run_s=asked.min_run,
        min_rest_s=asked.min_rest,
        pumps=tuple(
            Pump(tag=name, switches=tower.switches[name], **pump.model_dump())
            for name, pump in asked.pumps.items()
        ),
        tower=tower.stored(),
        sensed=compile_program(_sensed(assembly, tower), names, fills=assembly.design.fills),
        usual_kw=_usual_kw(assembly, tower),
    )
    checked = {
        key: tuple(_checked(each, absorber) for each in getattr(manifest, key)) for key in ("tags", "derived")
    }
    return manifest.model_copy(update={"absorber": absorber, **checked})


def absorber_objections(tower: TowerModel) -> Iterator[str]:
    fit = tower.fit
    surprises = dict(zip(tower.switches, fit.surprises[TOWER_TERMS:], strict=True))
    if surprises[name := min(surprises, key=surprises.__getitem__)] < -MOST_SURPRISE:
        yield _(
            "The outlet hardly falls when {tag} says that its pump starts. Check that this tag is not 0 "
            "while the pump runs, and 0 while it stands.",
            tag=name,
        )
    elif fit.surprises[1] < -MOST_SURPRISE or fit.wander.misfit > MOST_MISFIT:
        yield _(
            "The outlet does not follow the pumps as an absorber's does. Check that [absorber] lists every "
            "pump, and that each tag is not 0 while its pump runs."
        )


def _checked(each: Tag, absorber: Absorber) -> Tag:
    """A pump's tag is believed at once, whatever it did in the history, and the advised pH is no novelty."""
    if each.name in {pump.tag for pump in absorber.pumps}:
        return Tag(
            **each.model_dump(
                include={"name", "unit", "description", "typical", "median", "range", "run_when"}
            )
        )
    if each.name == absorber.ph and absorber.ph_range and each.envelope:
        (low, high), (least, most) = each.envelope, absorber.ph_range
        return each.model_copy(
            update={"envelope": (min(low, least - PH_MARGIN), max(high, most + PH_MARGIN))}
        )
    return each


def _sensed(assembly: Assembly, tower: TowerModel) -> Sensed[Signal]:
    problem, timing, asked = assembly.problem, tower.timing, tower.record.absorber

    def shown(signal: Signal, dead: int) -> Signal:
        return signal.delayed(dead + problem.lead - problem.horizon).low_pass(timing.analyser_lag)

    inlet, ph = tag(asked.inlet), smoothed(problem, asked.ph) if asked.ph else constant(0)
    return Sensed(
        real(problem.recipe.target) if problem.recipe.feedback else constant(0) / constant(0),
        shown(inlet, timing.inlet),
        weighted(
            [shown(each.signal, timing.of(each, asked)) for each in tower.conditions], tower.fit.weights
        ),
        shown(ph, timing.rest),
        inlet,
        weighted([each.signal for each in tower.conditions], tower.fit.weights),
        ph,
    )


def _usual_kw(assembly: Assembly, tower: TowerModel) -> tuple[tuple[float, float], ...]:
    record, asked = tower.record, tower.record.absorber
    load = record.inlet * assembly.problem.readings(asked.gas_flow)
    kw = record.flags @ [pump.kw for pump in asked.pumps.values()]
    rows = np.flatnonzero(np.isfinite(load + record.outlet))
    bins = np.array_split(rows[np.argsort(load[rows], kind="stable")], LOAD_BINS)
    return tuple((float(load[each].mean()), float(kw[each].mean())) for each in bins)
