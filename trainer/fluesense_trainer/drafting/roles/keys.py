"""The keys of [dosing] for the roles that were found."""

from typing import Any

from fluesense.messages import Message, _, joined
from fluesense_trainer.data.table import Table
from fluesense_trainer.drafting.roles.evidence import Tags
from fluesense_trainer.drafting.roles.search import Roles
from fluesense_trainer.prepare.dirt.stretches import quantiles

HEADROOM = 1.25
STEPS_IN_RANGE = 25
MOST_OFFERED = 5


def dosing_keys(tags: Tags, set_points: list[str], roles: Roles) -> dict[str, Any]:
    """With the set point, ranges and steps that the history shows."""
    table = tags.table
    low, usual, high = quantiles(table[tags.target], 0.25, 0.5, 0.75)
    wanted = [name for name in set_points if low <= quantiles(table[name], 0.5)[0] <= high]
    shared = roles.shared | {"setpoint": wanted[0] if len(wanted) == 1 else _rounded(usual)}
    sides = {reagent: keys | _moves(table, reagent) for reagent, keys in roles.sides.items()}
    if len(sides) > 1:
        return shared | {"inputs": sides}
    ((reagent, keys),) = sides.items()
    return {"input": reagent} | shared | keys


def dosing_reason(roles: Roles, target: str) -> Message:
    reagent, keys = next(iter(roles.sides.items()))
    if "inlet" not in keys:
        return _("{reagent} seems to be the reagent, and lowers the target", reagent=reagent)
    return _(
        "{reagent} keeps in step with {gas_flow} x ({inlet} - {target}), as a reagent does",
        reagent=reagent,
        gas_flow=roles.shared.get("gas_flow") or _("the gas flow"),
        inlet=keys["inlet"],
        target=target,
    )


def open_roles(roles: Roles) -> list[Message]:
    return [
        _("The history does not show which tag is {key}: {tags}.", key=key, tags=joined(names[:MOST_OFFERED]))
        if names
        else _("No tag was found for {key}, which each side needs.", key=key)
        for key, names in roles.open.items()
    ]


def _moves(table: Table, reagent: str) -> dict[str, Any]:
    top = _rounded(HEADROOM * quantiles(table[reagent], 0.99)[0])
    return {"range": [0, top], "max_step": _rounded(top / STEPS_IN_RANGE)}


def _rounded(number: float) -> float:
    rounded = float(f"{number:.2g}")
    return int(rounded) if rounded.is_integer() else rounded
