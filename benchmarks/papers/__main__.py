"""Each paper's own comparisons, redone on simulated and on real data; with --time, its whole pipeline.

The data are not the papers', which were never published, so no result here reproduces theirs.
"""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Iterator

from benchmarks.accuracy.tasks import TASKS
from benchmarks.harness import FLUESENSE, Comparison, options, show
from benchmarks.papers import tables
from benchmarks.papers.studies import (
    HEADER,
    RECIPES,
    Study,
    Variant,
    cut,
    real_recipe,
    shipped_recipe,
    table_rows,
)
from fluesense.errors import EXIT_NOT_ACCEPTED
from fluesense_trainer.data.table import Table
from fluesense_trainer.simulator import Plant
from fluesense_trainer.simulator.signals import DAY_S

INLET = [
    Variant("the whole method", {}),
    Variant("without delays", {"delays": "none"}, "+68% (delays lower RMSE by 40.6%)"),
    Variant("without selection", {"selection": "none"}, "worse"),
    Variant("inputs by mRMR", {"selection": "mrmr"}, "worse"),
    Variant("inputs by random forest", {"selection": "forest"}, "worse"),
    Variant("without VMD", {"decomposition": "none"}, "worse"),
    Variant("tuned by BAS", {"search": "bas"}, "worse"),
    Variant("tuned by PSO", {"search": "pso"}, "worse"),
    Variant("k-means centres, no swarm", {"search": "grid"}),
]
OUTLET = [
    Variant("the paper's shape: 3 lags, 2 × 3 units", {"search": "none"}, "RMSE 0.435 (MSE 0.189)"),
    Variant("a linear model of 3 lags", {"model": "linear"}),
    Variant("lags, depth, width and batch searched", {}, "its search gave the first"),
]


def _days(rows: int, period_s: int) -> str:
    return f"--period {period_s}s --days {rows * period_s / DAY_S}"


# By recipe: what `fluesense simulate` needs for the paper's size. The ozone paper states none.
SIZES = {
    "catalyst-volume": "--catalysts 229",
    "scr-inlet": f"--part scr {_days(3600, 5)}",
    "scr-outlet": f"--part scr {_days(69_121, 10)}",
    "ozone-demand": "--part ozone --days 7",
    "fgd-efficiency": f"--part fgd {_days(36_862, 300)}",
}
LONGEST_S = 60


def studies(options: argparse.Namespace) -> Iterator[Study]:
    share = 0.2 if options.quick else 1.0

    def history(seed: int, period_s: float, days: float) -> tuple[Table, Table]:
        plant = Plant(seed, seed, period_s, parts=["scr"])
        return plant.history(share * days), plant.history(share * days / 2)

    def column(seed: int) -> tuple[Table, Table]:
        (split,) = TASKS["debutanizer"].splits(options.data)
        return cut(split.test, len(split.train))

    inlet, outlet = shipped_recipe("scr-inlet"), shipped_recipe("scr-outlet")
    yield Study("`vmd_rbf`, simulated inlet NOx", inlet, lambda seed: history(seed, 5, 0.5), INLET)
    yield Study("`vmd_rbf`, debutanizer", real_recipe("debutanizer", "vmd_rbf"), column, INLET)
    yield Study("`narx_mlp`, simulated outlet NOx", outlet, lambda seed: history(seed, 10, 8), OUTLET)
    yield Study("`narx_mlp`, debutanizer", real_recipe("debutanizer", "narx_mlp"), column, OUTLET)


def comparisons(options: argparse.Namespace) -> Iterator[Comparison]:
    """`fluesense train` from its start to its report."""
    with tempfile.TemporaryDirectory() as folder:

        def fluesense(*words: str) -> subprocess.CompletedProcess[str]:
            done = subprocess.run([*FLUESENSE, *words], cwd=folder, capture_output=True, encoding="utf-8")
            if done.returncode not in (0, EXIT_NOT_ACCEPTED):
                raise SystemExit(done.stderr)
            return done

        for name, size in list(SIZES.items())[: 2 if options.quick else None]:
            made = fluesense("simulate", *size.split(), "--out", "data.csv")
            start = time.perf_counter()
            done = fluesense("train", str(RECIPES / f"{name}.toml"), "--data", "data.csv", "--out", "M.onnx")
            seconds = time.perf_counter() - start
            what = f"`{name}`, {made.stderr.strip().removeprefix('data.csv: ')}"
            verdict = "not accepted" if done.returncode else "accepted"
            note = f"{verdict}; {len(done.stderr.splitlines())} lines of progress"
            yield Comparison(what, seconds, LONGEST_S, "the limit", must=1, note=note)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--method", nargs="+", help="only these presets")
    parser.add_argument("--seeds", type=int, choices=range(2, 101), metavar="N", default=5)
    parser.add_argument("--time", action="store_true", help="time each whole pipeline instead")
    asked = parser.parse_args()
    if asked.time:
        show(comparisons(asked))
        return
    if not asked.data.is_dir():
        parser.error(f"{asked.data} is no folder; give the data sets' folder with --data")
    print(HEADER)
    for study in (*tables.studies(asked), *studies(asked)):
        if not asked.method or study.recipe["method"] in asked.method:
            print("\n".join(table_rows(study, 2 if asked.quick else asked.seeds)), flush=True)


if __name__ == "__main__":
    main()
