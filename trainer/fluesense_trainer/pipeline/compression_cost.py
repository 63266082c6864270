"""What the historian's compression costs a model, and through which tags.

The readings that were dropped cannot be had back. So noise of their size is put into one tag at a time, and
the unseen rows are replayed: the estimate moves by as much as it lacks, or as live readings will shake it.
That misses what the model could never learn, so a cause of which little is left is named as well.
"""

from dataclasses import dataclass, field

import numpy as np

from fluesense.messages import Message, _, joined
from fluesense.model.sensor import Sensor
from fluesense_trainer.pipeline.train import Trained
from fluesense_trainer.prepare.compression import Compression, compression_of

MOST_ROWS = 3000
MOST_REPLAYS = 20
LEAST_COST = 0.05  # of the RMSE
LEAST_PART = 0.15  # of that cost, for a tag to be named
WHITE_KEPT_SHARE = 0.25
LEAST_KEPT = 4  # readings within max_delay, to show how a tag acts
ERASED_SHARE = 0.25  # of a tag's own spread


@dataclass(frozen=True)
class CompressionCost:
    tags: dict[str, Compression] = field(default_factory=dict)  # all that are compressed
    cost: float = 0.0  # the share by which the RMSE grows
    parts: dict[str, float] = field(default_factory=dict)  # of that, by tag, the greatest first
    erased: list[str] = field(default_factory=list)  # of whose moves too little is left to learn from

    @property
    def cautions(self) -> list[Message]:
        found = []
        if self.cost >= LEAST_COST:
            named = [name for name, part in self.parts.items() if part >= LEAST_PART] or [*self.parts][:1]
            found.append(
                _(
                    "The historian's compression has cost accuracy: it may add {cost:.0%} to the error, "
                    "mostly through {tags}. Lower the deviation there, or retrain on the gateway's history.",
                    cost=self.cost,
                    tags=joined(map(self._described, named)),
                )
            )
        if self.erased:
            found.append(
                _(
                    "The historian's compression has erased the quick moves of {tags}. The model could not "
                    "learn from them, which costs accuracy that this history cannot measure.",
                    tags=joined(map(self._described, self.erased)),
                )
            )
        return found

    @property
    def notes(self) -> list[Message]:
        if not self.tags or self.cautions:
            return []
        note = _(
            "The historian has compressed {count} of the tags, which adds less than {most:.0%} to the error.",
            count=len(self.tags),
            most=LEAST_COST,
        )
        return [note]

    def _described(self, name: str) -> Message:
        return _(
            "{tag} ({share:.0%} of its readings kept, deviation about {deviation:.2g})",
            tag=name,
            share=self.tags[name].kept_share,
            deviation=self.tags[name].deviation,
        )


def compression_cost(trained: Trained) -> CompressionCost:
    assembly = trained.fitted.assembly
    problem, recipe, table = assembly.problem, assembly.problem.recipe, assembly.problem.table
    names = [name for name in table.names if not recipe.tag(name).formula] if problem.is_series else []
    found = {name: each for name in names if (each := compression_of(table[name]))}
    trial, rmse = trained.trial.rows(slice(-MOST_ROWS, None)), trained.trial.scores()["rmse"]
    if not found or not rmse > 0:
        return CompressionCost()
    sensor, random = Sensor.from_bytes(trained.content), np.random.default_rng(recipe.seed)
    rows = trial.table.select(sensor.tags)

    def estimates(readings: np.ndarray) -> np.ndarray:
        sensor.reset()
        return sensor.replay(readings).value

    used, plain = recipe.with_needs([*assembly.inputs, recipe.target]), estimates(rows)
    squares = {recipe.target: found[recipe.target].hidden ** 2} if recipe.target in found else {}
    for name in [name for name in used if name in found and name in sensor.tags][-MOST_REPLAYS:]:
        rough = rows.copy()
        rough[:, sensor.tags.index(name)] += _like_the_hidden(found[name], len(rows), random)
        moved = (estimates(rough) - plain)[np.isfinite(trial.truth)]
        squares[name] = squares.get(name, 0) + float(np.nansum(moved**2) / max(np.isfinite(moved).sum(), 1))
    total = sum(squares.values())
    sparse = [name for name in found if found[name].kept_share * problem.max_delay < LEAST_KEPT]
    # A slow tag needs few readings. But a cause is never slow, and no tag can spare most of its spread.
    erased = [
        name
        for name in (sparse if problem.max_delay > LEAST_KEPT else ())
        if name in (*problem.causes, recipe.target)
        or found[name].hidden > ERASED_SHARE * np.nanstd(table[name])
    ]
    parts = {
        name: squares[name] / total for name in sorted(squares, key=lambda name: -squares[name]) if total
    }
    return CompressionCost(found, float(np.sqrt(1 + total / rmse**2) - 1), parts, erased)


def _like_the_hidden(compression: Compression, rows: int, random: np.random.Generator) -> np.ndarray:
    """Short lines hide only noise. Long ones also hide the tag's own moves, which no filter averages away."""
    white = min(compression.kept_share / WHITE_KEPT_SHARE, 1)
    knots = np.arange(0, rows + 1, 0.5 / compression.kept_share)
    slow = np.interp(np.arange(rows), knots, random.normal(0, 1.5**0.5, len(knots)))  # lines lose a third
    return compression.hidden * (white**0.5 * random.normal(size=rows) + (1 - white) ** 0.5 * slow)
