"""A paper's comparison, redone: the same data and seeds through several variants of one recipe."""

import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from benchmarks.accuracy.tasks import TASKS
from fluesense.model.sensor import Sensor
from fluesense_trainer.data.table import Table
from fluesense_trainer.pipeline.export import sealed
from fluesense_trainer.pipeline.train import fit
from fluesense_trainer.pipeline.trial import run_trial
from fluesense_trainer.prepare.pose import pose
from fluesense_trainer.recipe import Recipe

RECIPES = Path(__file__).parents[2] / "recipes"
METRICS: dict[str, Callable[[np.ndarray, np.ndarray], float]] = {
    "RMSE": lambda errors, truth: float(np.sqrt(np.mean(errors**2))),
    "MAE": lambda errors, truth: float(np.mean(np.abs(errors))),
    "MRE %": lambda errors, truth: float(100 * np.mean(np.abs(errors / truth))),
}
HEADER = (
    "| Data | Variant | Error, mean ± deviation over seeds | Naive baseline "
    "| Against the first variant | The paper, on its own data |\n"
    "| --- | --- | --- | --- | --- | --- |"
)


@dataclass(frozen=True)
class Variant:
    name: str
    stages: dict[str, str]  # the recipe's [stages] table
    paper: str = ""  # what the paper reports for this variant


@dataclass(frozen=True)
class Study:
    title: str  # the method, and the data: say "simulated" or "generated" where they are
    recipe: dict[str, Any]
    tables: Callable[[int], tuple[Table, Table]]  # for a seed: the rows to learn from, and the unseen ones
    variants: list[Variant]  # each is compared with the first
    metric: str = "RMSE"


def shipped_recipe(name: str) -> dict[str, Any]:
    return tomllib.loads((RECIPES / f"{name}.toml").read_text(encoding="utf-8"))


def real_recipe(task: str, method: str) -> dict[str, Any]:
    return TASKS[task].recipe.model_dump(exclude_unset=True) | {"method": method}


def cut(table: Table, learning_rows: int) -> tuple[Table, Table]:
    return table.rows(slice(learning_rows)), table.rows(slice(learning_rows, None))


def replayed(recipe: Recipe, learning: Table, unseen: Table) -> np.ndarray:
    """Rows of truth, the model file's estimate and the naive baseline; NaN where there is none."""
    fitted = fit(pose(recipe, learning))
    sensor = Sensor.from_bytes(sealed(fitted.assembly, fitted.manifest))
    trial = run_trial(sensor, fitted.assembly.problem.on(unseen))
    return np.stack([np.where(trial.held, np.nan, trial.truth), trial.results.value, trial.baseline])


def errors_by_variant(study: Study, seed: int) -> list[float]:
    """Each variant's error and then the baseline's, on the rows for which all of them have a value."""
    tables = study.tables(seed)
    recipes = [Recipe(**study.recipe | {"seed": seed, "stages": each.stages}) for each in study.variants]
    runs = np.stack([replayed(recipe, *tables) for recipe in recipes])
    runs = runs[:, :, np.isfinite(runs).all(axis=(0, 1))]
    truth, _, baseline = runs[0]
    return [METRICS[study.metric](values - truth, truth) for values in (*runs[:, 1], baseline)]


def verdict(errors: np.ndarray, first: np.ndarray) -> str:
    """A difference counts when it passes 1% and a paired t-test over the seeds, at 95%."""
    changes = np.log(errors / first)
    doubt = stats.t.ppf(0.975, len(changes) - 1) * stats.sem(changes)
    mean = changes.mean()
    word = "no clear difference" if abs(mean) <= max(doubt, 0.01) else "worse" if mean > 0 else "better"
    return f"{np.expm1(mean):+.1%}, {word}"


def table_rows(study: Study, seeds: int) -> Iterator[str]:
    *by_variant, baseline = np.transpose([errors_by_variant(study, seed) for seed in range(seeds)])
    naive = f"{'last reading' if study.recipe.get('feedback') else 'mean'} {baseline.mean():.3g}"
    for place, (variant, errors) in enumerate(zip(study.variants, by_variant, strict=True)):
        cells = [
            "" if place else study.title,
            variant.name,
            f"{study.metric} {errors.mean():.3g} ± {errors.std():.2g}",
            naive,
            verdict(errors, by_variant[0]) if place else "",
            variant.paper,
        ]
        yield "| " + " | ".join(cells) + " |"
