"""What a dosing sensor's advice did: its time in service, the reagent used, and on against off."""

from dataclasses import dataclass, field
from math import nan, sqrt

import numpy as np

from fluesense.figures.timeline import Timeline
from fluesense.local_time import HOUR_S, QUARTER_S
from fluesense.messages import Message, Template, _
from fluesense.performance.amounts import amount_of, kg_per_kg
from fluesense.performance.matching import LEAST_QUARTERS, Contrast, cells_of, effects
from fluesense.performance.quarters import Quarters, divided
from fluesense.performance.roles import Roles

PURE = 0.9  # of a quarter, for it to count as on or off
LEAST_SWITCHES = 4
MASS_RATIO = "kg/kg"

TOO_LITTLE = Template(
    "it needs {least:g} h of each, and there were {on:g} h on and {off:g} h off. Run some days in shadow, "
    "or give the site file the PLC's `following` tag and switch the advice off every other day"
)
NO_OVERLAP = Template(
    "on and off were at different load or inlet: only {on:g} h and {off:g} h match, and {least:g} h of "
    "each are needed"
)
UNTOLD = Template(
    "The PLC did not say whether it followed (`following` in the site file), so usable advice counts as on."
)


@dataclass
class Matched:
    hours_on: float = 0.0
    hours_off: float = 0.0
    why_not: Message | None = None
    cautions: list[Message] = field(default_factory=list)
    effects: dict[str, Contrast] = field(default_factory=dict)  # reagent, reagent_per_nox, outlet and swing


@dataclass
class DosingFacts:
    service_factor: float  # of the time that the plant was not known to be shut down
    advice_share: float  # likewise; usable, whether or not the PLC got it and followed
    service_factors: dict[str, float]  # by reagent
    mean_flows: dict[str, float]
    flow_unit: str
    used: dict[str, float]  # while the gateway was scanning; NaN unless the flow's unit tells
    saved: float  # of all reagents, in the time in service, by the comparison
    used_unit: str
    reagent_per_nox: float
    reagent_per_nox_unit: str
    load: str | None
    inlets: list[str | None]
    comparison: Matched


def dosing_of(quarters: Quarters, roles: Roles, timeline: Timeline) -> DosingFacts:
    sums = {name: each.sum(axis=0) for name, each in quarters.sums.items()}
    shares, spans = timeline.shares(), (quarters.start_s, quarters.start_s + QUARTER_S)
    on_s, off_s = (
        np.column_stack([timeline.seconds(side, *spans) for side in mask.T])
        for mask in (timeline.in_service, timeline.good[:, None] & ~timeline.in_service)
    )
    flow, inlet = quarters.mean("flow").sum(axis=1), quarters.mean("inlet").mean(axis=1)
    removed = inlet - quarters.mean("reading")[:, 0]
    running = quarters.seconds("running") >= PURE * quarters.seconds("scanned")
    load_tag = _load(quarters, np.where(running, divided(flow, removed), np.nan))
    load = quarters.tags[load_tag] if load_tag else np.full(len(flow), np.nan)
    scale, unit = _removal_unit(roles, load_tag)
    removal = removed * load * scale
    weights_s = np.where(running & np.isfinite(flow + removal), quarters.seconds("scanned"), 0)
    settled = _settled(quarters, on_s), _settled(quarters, off_s)
    matched = _matched(quarters, *settled, flow, removal, np.column_stack([load, inlet]))
    if timeline.seconds(timeline.in_service.any(axis=1), *spans)[quarters.seconds("told") == 0].any():
        matched.cautions.append(UNTOLD())
    per_second, used_unit = amount_of(roles.units[roles.reagents[0]])
    change = matched.effects["reagent"].change if matched.effects else nan
    return DosingFacts(
        service_factor=shares.service_factor,
        advice_share=shares.advice_share,
        service_factors=dict(zip(roles.reagents, shares.in_service, strict=True)),
        mean_flows=dict(zip(roles.reagents, divided(sums["flow"], sums["flow_s"]).tolist(), strict=True)),
        flow_unit=roles.units[roles.reagents[0]],
        used=dict(zip(roles.reagents, (sums["flow"] * per_second).tolist(), strict=True)),
        saved=float(np.nansum(quarters.mean("flow") * on_s)) * per_second * -change / (1 + change),
        used_unit=used_unit,
        reagent_per_nox=float(divided(np.nansum(flow * weights_s), np.nansum(removal * weights_s))),
        reagent_per_nox_unit=unit,
        load=load_tag,
        inlets=roles.inlets,
        comparison=matched,
    )


