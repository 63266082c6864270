"""Two short programs that do our job another way: a grey-box controller, and a diagnosis by parity equations.

Like the reference plants, they are read from ../shared. They need numba and pandas.
"""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache as remembered
from types import ModuleType, SimpleNamespace

import numpy as np

from benchmarks import cache
from benchmarks.scorecard.cases import Case
from benchmarks.scorecard.diagnosis import blame
from benchmarks.scorecard.figures import Row
from benchmarks.scorecard.models import trained_model
from benchmarks.scorecard.reference import UreaRig, shared_module
from benchmarks.scorecard.rigs import SCORED_H, Rig, purge_flag
from benchmarks.scorecard.runs import Run
from fluesense._scan import Grade, Output

SOURCES = ("benchmarks/scorecard/rivals.py", "../shared/rivals")
MOVE_PRICES = tuple(30 * 5.0**step for step in range(-4, 4))
USUAL_PRICE = MOVE_PRICES.index(30)


def greybox() -> ModuleType:
    os.environ.setdefault("NUMBA_CACHE_DIR", str(cache.FOLDER / "numba"))
    return shared_module("rivals", "greybox")


def columns(rig: Rig) -> dict[str, np.ndarray]:
    history = rig.history(rig.days)
    return {name: history[name].astype(float) for name in history.names}


class Greybox:
    """With the face of a `Sensor` that always advises."""

    suspects = ()

    def __init__(self, rig: Rig, move_price: float) -> None:
        model = cache.cached(f"greybox {rig.name}", (*rig.sources, *SOURCES), lambda: self.identified(rig))
        least, most = rig.sides[0].range
        self.controller = greybox().Controller(model, rig.setpoint, most, move_price, least)
        self.reagents = tuple(side.reagent for side in rig.sides)

    @staticmethod
    def identified(rig: Rig) -> dict:
        import pandas

        def analyser(tag: str) -> tuple[str, str]:
            return tag, purge_flag(tag)

        history = columns(rig)
        roles = {
            "gas": rig.gas_flow,
            "temp": rig.gas_temp,
            "boiler": [tag for tag in rig.boiler if np.ptp(history[tag])],
            "stack": analyser(rig.target) if rig.sides[0].outlet else None,
            "priors": {} if rig.sides[0].reagent.startswith("nh3") else greybox().OZONE,
            "sides": [
                {
                    "flow": side.reagent,
                    "inlet": analyser(side.inlet),
                    "outlet": analyser(side.outlet or rig.target),
                }
                for side in rig.sides
            ],
        }
        return greybox().identify(pandas.DataFrame(history), roles)

    def step(self, row: Mapping[str, float]) -> SimpleNamespace:
        flows = self.controller.step(row)
        estimate = dict.fromkeys(["value", "lower", "upper"], math.nan)
        verdict = {"grade": Grade.GOOD, "quality": "good", "bits": 0, "reasons": (), "fault": None}
        return SimpleNamespace(
            **estimate, **verdict, advice=flows[0], advices=dict(zip(self.reagents, flows, strict=True))
        )


def at_equal_travel(rig: Rig) -> Iterator[Row]:
    """Its RMS is interpolated between two prices of a move, whose travels lie either side of ours."""

    @remembered
    def rival(price: int) -> tuple[float, float]:
        def scores() -> tuple[float, float]:
            run = rig.run(Greybox(rig, MOVE_PRICES[price])).after()
            return run.travel, run.rms

        return cache.cached(
            f"greybox {rig.name} {SCORED_H} {MOVE_PRICES[price]}", (*rig.sources, *SOURCES), scores
        )

    ours, own = rig.run(trained_model(rig).sensor()).after(), rig.own().after()
    price, stride = USUAL_PRICE, 1 if rival(USUAL_PRICE)[0] > ours.travel else -1
    while 0 < price + stride < len(MOVE_PRICES) - 1 and stride * (rival(price + stride)[0] - ours.travel) > 0:
        price += stride
    travels, rmss = np.log(sorted([rival(price), rival(price + stride)])).T
    theirs = math.exp(np.interp(math.log(ours.travel), travels, rmss))
    measures = {"against_greybox": ours.rms / theirs}
    yield Row(
        "",
        measures,
        f"it gets {theirs / own.rms:.2f} of the PID's RMS, at {ours.travel / own.travel:.2f} of its travel",
    )


class ParityDiagnosis:
    """With the face of a `Sensor` that only names suspects."""

    reagents = ()

    def __init__(self, model: object) -> None:
        self.diagnosis = shared_module("rivals", "diagnosis").Diagnosis(model)

    def step(self, row: Mapping[str, float]) -> Output:
        self.suspects = [(tag, "") for tag in self.diagnosis.step(row).suspects]
        return Output()


def parity_model(rig: UreaRig) -> object:
    rival = shared_module("rivals", "diagnosis")
    return rival.learn(columns(rig), rival.scr_roles("ab"[: len(rig.sides)]))


def parity_diagnosis(rig: UreaRig, cases: Sequence[Case]) -> Iterator[Row]:
    """The plant stays under its own control. Unlike our recipe, the rival also reads the valves."""
    model = remembered(lambda: parity_model(rig))

    def watched(case: Case) -> Run:
        def run() -> Run:
            return replace(
                rig.run(ParityDiagnosis(model()), case.hours, [case.fault], case.weather), table=None
            )

        return cache.cached(f"parity {rig.name} {case}", (*rig.sources, *SOURCES), run).after(case.onset_h)

    for case in cases:
        measures, note = blame(rig, case, watched(case))
        yield Row(case.name, {f"rival_{name}": value for name, value in measures.items()}, note)
