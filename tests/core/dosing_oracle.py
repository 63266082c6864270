"""The filter and the planner of docs/equations.md, in plain NumPy, with whole matrices."""

from types import SimpleNamespace

import numpy as np
from scipy.optimize import lsq_linear

STORED, SHOWN, STRENGTH, PROBE, ACTIVITY, STATES = range(6)
FIRST_DOUBT = 0.1


def scheduled(reactor, inlet, gas, heat):
    def of(name):
        slopes = getattr(reactor, f"{name}_by_gas"), getattr(reactor, f"{name}_by_heat", 0)
        return getattr(reactor, name) * gas ** slopes[0] * np.exp(slopes[1] * heat)

    waste = 0 if reactor.linear else of("waste") * (inlet / reactor.inlet) ** reactor.waste_by_inlet
    return SimpleNamespace(
        inlet=inlet, waste=waste, **{each: of(each) for each in ("feed", "capacity", "potential")}
    )


def balance(reactor, at, stored, activity):
    """The outlet, its slopes in the store and in the activity, the waste, and the stiffness."""
    if reactor.linear:
        return -stored, -1, 0, 0, 1
    potential = at.potential * np.exp(activity)
    units = potential * -np.expm1(-stored)
    outlet, waste = at.inlet * np.exp(-units), at.waste * (stored / reactor.stored) ** reactor.waste_order
    slope = -outlet * (potential - units)
    return outlet, slope, -outlet * units, waste, reactor.waste_order * waste / stored - slope


def advance(reactor, at, stored, strength, activity, flow, scans):
    """The store, and its slopes."""
    outlet, _, by_activity, waste, stiffness = balance(reactor, at, stored, activity)
    lags = scans * stiffness / at.capacity
    kept = 1 / (1 + lags + lags**2 / 2)
    step = (1 - kept) / stiffness
    if reactor.linear:
        per_flow, feed, by_strength = at.feed, at.feed * flow + reactor.inlet * strength, reactor.inlet
    else:
        per_flow = at.feed * np.exp(strength)
        feed = by_strength = per_flow * flow
    change = step * (feed - at.inlet + outlet - waste)
    stored = (
        stored + change if reactor.linear else np.clip(stored + np.clip(change, -stored / 2, 1), 0.005, 12)
    )
    slopes = {"flow": per_flow, "strength": by_strength, "activity": by_activity, "feed": 1}
    return stored, SimpleNamespace(stored=kept, **{name: step * each for name, each in slopes.items()})


class Filter:
    def __init__(self, controls, stack, first_terms):
        self.controls, self.stack = controls, stack
        self.x, deviations = np.zeros((2, STATES * len(controls) + 1))
        self.fed = [
            [terms.flow] * (sum(each.past_spans) + 1)
            for each, terms in zip(controls, first_terms, strict=True)
        ]
        self.weights = np.zeros(len(self.x))
        for side, (control, terms) in enumerate(zip(controls, first_terms, strict=True)):
            reactor, own = control.reactor, slice(STATES * side, STATES * (side + 1))
            at = scheduled(reactor, terms.inlet, terms.gas, terms.heat)
            if reactor.linear:
                stored, size = -terms.reading, reactor.inlet
                strength = (at.inlet - terms.reading - at.feed * terms.flow) / reactor.inlet
            else:
                stored = size = -np.log(1 - np.log(at.inlet / terms.reading) / at.potential)
                strength = 0
            self.x[own] = stored, terms.reading, strength, 0, 0
            deviations[own] = FIRST_DOUBT * np.array([size, terms.reading, 1, 0, 0])
            self.weights[own][SHOWN] = control.weight
        if stack:
            self.x[-1], deviations[-1] = stack.offset, stack.noise
        self.P, self.mixed, self.corrected = np.diag(deviations**2), None, 0

    def step(self, rows, target):
        for side, terms in enumerate(rows):
            self._predict(side, terms)
            reactor, slopes = self.controls[side].reactor, np.eye(len(self.x))[STATES * side + SHOWN]
            self._correct(slopes, terms.reading - slopes @ self.x, reactor.reading_noise)
        if stack := self.stack:
            before = self.weights @ self.x
            mixed = self.mixed = self.mixed or [before] * (stack.dead_scans + 1)
            mixed.append(mixed[-1] + stack.rate * (before - self.corrected - mixed[-1]))
            self.P[-1, -1] += stack.offset_noise**2
            expected = mixed[-1 - stack.dead_scans] + self.corrected + self.x[-1]
            self._correct(self.weights + np.eye(len(self.x))[-1], target - expected, stack.noise)
            self.corrected += self.weights @ self.x - before

    def _predict(self, side, terms):
        reactor, fed, own = (
            self.controls[side].reactor,
            self.fed[side],
            slice(STATES * side, STATES * (side + 1)),
        )
        at = scheduled(reactor, terms.inlet, terms.gas, terms.heat)
        fed.append(fed[-1] + reactor.grid_rate * (terms.flow - fed[-1]))
        flow = fed[-1 - sum(self.controls[side].past_spans)]
        stored, shown, strength, probe, activity = self.x[own]
        stored, by = advance(reactor, at, stored, strength, activity, flow, 1)
        outlet, by_stored, by_activity, *_ = balance(reactor, at, stored, activity)
        rate = reactor.probe_rate
        seen = rate * (1 if reactor.linear else np.exp(probe))
        self.x[own] = (
            stored,
            (1 - rate) * shown + seen * outlet,
            strength * reactor.drift_fading,
            probe * reactor.probe_fading,
            activity * reactor.drift_fading,
        )

        store, analyser = np.eye(len(self.x)), np.eye(len(self.x))
        store[own, own][STORED] = by.stored, 0, by.strength, 0, by.activity
        analyser[own, own][SHOWN] = seen * by_stored, 1 - rate, 0, seen * outlet, seen * by_activity
        analyser[own, own][PROBE, PROBE] = reactor.probe_fading
        analyser[own, own][STRENGTH, STRENGTH] = analyser[own, own][ACTIVITY, ACTIVITY] = reactor.drift_fading
        first, second = np.zeros((2, len(self.x)))
        first[own][STORED] = by.feed * reactor.feed_noise
        shortfall = max(-self.x[own][STRENGTH] / FIRST_DOUBT, 0)
        second[own][STRENGTH:] = (
            reactor.strength_noise,
            reactor.probe_noise,
            shortfall * reactor.activity_noise,
        )
        self.P = analyser @ (store @ self.P @ store.T + np.diag(first**2)) @ analyser.T + np.diag(second**2)

    def _correct(self, slopes, innovation, noise):
        if np.isfinite(innovation):
            gain = self.P @ slopes / (slopes @ self.P @ slopes + noise**2)
            self.x += gain * innovation
            self.P -= np.outer(gain, slopes @ self.P)