def _load(quarters: Quarters, flow_per_removal: np.ndarray) -> str | None:
    """By the mass balance, the gas flow is the tag to which this is most nearly in proportion."""
    spreads = {}
    known = flow_per_removal > 0
    for tag, means in quarters.tags.items():
        if (positive := known & (means > 0)).sum() > PURE * known.sum():
            spreads[tag] = float(np.log(flow_per_removal[positive] / means[positive]).std())
    return min(spreads, key=spreads.__getitem__, default=None)


def _removal_unit(roles: Roles, load: str | None) -> tuple[float, str]:
    """What makes NOx times load a mass flow, where the units tell; and the unit of reagent over that."""
    reagent, nox, gas = (roles.units.get(tag or "", "") for tag in (roles.reagents[0], roles.target, load))
    if scale := kg_per_kg(reagent, nox, gas):
        return scale, MASS_RATIO
    return 1.0, f"{reagent or roles.reagents[0]} ÷ ({nox or roles.target} × {gas or load})" if load else ""


def _settled(quarters: Quarters, seconds: np.ndarray) -> np.ndarray:
    """Quarters that were so for every reagent, as was the one before: the plant takes time to follow."""
    pure = seconds.min(axis=1) >= PURE * QUARTER_S
    return pure & np.append(False, pure[:-1] & (np.diff(quarters.start_s) == QUARTER_S))


def _matched(
    quarters: Quarters,
    on: np.ndarray,
    off: np.ndarray,
    flow: np.ndarray,
    removal: np.ndarray,
    conditions: np.ndarray,
) -> Matched:
    if not np.isfinite(conditions).all(axis=1).any():
        return Matched(
            why_not=_(
                "the history does not show the inlet or the load; name their tags with --inlet and --load"
            )
        )
    rows = np.flatnonzero((on | off) & np.isfinite(flow) & (removal > 0))
    if (matched := _counted(on[rows], TOO_LITTLE)).why_not:
        return matched
    cells = cells_of(on[rows], *conditions[rows].T)
    rows, cells = rows[cells >= 0], cells[cells >= 0]
    if (matched := _counted(on := on[rows], NO_OVERLAP)).why_not:
        return matched
    deviation, squares = (quarters.mean(name)[rows, 0] for name in ("deviation", "squared_deviation"))
    centre = np.where(on, deviation[on].mean(), deviation[~on].mean())  # each may hold its own level
    outcomes = {
        "reagent": flow[rows],
        "reagent_per_nox": flow[rows] / removal[rows],
        "outlet": quarters.mean("reading")[rows, 0],
        "swing": squares - 2 * centre * deviation + centre**2,
    }
    with np.errstate(divide="ignore", invalid="ignore"):
        matched.effects = effects(on, cells, conditions[rows], outcomes)
    matched.effects["swing"] = _rooted(matched.effects["swing"])
    if np.count_nonzero(np.diff(on)) < LEAST_SWITCHES:
        matched.cautions.append(
            _(
                "On and off were separate periods, so a change of catalyst, fuel or calibration between "
                "them counts as the advice's. Switch every other day to rule that out."
            )
        )
    return matched


def _counted(on: np.ndarray, if_too_few: Template) -> Matched:
    hours_on, hours_off, least = (
        int(count) * QUARTER_S / HOUR_S for count in (on.sum(), (~on).sum(), LEAST_QUARTERS)
    )
    enough = min(hours_on, hours_off) >= least
    return Matched(
        hours_on, hours_off, None if enough else if_too_few(on=hours_on, off=hours_off, least=least)
    )


def _rooted(variance: Contrast) -> Contrast:
    on, off, *ratios = (sqrt(max(each, 0)) for each in (*variance[:2], *(1 + each for each in variance[2:])))
    return Contrast(on, off, *(ratio - 1 for ratio in ratios))
