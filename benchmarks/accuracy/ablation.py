"""What each stage of `auto` is worth: it is switched off, and the model is trained and scored again.

Only learning rows are used: their first 70% are learnt and the rest scored. Test rows stay unseen.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock

import numpy as np
from scipy.stats import gmean

from benchmarks.accuracy import generated
from benchmarks.accuracy.tasks import RECORDS, TASKS, Holdout, cut, replayed, shares
from benchmarks.harness import options, print_head, print_row
from fluesense._scan import Grade
from fluesense_trainer.methods.auto import contest, direct, families, feedback, inferential
from fluesense_trainer.methods.auto.transform import Transform
from fluesense_trainer.pipeline import intervals
from fluesense_trainer.recipe import Recipe
from fluesense_trainer.regression.stacking import stack
from fluesense_trainer.signals import constant

# Concrete and yacht are left out: nearly each of their rows is a test row in one of the splits.
SHARED = [*RECORDS, "turbine-static", "turbine-ahead", "debutanizer", "sru", "gas-furnace", "scr-outlet"]
QUICK = ["gas-furnace", "tanks"]


def _unhedged(errors: np.ndarray, needs: list[frozenset[str]], in_time: bool, hedged: bool) -> np.ndarray:
    return stack(errors, needs, in_time)


# For each stage, the functions that make it up, and what stands in for them while it is off.
STAGES: dict[str, list[tuple[ModuleType, str, Callable[..., Any]]]] = {
    "Nets": [(families, "nets", lambda *_: None)],
    "ReLU nets": [(families, "relu_nets", lambda *_: None)],
    "Hedging": [(module, "stack", _unhedged) for module in (contest, direct)],
    "Trees": [(families, "trees", lambda *_: None)],
    "Kernel": [(families, "kernel", lambda *_: None)],
    "Target transform": [
        (feedback, "choose_transform", lambda *_: Transform()),
        (inferential, "choose_transform", lambda *_: Transform()),
        (inferential, "powers_for", lambda *_: [1.0]),
    ],
    "Dropping needless inputs": [(inferential, "needless_inputs", lambda *_: {})],
    "Direct forecast": [(feedback, "fit_direct", lambda *_: None)],
    "Self-tuning": [(feedback, "self_tuned", lambda *_: constant(0))],
    "Starting from the newest rows": [(inferential, "_lasting_drift", lambda _: 0.0)],
    "Drift-widened intervals": [(intervals, "_with_drift", intervals.covering)],
    "Disagreement": [(inferential, "disagreement", lambda _: constant(1))],
    "Relations": [(inferential, "with_relations", lambda design, _: design)],
}


@dataclass(frozen=True)
class Outcome:
    rmse: float
    good_rmse: float
    coverage: float


def outcome(recipe: Recipe, split: Holdout) -> Outcome:
    results, truth = replayed(recipe, split)[0], split.truths[""]
    squares = (results.value - truth).astype(float) ** 2
    good = squares[(results.grade == Grade.GOOD) & np.isfinite(squares)]
    return Outcome(
        np.nanmean(squares) ** 0.5, good.mean() ** 0.5 if len(good) else np.nan, shares(results, truth)[2]
    )


@contextmanager
def switched_off(stage: str) -> Iterator[None]:
    with ExitStack() as stack:
        for module, name, stand_in in STAGES[stage]:
            stack.enter_context(mock.patch.object(module, name, stand_in))
        yield


@contextmanager
def watched() -> Iterator[set[str]]:
    """Gathers the stages that gave something else than their stand-ins would. The others need no run."""
    acting = set()

    def call(
        stage: str, function: Callable[..., Any], stand_in: Callable[..., Any], *values: Any, **keys: Any
    ) -> Any:
        given, idle = function(*values, **keys), stand_in(*values, **keys)
        if given is not idle and not (isinstance(idle, float | list | dict | Transform) and given == idle):
            acting.add(stage)
        return given

    with ExitStack() as stack:
        for stage, parts in STAGES.items():
            for module, name, stand_in in parts:
                spy = partial(call, stage, getattr(module, name), stand_in)
                stack.enter_context(mock.patch.object(module, name, spy))
        yield acting


def ablated(recipe: Recipe, split: Holdout, stages: list[str]) -> dict[str, tuple[Outcome, Outcome]]:
    """With and without each of `stages` that acts on this task."""
    with watched() as acting:
        whole = outcome(recipe, split)
    found = {}
    for stage in (stage for stage in stages if stage in acting):
        with switched_off(stage):
            found[stage] = whole, outcome(recipe, split)
    return found


def cells(pairs: dict[str, tuple[Outcome, Outcome]]) -> list[str]:
    ratios = {task: off.rmse / on.rmse for task, (on, off) in pairs.items()}
    among_good = [off.good_rmse / on.good_rmse for on, off in pairs.values()]
    extremes = [pick(ratios, key=ratios.__getitem__) for pick in (max, min)]
    coverages = np.nanmin([[each.coverage for each in pair] for pair in pairs.values()], axis=0)
    return [
        str(len(pairs)),
        f"{gmean(list(ratios.values())):.3f}",
        *(f"{ratios[task]:.2f} {task}" if round(ratios[task], 2) != 1 else "" for task in extremes),
        f"{gmean(among_good, nan_policy='omit'):.3f}",
        ", ".join(f"{each:.0%}" for each in coverages),
    ]


def splits(data: Path, names: list[str] | None) -> Iterator[tuple[str, Recipe, Holdout]]:
    for task in (TASKS[name] for name in SHARED if not names or name in names):
        yield task.name, task.recipe, cut(task.recipe, task.splits(data)[0].train)
    for name, recipe, table in generated.systems():
        if not names or name in names:
            yield name, recipe, cut(recipe, table)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--stage", nargs="+", choices=STAGES, default=list(STAGES), help="only these")
    parser.add_argument("--task", nargs="+", help="only these")
    parser.add_argument("--each", action="store_true", help="also a line for each task and stage")
    asked = parser.parse_args()
    logging.disable(logging.WARNING)  # training's remarks would break up the table
    by_stage: dict[str, dict[str, tuple[Outcome, Outcome]]] = {stage: {} for stage in asked.stage}
    for name, recipe, split in splits(asked.data, asked.task or (QUICK if asked.quick else None)):
        for stage, pair in ablated(recipe, split, asked.stage).items():
            by_stage[stage][name] = pair
            if asked.each:
                print_row([f"{stage}, {name}", *cells({name: pair})])
    heads = ["Stage", "Tasks", "RMSE without ÷ with", "Highest", "Lowest", "Among good rows"]
    print_head([*heads, "Least coverage: with, without"])
    for stage, pairs in by_stage.items():
        if pairs:
            print_row([stage, *cells(pairs)])


if __name__ == "__main__":
    main()
