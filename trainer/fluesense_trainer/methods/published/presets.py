"""The published methods as presets over shared stages."""

import logging
from collections.abc import Callable
from dataclasses import replace

from fluesense.errors import InputError
from fluesense.messages import Template, _, joined
from fluesense_trainer.identify.plant import PlantModel
from fluesense_trainer.methods.design import Design
from fluesense_trainer.methods.findings import Finding
from fluesense_trainer.methods.published.dataset import Dataset, Feature
from fluesense_trainer.methods.published.holds import bridge_holds
from fluesense_trainer.methods.published.impact import select_by_impact
from fluesense_trainer.methods.published.isolated import drop_isolated
from fluesense_trainer.methods.published.lags import recent_lags
from fluesense_trainer.methods.published.linear import fit_linear
from fluesense_trainer.methods.published.lm_net import fit_lm_net
from fluesense_trainer.methods.published.mi_delays import align_by_information
from fluesense_trainer.methods.published.modes import add_modes
from fluesense_trainer.methods.published.rbf import fit_rbf
from fluesense_trainer.methods.published.relu_net import fit_relu_net
from fluesense_trainer.methods.published.response import response_taps
from fluesense_trainer.methods.published.selection import select_inputs
from fluesense_trainer.methods.published.typical import keep_typical
from fluesense_trainer.methods.published.voting import drop_voted_bad
from fluesense_trainer.prepare.problem import Problem
from fluesense_trainer.recipe import Recipe, Stages
from fluesense_trainer.signals import tag

log = logging.getLogger(__name__)

PRESETS = {
    "linear": Stages(delays="response", model="linear"),
    "lm_net": Stages(delays="response", model="lm_net", search="grid"),
    "miv_lm": Stages(cleaning="voting", delays="response", selection="miv", model="lm_net", search="grid"),
    "sampled_lm": Stages(cleaning="isolated", delays="response", sampling="typical", model="lm_net"),
    "narx_mlp": Stages(delays="lags", model="relu_net", search="grid"),
    "vmd_rbf": Stages(
        delays="mi", selection="knn_mi", decomposition="vmd", model="rbf", search="beetle_swarm"
    ),
}

# In the order in which they run, with the recipe's key and value.
STEPS: list[tuple[str, str, Callable[[Dataset], Dataset]]] = [
    ("cleaning", "isolated", drop_isolated),
    ("delays", "response", response_taps),
    ("delays", "mi", align_by_information),
    ("delays", "lags", recent_lags),
    ("selection", "miv", select_by_impact),
    ("selection", "knn_mi", select_inputs),
    ("selection", "mrmr", select_inputs),
    ("selection", "forest", select_inputs),
    ("cleaning", "voting", drop_voted_bad),
    ("decomposition", "vmd", add_modes),
    ("sampling", "typical", keep_typical),
]
MODELS = {"linear": fit_linear, "lm_net": fit_lm_net, "relu_net": fit_relu_net, "rbf": fit_rbf}

# What each model can search, with its usual choice first.
SEARCHES = {
    "linear": ("none",),
    "lm_net": ("grid", "none"),
    "relu_net": ("grid", "none"),
    "rbf": ("beetle_swarm", "bas", "pso", "grid", "none"),
}
NEED_THE_PAST = ("delays", "decomposition")

TITLE = Template("Stages", key="stages.title")
USED = Template("{stages}. {skipped}", key="stages.used")
NO_PAST = Template(
    "Skipped, since the rows are independent cases or max_delay is 0: {keys}.", key="stages.no_past"
)
HELD = Template("an analyser that the model reads was held", key="stages.held")


def stages_of(recipe: Recipe) -> Stages:
    plain = {key: "none" for key in Stages.model_fields if key != "model"}
    preset = PRESETS[recipe.method].model_dump(exclude_none=True)
    stages = plain | preset | recipe.stages.model_dump(exclude_none=True)
    searches = SEARCHES[stages["model"]]
    if stages["search"] not in searches:
        if recipe.stages.search:
            raise InputError(
                _(
                    'stages.search = "{search}" cannot tune the model "{model}"; use {names}, or set '
                    "stages.model",
                    search=recipe.stages.search,
                    model=stages["model"],
                    names=" or ".join(searches),
                )
            )
        stages["search"] = searches[0]
    return Stages.model_validate(stages)


def first_dataset(problem: Problem, stages: Stages) -> Dataset:
    names = [*problem.inputs, *[problem.recipe.target] * problem.recipe.feedback]
    features, clear = tuple(Feature(name, tag(name)) for name in names), problem.clear[problem.rows]
    dataset = Dataset(problem, stages, problem.rows, problem.rows[clear], features)
    return dataset.keeping_rows(clear, HELD())


def design_by_stages(plant: PlantModel) -> Design:
    problem = plant.problem
    stages = stages_of(problem.recipe)
    chosen = {key: choice for key, choice in stages.model_dump().items() if choice != "none"}
    skipped = [key for key in NEED_THE_PAST if not problem.max_delay and chosen.pop(key, None)]
    used = USED(
        stages=joined([f'{key} = "{choice}"' for key, choice in chosen.items()]),
        skipped=NO_PAST(keys=joined(skipped)) if skipped else "",
    )
    dataset = first_dataset(problem, stages).noting(stages=Finding(TITLE(), used))
    for key, choice, stage in STEPS:
        if chosen.get(key) == choice:
            log.info("%s: %s", key, choice)
            dataset = stage(dataset)
            if key == "cleaning":
                dataset = replace(dataset, believed=dataset.rows)
    if problem.recipe.feedback:
        dataset = bridge_holds(dataset, plant)
    log.info("model: %s", stages.model)
    return MODELS[str(stages.model)](dataset)
