"""`method = "auto"`: finds the model from the data alone."""

from fluesense_trainer.design import Design
from fluesense_trainer.problem import Problem


def design_automatically(problem: Problem) -> Design:
    from dataclasses import replace

    from fluesense_trainer.stages.presets import design_by_stages

    return design_by_stages(replace(problem, recipe=problem.recipe.model_copy(update={"method": "lm_net"})))
