"""How often `train` accepts a model of a target that no input explains. At most 1 in 20 may be."""

from itertools import product

import numpy as np
from scipy.signal import lfilter

from benchmarks.harness import options
from fluesense_trainer.data.table import Table
from fluesense_trainer.pipeline.train import train
from fluesense_trainer.recipe import Recipe

KINDS = ("noise", "random walk", "random walk with noise")
ROWS = (600, 2000, 6000)


def hopeless(kind: str, seed: int, rows: int) -> Table:
    """The inputs wander as a plant's do, which invites a spurious fit."""
    shocks = np.random.default_rng([seed, KINDS.index(kind)]).normal(size=(6, rows))
    inputs = [
        lfilter([1], [1, -memory], each) for memory, each in zip((1, 1, 0.99, 0.8), shocks, strict=False)
    ]
    target = 300 + (kind != "noise") * np.cumsum(shocks[4]) + ("noise" in kind) * 3 * shocks[5]
    return Table(tuple("abcdy"), np.column_stack([*inputs, target]).astype(np.float32))


def is_accepted(kind: str, feedback: bool, seed: int, rows: int, method: str = "auto") -> bool:
    keys = {
        "period": "10s",
        "max_delay": "100s",
        "horizon": f"{30 * feedback * (seed % 2)}s",
        "method": method,
    }
    recipe = Recipe.model_validate({"target": "y", "inputs": list("abcd"), "feedback": feedback, **keys})
    return train(recipe, hopeless(kind, seed, rows)).accepted


def main() -> None:
    seeds = range(6 if options(__doc__).parse_args().quick else 60)
    print("| Target | Feedback | Accepted by `auto` | By `linear` |\n| --- | --- | --- | --- |")
    for kind, feedback in product(KINDS, (False, True)):
        counts = [
            sum(is_accepted(kind, feedback, seed, ROWS[seed % len(ROWS)], method) for seed in seeds)
            for method in ("auto", "linear")
        ]
        cells = [kind, "yes" if feedback else "no", *(f"{count} of {len(seeds)}" for count in counts)]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
