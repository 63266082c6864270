"""What `fluesense catalyst` tells: as plain JSON, and as text made from that."""

import logging
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from fluesense.messages import Template, _, joined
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
    log.info(_("voting on {count} designs", count=len(designs.rows)))
    verdict = vote_on(designs)
    trusted, roles = ~verdict.bad, designs.roles
    by_law = {roles["gas"], roles["efficiency"]}
    varied = [name for name, values in designs.columns.items() if np.ptp(values[trusted]) or name in by_law]
    log.info(_("fitting the correction"))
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
        yield _("For a volume, add a duty as NAME=VALUE pairs: gas, efficiency and any other columns.")
    else:
        yield _(
            "Volume: {volume} (90% interval {lower} to {upper})",
            **{key: _amount(facts[key]) for key in ("volume", "lower", "upper")},
        )
        yield _("in the unit of the table's column {name!r}.", name=facts["columns"]["volume"])
    yield from (_("WARNING: {warning}", warning=warning) for warning in facts["warnings"])
    units = facts["hidden_units"]
    correction = (
        _("a correction by nets of {units} tanh units", units=units)
        if units
        else _("no correction, as none helps")
    )
    yield ""
    yield _(
        "The law V = -Q ln(1 - efficiency) / k with {correction}, from {designs} designs.",
        correction=correction,
        designs=facts["designs"],
    )
    yield _(
        "Mean error on designs left out in turn: {model:.1%} (the law alone {law:.1%}, the mean volume "
        "{mean:.0%}).",
        **facts["mean_relative_error"],
    )
    if facts["not_given"]:
        yield _("Not given, and so not used: {names}.", names=joined(facts["not_given"]))
    yield from ("", _("Impact  Volume for +1%  Column"))
    for name, each in facts["influences"].items():
        yield f"{each['impact']:6.2f}  {each['elasticity']:+13.2f}%  {name}" + (
            "" if each["used"] else _(" (dropped)")
        )
    yield from (
        "",
        _("Suspect rows, which were left out:") if facts["suspect_rows"] else _("Suspect rows: none."),
    )
    for each in facts["suspect_rows"]:
        yield _(
            "  row {row}: recorded {recorded:,.7g}, expected about {expected} ({votes} of {rounds} votes)",
            **each | {"expected": _amount(each["expected"])},
            rounds=ROUNDS,
        )
    yield from (_("Note: {note}", note=note) for note in facts["notes"])
