"""Runs the gateway's own residuals over history, as it was and with errors staged in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fluesense._scan import Bank
from fluesense.model.program import Program
from fluesense.model.validation import Validation, Witness
from fluesense_trainer.diagnose.relations import Relation, unwitnessed
from fluesense_trainer.prepare.limits import white_noise
from fluesense_trainer.prepare.problem import Problem
from fluesense_trainer.signals import Signal, constant, real

STAGED_ROWS = 1500
STAGED_ERROR = 0.2  # of a tag's deviation


@dataclass(frozen=True)
class Surveyor:
    relations: dict[str, Relation]
    fills: dict[str, Signal]
    program: Program

    @property
    def signals(self) -> list[Signal]:
        return said_by(self.relations)

    def rows(
        self, problem: Problem, which: slice, signals: Sequence[Signal]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        values = problem.evaluate([*map(real, self.relations), *signals], self.fills)[which]
        readings, said = np.split(values, [len(self.relations)], axis=1)
        return (
            readings.copy(),
            said.reshape(len(said), len(self.relations), -1).copy(),
            problem.running[which].astype(np.uint8),
        )

    def blank(self, readings: np.ndarray, scales: int, analysers: set[str], outlets: set[str]) -> Validation:
        """The residuals, before anything is known of their health."""
        units = tuple(map(tuple, np.eye(len(self.relations)).tolist()))
        witnesses = tuple(
            Witness(
                tag=name,
                form=each.form,
                reactor=each.reactor,
                effect=each.effect,
                signature=signature,
                median=float(np.nan_to_num(np.nanmedian(values))),
                analyser=name in analysers,
                noise=white_noise(values),
                residual_noise=1e30,
                quiet=name in analysers,
                outlet=name in outlets,
            )
            for (name, each), signature, values in zip(self.relations.items(), units, readings.T, strict=True)
        )
        none = ((0.0,) * len(units),) * scales
        return Validation(
            witnesses=witnesses, program=self.program, covariances=(units,) * scales, model_errors=none
        )


def said_by(relations: dict[str, Relation]) -> list[Signal]:
    return [
        part if isinstance(part, Signal) else constant(part)
        for each in relations.values()
        for part in each.expected
    ]


def staged_signatures(
    problem: Problem, surveyor: Surveyor, blank: Validation, gains: Mapping[str, float]
) -> np.ndarray:
    """Instruments x residuals, from errors staged in a stretch of history. The estimate's are its `gains`."""
    assert problem.recipe.period
    counts = np.cumsum(np.append(0, problem.clear))
    start = int(np.argmax(counts[STAGED_ROWS:] - counts[:-STAGED_ROWS]))
    stretch, names = (
        problem.on(problem.table.rows(slice(start, start + STAGED_ROWS))),
        list(surveyor.relations),
    )
    staged = {
        name: unwitnessed() if each.form == "change" else each for name, each in surveyor.relations.items()
    }

    def levels(moved: Problem) -> np.ndarray:
        rows = surveyor.rows(moved, slice(None), said_by(staged))
        return (
            Bank(blank, names, problem.recipe.period or 1)
            .survey(*rows, 0)
            .residuals[STAGED_ROWS // 3 :]
            .astype(float)
        )

    healthy, signatures = levels(stretch), np.zeros((len(names), len(names)))
    for place, name in enumerate(names):
        error = STAGED_ERROR * float(np.nanstd(problem.readings(name))) or 1.0
        shifts = levels(stretch.moved(name, error)) - healthy
        signatures[place] = np.nansum(shifts, axis=0) / np.isfinite(shifts).sum(axis=0).clip(1) / error
        for other, relation in enumerate(surveyor.relations.values()):
            if relation.form == "change":
                signatures[place, other] = 1 if other == place else -np.nan_to_num(gains.get(name, 0))
    return signatures.round(9)
