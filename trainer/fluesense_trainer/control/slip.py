"""Each side's slip for the manifest, and what training says of it."""

import logging

import numpy as np

from fluesense._scan import duties_in
from fluesense.messages import Template, _, joined
from fluesense.model.advice import Advice, Control, Reagent
from fluesense.model.slip import Duty, Slip
from fluesense_trainer.control.rehearsal import Stage
from fluesense_trainer.identify.reactor.history import HEAT_UNIT, near, usual
from fluesense_trainer.identify.reactor.slip import fit_slip
from fluesense_trainer.prepare.problem import Problem

log = logging.getLogger(__name__)

SETTLING_S = 1200  # of the filter, after a start
KEPT = Template("{tag} tells little in this history, so the slip of {reagent} keeps its earlier scale.")


def with_slip(stage: Stage, earlier: Advice | None) -> tuple[Advice, list[str]]:
    """The stage's advice with its slip models and its limit, and a sentence or two for the report."""
    problem, advice = stage.problem, stage.advice
    dosing, period_s = problem.recipe.dosing, problem.recipe.period
    assert dosing and period_s
    duties = _duties(stage, period_s) if any(each.slip for each in advice.reagents) else None
    known = {(each.input, each.slip): each.slip_model for each in (earlier.reagents if earlier else ())}
    reagents = list(advice.reagents)
    remarks: list[str] = []
    for place, (reagent, control) in enumerate(zip(advice.reagents, stage.controls, strict=True)):
        if control.reactor.linear:
            continue
        found: Slip | str | None = None
        if reagent.slip and duties is not None:
            found = fit_slip(duties[:, place], problem.readings(reagent.slip), period_s)
        if (kept := known.get((reagent.input, reagent.slip))) and _is_surer(kept, found):
            found = kept.measured_from(_origin(problem, control))
            remarks.append(KEPT(reagent=reagent.input, tag=reagent.slip))
        else:
            remarks.append(_remark(reagent, found))
        if isinstance(found, Slip):
            found = found.model_copy(update={"origin": _origin(problem, control)})
            reagents[place] = reagent.model_copy(update={"slip_model": found})
    unscaled = [each.input for each in reagents if not each.slip_model]
    if dosing.slip_limit and unscaled:
        remarks.append(
            _("slip_limit is refused, since the slip of {reagents} is not known.", reagents=joined(unscaled))
        )
        log.warning("%s", remarks[-1])
    limit = None if unscaled else dosing.slip_limit
    return advice.model_copy(update={"reagents": tuple(reagents), "slip_limit": limit}), remarks


def _is_surer(kept: Slip, found: Slip | str | None) -> bool:
    """A month may hold a single test by hand, or an analyser that is down."""
    return not isinstance(found, Slip) or (kept.manual and found.manual and kept.unseen < found.unseen)


def _origin(problem: Problem, control: Control) -> Duty:
    dosing = problem.recipe.dosing
    assert dosing
    return Duty(
        gas=np.log(usual(problem, dosing.gas_flow, 1)),
        heat=usual(problem, dosing.gas_temp, 0) / HEAT_UNIT,
        inlet=np.log(control.reactor.inlet),
    )


def _duties(stage: Stage, period_s: float) -> np.ndarray:
    problem = stage.problem
    terms = [np.ascontiguousarray(each, np.float32) for each in stage.terms]
    target, stopped = problem.readings(problem.recipe.target).astype(np.float32), ~problem.running
    duties = duties_in(stage.advice, stage.controls, terms, target, stopped.astype(np.uint8), period_s)
    unsettled = near(np.append(True, stopped[1:]), round(SETTLING_S / period_s), 0)
    duties[stopped if unsettled.all() else unsettled] = np.nan
    return duties


def _remark(reagent: Reagent, found: Slip | str | None) -> str:
    names = {"reagent": reagent.input, "tag": reagent.slip}
    if found is None:
        return _("The slip of {reagent} is not measured, so only its trend from training is given.", **names)
    if not isinstance(found, Slip):
        return _(
            "Only a trend is given for the slip of {reagent}. {tag} cannot scale it: {why}.",
            why=found,
            **names,
        )
    error = float(np.hypot(found.passing, found.unseen))
    return _(
        "By {tag}, the slip of {reagent} averaged {usual:.2g}. "
        "Between readings it is estimated to about {error:.0%}.",
        usual=found.usual,
        error=error,
        **names,
    )
