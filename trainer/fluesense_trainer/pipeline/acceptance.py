"""Whether a model may be published."""

from fluesense_trainer.pipeline.assemble import Assembly
from fluesense_trainer.pipeline.responses import Response
from fluesense_trainer.pipeline.trial import Trial
from fluesense_trainer.recipe import EFFECT_SIGNS

LEAST_SHARE_WITH_VALUE = 0.25
ROUNDING = 1e-5


def objections_to(assembly: Assembly, responses: list[Response], trial: Trial) -> list[str]:
    """Each reason to refuse the model, as a sentence for the engineer."""
    recipe, scores = assembly.problem.recipe, trial.scores()
    objections = []
    if not scores["rows"] or scores["share_with_value"] < LEAST_SHARE_WITH_VALUE:
        objections.append(
            "It gave a value in too few of the unseen rows to be judged; look for gaps late in the data."
        )
    elif scores["rmse"] > scores["baseline_rmse"] * (1 + ROUNDING):
        objections.append(
            f"On unseen rows its error (RMSE {scores['rmse']:.4g}) is larger than that of "
            f"{scores['baseline']} ({scores['baseline_rmse']:.4g})."
        )
    if not assembly.used:
        objections.append("None of the inputs explains the target, so the model is only a constant.")
    for name in assembly.inputs:
        if effect := recipe.tag(name).effect:
            wrong = [
                each for each in responses if each.input == name and not each.gain * EFFECT_SIGNS[effect] >= 0
            ]
            if wrong:
                objections.append(
                    f"The effect of {name} must be {effect}, but its gain at {wrong[0].level} load is "
                    f"{wrong[0].gain:+.3g}."
                )
    return objections
