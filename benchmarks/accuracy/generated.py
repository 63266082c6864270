"""Small generated systems that are nothing like a boiler: slow, curved, drifting, short or gappy."""

from collections.abc import Iterator

import numpy as np
from scipy.signal import lfilter
from sklearn.datasets import make_friedman1, make_friedman2, make_friedman3

from fluesense_trainer.data.table import Table
from fluesense_trainer.recipe import Recipe


def lagged(values: np.ndarray, rows: float) -> np.ndarray:
    pole = np.exp(-1 / rows)
    return lfilter([1 - pole], [1, -pole], values)


def wandering(random: np.random.Generator, count: int, rows: float) -> np.ndarray:
    """With a deviation near 1."""
    return lagged(random.normal(size=count), rows) * (2 * rows) ** 0.5


def tanks(random: np.random.Generator, count: int = 1200) -> np.ndarray:
    """Two in series, which overflow."""
    pump, upper, lower, levels = (3 + 0.9 * lagged(wandering(random, count, 12), 6)).clip(0), 4.0, 4.0, []
    for flow in pump:
        upper = np.clip(upper + 0.055 * flow - 0.085 * upper**0.5, 0, 10)
        lower = np.clip(lower + 0.085 * upper**0.5 - 0.075 * lower**0.5, 0, 7)
        levels.append(lower)
    return np.column_stack([pump, levels + random.normal(0, 0.01, count)])


def warming(random: np.random.Generator, count: int = 3000) -> np.ndarray:
    """One input and the target climb, two inputs do nothing, and 6% of the rows are missing."""
    x, age = (
        np.column_stack([wandering(random, count, each) for each in (20, 50, 5, 100)]),
        np.linspace(0, 1, count),
    )
    x[:, 3] += 8 * age
    y = lagged(x[:, 0], 20) + 0.5 * x[:, 3] + 3 * age + 0.3 * wandering(random, count, 300)
    rows = np.column_stack([x, y + random.normal(0, 0.1, count)])
    rows[random.random(count) < 0.06] = np.nan
    return rows


def fouling(random: np.random.Generator, count: int = 4000) -> np.ndarray:
    """Effects that multiply, and a gain that halves over the record."""
    x = np.column_stack([wandering(random, count, each) for each in (15, 40)])
    exponent = np.linspace(0.6, 0.3, count) * lagged(np.roll(x[:, 0], 8), 6) - 0.4 * lagged(x[:, 1], 15)
    return np.column_stack([x, 50 * np.exp(exponent + random.normal(0, 0.02, count))])


def _system(rows: np.ndarray, **keys: object) -> tuple[Recipe, Table]:
    inputs = [f"x{number}" for number in range(1, rows.shape[1])]
    recipe = Recipe.model_validate({"target": "y", "inputs": inputs, **keys})
    return recipe, Table((*inputs, "y"), rows.astype(np.float32))


def systems(seed: int = 0) -> Iterator[tuple[str, Recipe, Table]]:
    """Each series with and without feedback, then three tables (Friedman, 1991)."""
    series = {"period": "1min", "max_delay": "40min"}
    for make in (tanks, warming, fouling):
        rows = make(np.random.default_rng(seed))
        yield make.__name__, *_system(rows, **series)
        yield f"{make.__name__}-ahead", *_system(rows, **series, feedback=True, horizon="5min")
    for number, (table, noise) in enumerate(
        [(make_friedman1, 1), (make_friedman2, 20), (make_friedman3, 0.05)], 1
    ):
        yield f"friedman{number}", *_system(np.column_stack(table(300, noise=noise, random_state=seed)))
