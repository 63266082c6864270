"""Tells a reagent's measured flow from its demand, its valve and all else that moves with it."""

import numpy as np

from fluesense_trainer.data import words
from fluesense_trainer.drafting.roles import naming
from fluesense_trainer.drafting.roles.evidence import MOST_CANDIDATES, RESTATED, RIVAL_MISFIT, Evidence
from fluesense_trainer.prepare.dirt.calibrations import FULLY_OPEN, VALVE_PLAY

CLEAR_LEAD_ROWS = 0.3
FOLLOWING_SHARE = 0.05  # within which a flow keeps to its demand
RESTATED_BY_SETTING = 0.97


def reagent_choices(seen: Evidence) -> list[list[str]]:
    """For each, the tags that it may be: one that is named so, or else those that one inlet drives."""
    named = [name for name in seen.tags.names if naming.is_reagent(seen.labels[name])]
    if named := [name for name in named if name in seen.balancing] or named:
        named = [name for name in named if not naming.is_total(seen.labels[name])] or named
        return [[name] for name in _without_twins(seen, named[:MOST_CANDIDATES])]
    driven: dict[str, dict[str, float]] = {}
    for name in seen.balancing[:MOST_CANDIDATES]:
        if naming.may_be_flow(seen.labels[name]):
            misfit, inlet = min((each.min(), inlet) for inlet, each in seen.misfits[name].items())
            driven.setdefault(inlet, {})[name] = np.log(misfit)
    return [_measured_flows(seen, misfits) for misfits in driven.values()]


def demands_of(seen: Evidence, reagents: list[str]) -> list[str]:
    """A command in percent is the valve's, and is not the flow that was asked for."""

    def is_demand(name: str) -> bool:
        flows = [each for each in reagents if seen.balances.mismatch(each, name) < FOLLOWING_SHARE]
        if words.DEMAND.search(label := seen.labels[name]) or words.SET_POINT.search(label):
            return bool(flows)
        return not words.is_named_as_position(label) and any(
            seen.is_equal(each, name) and seen.lead(name, each) > 0 for each in flows
        )

    return [name for name in seen.tags.names if name not in reagents and is_demand(name)]


def consequences(seen: Evidence, reagents: list[str]) -> list[str]:
    """The valves, demands, totals and ratios of these reagents, and the slip."""
    names = [name for name in seen.tags.names if name not in (*reagents, *seen.named_gases)]
    likeness = seen.balances.likeness(names, reagents).max(axis=1) * seen.balances.is_long_enough

    def follows(name: str, alike: float) -> bool:
        label = seen.labels[name]
        if name in seen.balancing or naming.follows_the_dose(label) or naming.is_slip(label):
            return True
        least = RESTATED_BY_SETTING if words.is_named_as_setting(label) else RESTATED
        return alike > least and not words.LOAD.search(label)

    return [name for name, alike in zip(names, likeness, strict=True) if follows(name, alike)]


def _measured_flows(seen: Evidence, misfits: dict[str, float]) -> list[str]:
    """A flow has its demand's size, and moves after that and after its valve, which is in percent."""
    names = [name for name in misfits if misfits[name] < min(misfits.values()) + RIVAL_MISFIT]
    equal = [name for name in names if any(seen.is_equal(name, each) for each in {*names} - {name})]
    names = equal or names
    names = [name for name in names if all(seen.lead(name, each) < CLEAR_LEAD_ROWS for each in names)]
    return [name for name in names if np.nanmax(seen.table[name]) > FULLY_OPEN + VALVE_PLAY] or names


def _without_twins(seen: Evidence, names: list[str]) -> list[str]:
    """Of tags that read the same, the last to move: the others are its demand, or a second meter."""
    kept = list(names)
    for name in reversed(names):
        twins = [each for each in kept if each != name and seen.is_equal(name, each)]
        if any(seen.lead(name, each) > -CLEAR_LEAD_ROWS for each in twins):
            kept.remove(name)
    return kept
