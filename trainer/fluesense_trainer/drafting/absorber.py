"""Drafts `[absorber]`: the inlet and pH by name and level, and the pumps by what their switches do."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

import numpy as np

from fluesense._scan import MAX_REAGENTS
from fluesense.messages import Message, _
from fluesense_trainer.data import words
from fluesense_trainer.drafting.roles import naming
from fluesense_trainer.drafting.roles.evidence import Tags

INLET_LEVEL = 5  # at least this times the target's
SWITCH_S = 600  # within this the outlet has shown a switch
LEAST_STEP = 0.15  # in the outlet's logarithm
RUNNING_SPREAD = 0.6  # a running motor's current or power stays above this share of its most
ALIKE = 0.7  # of two labels
EXPLAINED = 0.98  # of the pumps' total power, by which of them run
GUESSED_KW, USUAL_LIMIT = 1000, 35  # the limit is China's ultra-low one, in mg/Nm3
PH_LEVELS, PH_RANGE = (4.0, 7.0), (5.0, 5.7)

_PUMP = re.compile(r"pump|泵|\dhtd\d+ap", re.IGNORECASE)
_RECIRCULATION = re.compile(r"circ|spray|循环|喷淋", re.IGNORECASE)
_AVAILABLE = re.compile(r"avail[a-z]*|ready|permi[a-z]*|standby|可用|允许|就绪|备妥", re.IGNORECASE)
_OTHER_STATE = re.compile(r"fault|trip|alarm|stop|remote|故障|跳闸|报警|停|远方", re.IGNORECASE)
_POWER = re.compile(r"power|(?<![a-z])kw(?![a-z])|功率", re.IGNORECASE)
_PH = re.compile(r"(?<![a-z])ph(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class AbsorberDraft:
    keys: dict[str, Any]
    remarks: dict[str, Message]  # by key, on what is only a guess

    @property
    def tags(self) -> list[str]:
        """Those that need a table of their own, if they are purged or have a unit."""
        return [self.keys[key] for key in ("inlet", "gas_flow", "ph") if self.keys.get(key)]


def draft_absorber(tags: Tags) -> AbsorberDraft | None:
    """`tags` includes those that never change, since a pump may never have switched."""
    labels, table = tags.labels, tags.table
    if not tags.period_s or naming.gas_of(labels[tags.target]) != "so2":
        return None
    levels = {name: float(np.nanmedian(table[name])) for name in labels if np.isfinite(table[name]).any()}
    names = [name for name in tags.names if name in levels]
    gases = [name for name in names if naming.gas_of(labels[name]) == "so2" and name in tags.analysers]
    inlets = [name for name in gases if levels[name] > INLET_LEVEL * levels.get(tags.target, np.inf)]
    switches = [name for name in names if _is_switched(table[name])]
    if not inlets or len(pumps := _pumps(tags, switches)) < 2:
        return None
    flows = [name for name in names if naming.is_gas_flow(labels[name])]
    flows += [name for name in names if words.LOAD.search(labels[name]) and not _PUMP.search(labels[name])]
    measured = _powers(tags, pumps, names)
    keys: dict[str, Any] = {"inlet": inlets[0], "gas_flow": next(iter(flows), ""), "limit": USUAL_LIMIT}
    remarks = {"limit": _("the permit's, on the hour's mean and on the target's O2 basis")}
    if not flows:
        remarks["gas_flow"] = _("name the gas flow, or else the load")
    permits = [name for name in switches if _AVAILABLE.search(labels[name])]
    keys["pumps"] = {name: {"kw": measured.get(name, GUESSED_KW)} for name in pumps}
    for name in permits:
        likeness = {pump: _likeness(_AVAILABLE.sub("", labels[name]), labels[pump]) for pump in pumps}
        if len(best := [pump for pump in pumps if likeness[pump] == max(likeness.values())]) == 1:
            keys["pumps"][best[0]].setdefault("available", name)
    if measured.keys() != {*pumps}:
        remarks["pumps"] = _("{kw} kW is only a guess: give each motor's power", kw=GUESSED_KW)
    elif sum(np.nanmin(table[name]) > 0 for name in pumps) > 1:
        remarks["pumps"] = _("pumps that never stopped were given equal power: check it")
    running = (table.select(pumps) > 0).sum(axis=1)
    keys["least_running"] = min(max(int(np.quantile(running[running > 0], 0.002)), 2), len(pumps) - 1)
    remarks["least_running"] = _("by the history; see the operating rules too")
    probes = [
        name for name in names if _PH.search(labels[name]) and not words.is_named_as_setting(labels[name])
    ]
    probes = [name for name in probes if PH_LEVELS[0] < levels[name] < PH_LEVELS[1]]
    if probes:
        low, high = np.nanquantile(table[probes[0]], [0.02, 0.98]).round(1).clip(*PH_RANGE).tolist()
        keys["ph"] = probes[0]
        if low < high and len(pumps) < MAX_REAGENTS:
            keys["ph_range"] = [low, high]
            remarks["ph_range"] = _("remove it to leave pH to the operators")
    return AbsorberDraft(keys, remarks)


def _is_switched(readings: np.ndarray) -> bool:
    """A flag, or a current or power that is 0 at rest."""
    running = readings[np.isfinite(readings) & (readings != 0)]
    if not len(running):
        return True
    low, high = np.quantile(running, [0.02, 0.98])
    return bool(low > RUNNING_SPREAD * high and (high == 1 or (readings == 0).any()))


def _likeness(label: str, other: str) -> float:
    return SequenceMatcher(None, words.fold(label), words.fold(other)).ratio()


def _pumps(tags: Tags, switches: list[str]) -> list[str]:
    """Those whose start lowers the outlet, and those that never switched and are named like them."""
    labels, outlet, span = tags.labels, tags.table[tags.target], max(round(SWITCH_S / tags.period_s), 1)
    logs = np.log(np.maximum(outlet, 0.05 * np.nanmedian(outlet)))
    states = {name: np.sign(tags.table[name]) for name in switches if not _AVAILABLE.search(labels[name])}
    found, still = list[str](), []
    for name, state in states.items():
        moves = np.nan_to_num(np.diff(state))
        rows = np.flatnonzero(moves)
        steps = (logs[(rows + span).clip(max=len(logs) - 1)] - logs[(rows - 1).clip(0)]) * moves[rows]
        if not len(steps := steps[np.isfinite(steps)]):
            still.append(name)
        elif np.median(steps) < -LEAST_STEP and (len(steps) > 2 or _PUMP.search(labels[name])):
            twins = [each for each in found if np.nanmean(states[each] != state) < 0.01]
            found += [name] * (not twins)  # a pump may have both a flag and a current

    def belongs(name: str) -> bool:
        label = labels[name]
        if not _PUMP.search(label) or _OTHER_STATE.search(label):
            return False
        if not found:
            return bool(_RECIRCULATION.search(label))
        return any(
            len(label) == len(labels[each]) and _likeness(label, labels[each]) > ALIKE for each in found
        )

    return [name for name in states if name in found or (name in still and belongs(name))][:MAX_REAGENTS]


def _powers(tags: Tags, pumps: list[str], names: list[str]) -> dict[str, int]:
    """From tags of power that follow the pumps, whether each pump has one or all share one."""
    running = np.abs(np.sign(tags.table.select(pumps))).astype(float)
    kw = np.zeros(len(pumps))
    for name in (
        name for name in names if _POWER.search(tags.labels[name]) and _PUMP.search(tags.labels[name])
    ):
        power = tags.table[name].astype(float)
        rows = np.isfinite(power + running.sum(axis=1))
        each = np.linalg.lstsq(running[rows], power[rows])[0]
        if np.var(power[rows] - running[rows] @ each) < (1 - EXPLAINED) * np.var(power[rows]):
            kw = np.maximum(kw, each)
    known = kw > 0.2 * kw.max()
    return {
        name: int(round(each, -1))
        for name, each, is_known in zip(pumps, kw, known, strict=True)
        if is_known and each > 50
    }
