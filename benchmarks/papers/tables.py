"""The comparisons of the catalyst, ozone and FGD papers, on simulated and on real data."""

import argparse
from collections.abc import Iterator
from functools import cache

from benchmarks.accuracy.tasks import TASKS
from benchmarks.papers.studies import Study, Variant, cut, real_recipe, shipped_recipe
from fluesense_trainer.data.table import Table
from fluesense_trainer.simulator import Plant
from fluesense_trainer.simulator.catalysts import catalyst_designs

CATALYST_DESIGNS = 229
FGD_DAYS = 128  # 36,864 rows, where the paper had 36,862
TURBINE_LEARNING_ROWS = 15_039  # 2011 and 2012

CATALYST = [
    Variant("all inputs, all rows", {"selection": "none", "cleaning": "none"}, "MRE 15.46%"),
    Variant("inputs by MIV", {"cleaning": "none"}, "MRE 10.32%"),
    Variant("inputs by MIV, bad samples voted out", {}, "MRE 2.55%"),
]
OZONE = [
    Variant("a linear model", {"model": "linear", "search": "none"}),
    Variant("a net of the rule's middle size", {"search": "none"}),
    Variant("a net of the searched size", {}, "no figure"),
]
FGD = [
    Variant("all rows", {"cleaning": "none", "sampling": "none"}),
    Variant("without isolated points", {"sampling": "none"}),
    Variant("without isolated points, typical samples, 2:1:1", {}, "MAE 0.75 points"),
]


def studies(options: argparse.Namespace) -> Iterator[Study]:
    share = 0.1 if options.quick else 1.0

    def designs(seed: int) -> tuple[Table, Table]:
        return catalyst_designs(CATALYST_DESIGNS, seed), catalyst_designs(500, 1000 + seed, bad_share=0)

    def history(part: str, period_s: float, days: float, seed: int) -> tuple[Table, Table]:
        plant = Plant(seed, seed, period_s, parts=[part])
        return plant.history(share * days), plant.history(share * days / 4)

    splits = cache(lambda name: TASKS[name].splits(options.data))

    def concrete(seed: int) -> tuple[Table, Table]:
        split = splits("concrete")[seed % len(splits("concrete"))]
        return split.train, split.test

    def turbine(seed: int) -> tuple[Table, Table]:
        return cut(splits("turbine-static")[0].train, round(share * TURBINE_LEARNING_ROWS))

    turbine_title = "gas turbine NOx, 2011–12 to 2013"
    yield Study("`miv_lm`, generated designs", shipped_recipe("catalyst-volume"), designs, CATALYST, "MRE %")
    yield Study("`miv_lm`, concrete", real_recipe("concrete", "miv_lm"), concrete, CATALYST, "MRE %")
    yield Study(
        "`lm_net`, simulated ozone",
        shipped_recipe("ozone-demand"),
        lambda s: history("ozone", 10, 7, s),
        OZONE,
    )
    yield Study(f"`lm_net`, {turbine_title}", real_recipe("turbine-static", "lm_net"), turbine, OZONE)
    yield Study(
        "`sampled_lm`, simulated FGD",
        shipped_recipe("fgd-efficiency"),
        lambda seed: history("fgd", 300, FGD_DAYS, seed),
        FGD,
        "MAE",
    )
    yield Study(
        f"`sampled_lm`, {turbine_title}", real_recipe("turbine-static", "sampled_lm"), turbine, FGD, "MAE"
    )
