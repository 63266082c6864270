"""The ReLU net stage, with the search of its depth, width and batch."""

import logging
from dataclasses import replace
from functools import cache

from fluesense.messages import Template, _
from fluesense_trainer.methods.design import Design
from fluesense_trainer.methods.findings import Finding
from fluesense_trainer.methods.published.algorithms.relu_net import Architecture, ReluFit, ReluTraining
from fluesense_trainer.methods.published.dataset import Dataset
from fluesense_trainer.signals import estimate, tag
from fluesense_trainer.threads import in_threads

log = logging.getLogger(__name__)

GRID = {  # in turn, and cheapest first
    "depth": (Template("Hidden layers", key="relu.depth"), (1, 2, 3)),
    "width": (Template("Units in a layer", key="relu.width"), (3, 5, 8, 16)),
    "batch": (Template("Rows in a batch", key="relu.batch"), (512, 128, 32)),
}
SEARCH_SHAPE = Architecture(depth=2, width=5)
SEARCH_SEEDS = 2
FINAL_SEEDS = 6
AS_GOOD = 1.01

FAMILY = Template("a net of {depth} × {width} ReLU units", key="relu.family")
TITLE = Template("Size of the net", key="relu.title")
SEARCHED = Template(
    "Each setting in turn is the cheapest within 1% of the least error. The net was best after {epochs} "
    "passes over the data.",
    key="relu.searched",
)
FIXED = Template("It is the paper's. The net was best after {epochs} passes over the data.", key="relu.fixed")


def training_on(dataset: Dataset) -> ReluTraining:
    return ReluTraining(dataset.x, dataset.changes, *dataset.split())


def best_of_seeds(
    training: ReluTraining, shape: Architecture, seed: int, count: int = SEARCH_SEEDS
) -> ReluFit:
    fits = in_threads(lambda place: training.train(shape, seed * FINAL_SEEDS + place), range(count))
    return min(fits, key=lambda fit: fit.rmse)


def cheapest_good(errors: dict[int, float]) -> int:
    return next(value for value, error in errors.items() if error <= AS_GOOD * min(errors.values()))


def fit_relu_net(dataset: Dataset) -> Design:
    """With feedback the net gives the change from the last reading."""
    training, shape = training_on(dataset), Architecture()
    charts = []
    if dataset.stages.search == "grid":
        shape = SEARCH_SHAPE
        error = cache(lambda shape: best_of_seeds(training, shape, dataset.seed).rmse)
        for key, (label, values) in GRID.items():
            errors = {value: error(replace(shape, **{key: value})) for value in values}
            shape = replace(shape, **{key: cheapest_good(errors)})
            log.info(
                _(
                    "{key} {best} is the best of {values}",
                    key=key,
                    best=getattr(shape, key),
                    values=", ".join(map(str, values)),
                )
            )
            charts.append(dataset.rmse_chart(label(), errors, getattr(shape, key)))
    fit = best_of_seeds(training, shape, dataset.seed, FINAL_SEEDS)
    __, validation = dataset.split()
    misses = dataset.changes[validation] - fit.net.predict(dataset.x[validation])
    dataset = dataset.noting(
        relu_net=Finding(TITLE(), (SEARCHED if charts else FIXED)(epochs=fit.epochs), tuple(charts))
    )
    net = fit.net.with_linear_part_for(dataset.x, dataset.changes)  # so that the newest rows count too
    design = dataset.design(net, FAMILY(depth=shape.depth, width=shape.width), misses)
    recipe = dataset.problem.recipe
    return replace(design, value=estimate() + tag(recipe.target)) if recipe.feedback else design
