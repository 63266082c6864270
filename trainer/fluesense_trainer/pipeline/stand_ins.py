"""Gives the plain inputs and the reagents' meters a bridge from their peers, and tries the model on it."""

from dataclasses import replace

import numpy as np

from fluesense_trainer.identify.bridges import Bridge
from fluesense_trainer.identify.collinear import REPEATS
from fluesense_trainer.identify.peers import peer_model
from fluesense_trainer.identify.plant import PlantModel
from fluesense_trainer.pipeline.assemble import Assembly
from fluesense_trainer.pipeline.bench import Bench
from fluesense_trainer.signals import real, tags_of, weighted

MOST_ROWS = 6000
MOST_INPUTS = 30
GOOD_ENOUGH = 1.5  # times the error with all inputs


def with_stand_ins(plant: PlantModel, assembly: Assembly) -> Assembly:
    problem, design = assembly.problem, assembly.design
    pumps = problem.recipe.pumps  # no peer can say whether one runs
    plain = [name for name in problem.inputs if name not in (*problem.causes, *pumps)]
    read = {*assembly.used, *assembly.advised, *assembly.control.spare}
    if not problem.is_series or len(read) > MOST_INPUTS:
        return assembly
    is_auto = (
        problem.recipe.method == "auto"
    )  # a published method reads the inputs that it chose, and no more
    twins = {name for name, why in design.dropped.items() if getattr(why, "template", None) == REPEATS}
    plain = [name for name in plain if name in read or (is_auto and name not in twins)]
    bridges = dict(plant.sources.bridges) if is_auto or problem.recipe.dosing else {}
    wanting = [name for name in problem.inputs if name in read and name not in (*problem.analysers, *pumps)]
    for name in wanting:
        peers = plain if name in plain else plain + [each for each in problem.analysers if each in read]
        if model := peer_model(problem, name, peers, read):
            bridges[name] = Bridge(name, model)
            read |= tags_of([model])
    # A tag that only witnesses others is watched too, or its fault would be taken for theirs.
    for name in [each for each in plain if each in read and each not in wanting]:
        if model := peer_model(problem, name, [each for each in plain if each in read], read):
            bridges[name] = Bridge(name, model)
    fills = {name: bridges[name].filled for name in wanting if name in bridges} | design.fills
    witnesses = read - assembly.used - assembly.advised
    bridged = replace(assembly, design=replace(design, bridges=bridges, fills=fills), witnesses=witnesses)
    # The tags that inhibit the output must be known, not guessed.
    guessable = [name for name in plain if is_auto and name in fills and name not in problem.recipe.run_when]
    return _proved(bridged, [name for name in guessable if name in assembly.used])


def _proved(assembly: Assembly, names: list[str]) -> Assembly:
    """A failed input is estimated only where a replay without it stays good enough."""
    if not names:
        return assembly
    design, recipe, bench = assembly.design, assembly.problem.recipe, Bench(assembly)
    readings, labels = bench.recent(MOST_ROWS)

    def rms(errors: np.ndarray) -> float:
        return float(np.sqrt(np.nanmean(errors**2)))

    def error(without: dict[str, np.ndarray]) -> float:
        return rms(labels - bench.replay(readings | without).value)

    usual, missing = error({}) or np.inf, np.full(len(labels), np.nan)
    naive = rms(labels - (readings[recipe.target] if recipe.feedback else np.nanmean(labels)))
    ratios = {name: error({name: missing}) / usual for name in names}
    proved = {name for name, ratio in ratios.items() if ratio <= min(GOOD_ENOUGH, naive / usual)}
    failed = [real(name).age().through((1, 3), (0, 1)) for name in ratios]
    widening = weighted(failed, [np.nan_to_num(max(ratio - 1, 0)) for ratio in ratios.values()], 1)
    return replace(assembly, design=replace(design, spread=design.spread * widening), proved=proved)
