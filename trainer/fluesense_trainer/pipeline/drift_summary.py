"""For the report and M.json: whether each instrument's drift will be named, and which tag would help."""

from dataclasses import dataclass
from typing import Literal

from fluesense.messages import Message, Template, _
from fluesense.model.validation import Validation
from fluesense_trainer.diagnose.isolation import ERROR_SHARE, Rivals, rivals_of
from fluesense_trainer.recipe import Recipe

Verdict = Literal["named", "ambiguous", "unnoticed", "harmless"]

VERDICTS = {
    "named": Template("It is named, and the sensor does without the reading.", key="drift.named"),
    "ambiguous": Template("It cannot be told from {causes}.", key="drift.ambiguous"),
    "unnoticed": Template(
        "It is not noticed, since no other tag says closely enough what the reading should be.",
        key="drift.unnoticed",
    ),
    "harmless": Template("It hardly moves the estimate, and is not named.", key="drift.harmless"),
}
REMEDIES = {
    "outlet": Template(
        "A second analyser behind the reactor would help: name it as `outlet` under [dosing].",
        key="drift.add_outlet",
    ),
    "inlet": Template(
        "An analyser ahead of the reactor would help: name it as `inlet` under [dosing].",
        key="drift.add_inlet",
    ),
    "demand": Template(
        "The flow that the PLC asks for would help: name it as `demand` under [dosing].",
        key="drift.add_demand",
    ),
}


@dataclass(frozen=True)
class DriftSummary:
    verdict: Verdict
    like_instruments: list[str]
    like_plant: bool
    would_help: str | None  # a key of [dosing]
    text: str
    remedy: str | None


def drift_summaries(recipe: Recipe, validation: Validation | None) -> dict[str, DriftSummary]:
    """By instrument. A reagent's meter is listed even if it has no witness."""
    if not validation:
        return {}
    summaries = {}
    for place, each in enumerate(validation.witnesses):
        rivals = rivals_of(validation, place)
        if not (each.vital or each.analyser) and each.least > ERROR_SHARE * abs(each.median):
            summaries[each.tag] = DriftSummary("harmless", [], False, None, VERDICTS["harmless"](), None)
        else:
            summaries[each.tag] = _summary(recipe, each.tag, rivals)
    meters = recipe.dosing.sides if recipe.dosing else ()
    return summaries | {name: _summary(recipe, name, None) for name in meters if name not in summaries}


def _summary(recipe: Recipe, tag: str, rivals: Rivals | None) -> DriftSummary:
    if rivals and not (rivals.changes or rivals.instruments):
        return DriftSummary("named", [], False, None, VERDICTS["named"](), None)
    key = _lacking_key(recipe, tag)
    remedy = REMEDIES[key]() if key else None
    if not rivals:
        return DriftSummary("unnoticed", [], False, key, VERDICTS["unnoticed"](), remedy)
    causes = [*dict.fromkeys(_plant_change(recipe, name) for name in rivals.changes)]
    causes += [_("a drift of {tag}", tag=name) for name in rivals.instruments]
    either = causes[0]
    for cause in causes[1:]:
        either = _("{one}, or from {other}", one=either, other=cause)
    text = VERDICTS["ambiguous"](causes=either)
    return DriftSummary("ambiguous", rivals.instruments, bool(rivals.changes), key, text, remedy)


def _plant_change(recipe: Recipe, tag: str) -> Message:
    """The one that shows most in this instrument's residual."""
    if recipe.dosing and tag in (recipe.target, *recipe.dosing.outlets):
        return _("a weaker or stronger reagent or catalyst")
    if recipe.dosing and tag in recipe.dosing.sides:
        return _("a change in the supply of {reagent}", reagent=tag)
    return _("a real change of {tag}", tag=tag)


def _lacking_key(recipe: Recipe, tag: str) -> str | None:
    """The first role that would witness this instrument, and that the recipe leaves empty."""
    for reagent, side in recipe.dosing.sides.items() if recipe.dosing else ():
        keys = ["demand", "inlet"] if tag == reagent else ["outlet", "inlet"]
        if tag in (reagent, side.outlet, recipe.target):
            for key in keys:
                if not getattr(side, key):
                    return key
    return None
