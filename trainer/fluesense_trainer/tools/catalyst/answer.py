"""What `fluesense catalyst` tells: as plain JSON, and as text made from that."""

import logging
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from fluesense.messages import Template, _
from fluesense_trainer.methods.published.algorithms.voting import ROUNDS
from fluesense_trainer.regression.scaling import covering
from fluesense_trainer.tools.catalyst.designs import Designs, implied_efficiency
from fluesense_trainer.tools.catalyst.sizing import fit_sizing, vote_on

log = logging.getLogger(__name__)

FORMAT = 1
ROUNDING = 1e-6  # the table is read as float32
MOST_DISAGREEMENT = 0.02  # of full removal
AREA_VELOCITIES_M_H = (2, 50)  # gas flow over surface; over volume it is some thousands

DISAGREES = Template("{name} = {value:g}, but inlet and outlet NOx give {implied:.3g}; check the duty.")


@threadpool_limits.wrap(1)  # on matrices this small, BLAS threads only wait for each other
def answer(designs: Designs, duty: Mapping[str, float]) -> dict[str, Any]:
    """With no duty, what the table alone shows."""
    log.info("voting on %d designs", len(designs.rows))
    verdict = vote_on(designs)
    trusted, roles = ~verdict.bad, designs.roles
    by_law = {roles["gas"], roles["efficiency"]}
    varied = [name for name, values in designs.columns.items() if np.ptp(values[trusted]) or name in by_law]
    log.info("fitting the correction")
    fit = fit_sizing(designs, trusted, [name for name in varied if name in duty or not duty])
    used = {*by_law, *fit.sizing.names}
    volume = float(fit.sizing.volume({n: np.array([v]) for n, v in duty.items()})[0]) if duty else None
    factor = float(np.exp(covering(fit.errors)))
    errors = {"model": fit.errors, "law": fit.law_errors, "mean": fit.mean_errors}
    return {
        "format": FORMAT,
        "volume": volume,
        "lower": volume and volume / factor,
        "upper": volume and volume * factor,
        "columns": roles,
        "duty": duty,
        "not_given": [name for name in varied if duty and name not in duty],
        "warnings": list(_warnings(designs, trusted, duty)),
        "designs": int(trusted.sum()),
        "hidden_units": fit.hidden_units,
        "mean_relative_error": {name: float(np.abs(np.expm1(-e)).mean()) for name, e in errors.items()},
        "influences": {name: vars(each) | {"used": name in used} for name, each in fit.influences.items()},
        "suspect_rows": [
            {
                "row": int(designs.rows[place]),
                "recorded": float(designs.volume[place]),
                "expected": float(verdict.expected[place]),
                "votes": int(verdict.votes[place]),
            }
            for place in np.flatnonzero(verdict.bad)
        ],
        "notes": [*designs.notes, *_unit_notes(designs)],
    }


def _warnings(designs: Designs, trusted: np.ndarray, duty: Mapping[str, float]) -> Iterator[str]:
    for name, value in duty.items():
        low, high = designs.columns[name][trusted].min(), designs.columns[name][trusted].max()
        if not low - ROUNDING * abs(low) <= value <= high + ROUNDING * abs(high):
            yield _(
                "{name} = {value:.7g} is outside the table's range, {low:.7g} to {high:.7g}, so the error "
                "may be larger than the interval says.",
                name=name,
                value=value,
                low=low,
                high=high,
            )
    name, implied = designs.roles["efficiency"], implied_efficiency(duty, designs)
    if implied is not None and abs(implied - duty[name]) > MOST_DISAGREEMENT * designs.full_removal:
        yield DISAGREES(name=name, value=duty[name], implied=implied)


def _unit_notes(designs: Designs) -> Iterator[str]:
    low, high = AREA_VELOCITIES_M_H
    if low < np.median(designs.columns[designs.roles["gas"]] / designs.volume) < high:
        yield _(
            "If the gas flow is in m3/h, this table's volumes are hundreds of times too large to be m3. "
            "They may be m2 of surface."
        )


def _amount(number: float) -> str:
    """To four figures, with no exponent."""
    return f"{float(f'{number:.4g}'):,.12g}"


def as_text(facts: dict[str, Any]) -> Iterator[str]:
    if facts["volume"] is None:
        yield "For a volume, add a duty as NAME=VALUE pairs: gas, efficiency and any other columns."
    else:
        volume, lower, upper = (_amount(facts[key]) for key in ("volume", "lower", "upper"))
        yield f"Volume: {volume} (90% interval {lower} to {upper})"
        yield f"in the unit of the table's column {facts['columns']['volume']!r}."
    yield from (f"WARNING: {warning}" for warning in facts["warnings"])
    errors, units = facts["mean_relative_error"], facts["hidden_units"]
    correction = f"a correction by nets of {units} tanh units" if units else "no correction, as none helps"
    yield f"\nThe law V = -Q ln(1 - efficiency) / k with {correction}, from {facts['designs']} designs."
    yield (
        f"Mean error on designs left out in turn: {errors['model']:.1%} "
        f"(the law alone {errors['law']:.1%}, the mean volume {errors['mean']:.0%})."
    )
    if facts["not_given"]:
        yield f"Not given, and so not used: {', '.join(facts['not_given'])}."
    yield "\nImpact  Volume for +1%  Column"
    for name, each in facts["influences"].items():
        dropped = "" if each["used"] else " (dropped)"
        yield f"{each['impact']:6.2f}  {each['elasticity']:+13.2f}%  {name}{dropped}"
    yield f"\nSuspect rows{', which were left out:' if facts['suspect_rows'] else ': none.'}"
    for each in facts["suspect_rows"]:
        yield (
            f"  row {each['row']}: recorded {each['recorded']:,.7g}, expected about "
            f"{_amount(each['expected'])} ({each['votes']} of {ROUNDS} votes)"
        )
    yield from (f"Note: {note}" for note in facts["notes"])