def span_means(start, goals, rate, spans):
    """Of a lag that is stepped scan by scan."""
    level, means = start, []
    for goal, scans in zip(goals, spans, strict=True):
        means.append(np.mean([level := level + rate * (goal - level) for _ in range(scans)], axis=0))
    return np.array(means)


def residuals(control, outset, forecast, demands):
    """Those whose squares the plan adds up, and their slopes in the demands as the planner takes them."""
    reactor, spans, units = control.reactor, np.array(control.spans), np.eye(len(demands))

    def fed(flow, grid, asked):
        return span_means(grid, span_means(flow, asked, control.supply_rate, spans), reactor.grid_rate, spans)

    stored, strength, activity = (outset["reactor"][each] for each in ("stored", "strength", "activity"))
    probe, aim, stores, misses, slopes = outset["probe_error"], outset["aim"], 0, [], []
    feeds = zip(spans, forecast, fed(outset["flow"], outset["grid"], demands), fed(0, 0, units), strict=True)
    for scans, (inlet, gas), flow, by_demands in feeds:
        at = scheduled(reactor, inlet, gas, outset["heat"])
        stored, by = advance(reactor, at, stored, strength, activity, flow, scans)
        stores = by.stored * stores + by.flow * by_demands
        probe *= 1 - scans * (1 - reactor.probe_fading)
        factor = 1 if reactor.linear else np.exp(probe)
        outlet, gain = factor * np.array(balance(reactor, at, stored, activity)[:2])
        if outlet < aim and not reactor.linear:
            gain = min(gain, aim * (np.log(inlet * factor / aim) - at.potential * np.exp(activity)))
        misses.append(scans**0.5 * (outlet - aim))
        slopes.append(scans**0.5 * gain * stores)
    prices = np.sqrt(control.price / np.append(1, (spans[:-1] + spans[1:]) / 2))
    moves = prices * np.diff(demands, prepend=outset["last"])
    return np.append(misses, moves), np.vstack([slopes, prices[:, None] * np.diff(units, axis=0, prepend=0)])


def bounds(control, outset):
    reach = outset["max_step"] * np.cumsum([1, *control.spans[:-1]])
    return [np.clip(outset[end], outset["last"] - reach, outset["last"] + reach) for end in ("low", "high")]


def plan(control, outset, forecast, scans):
    low, high = bounds(control, outset)
    demands = np.clip(outset["last"], low, high)
    for _ in range(scans):
        misses, slopes = residuals(control, outset, forecast, demands)
        demands = lsq_linear(slopes, slopes @ demands - misses, (low, high + 1e-12), "bvls", tol=1e-14).x
    return demands
