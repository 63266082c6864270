"""What the summary tells of identified gains, and of the advice that rests on them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from fluesense.messages import Template, joined
from fluesense_trainer.control.benefit import Benefit
from fluesense_trainer.identify.reagent.effect import Effect
from fluesense_trainer.pipeline.step_test import step_test
from fluesense_trainer.pipeline.train import Trained
from fluesense_trainer.wording import LEVELS

MODEL_REFUSED = Template("No advice for {reagent}: the model was not accepted.", key="advice.model_refused")
UNIDENTIFIED = Template("This history does not identify the gain of {tag}: {why}.", key="effect.unidentified")
GAIN = Template("One unit more of {tag} changes {outlet} by {gain:+.3g} ± {margin:.2g}", key="effect.gain")
BY_LOAD = Template("{text} ({low:+.3g} at low {tag}, {high:+.3g} at high)", key="effect.by_load")
TIMES = Template(
    "{text}, after a dead time of {dead:.0f} s and with a lag of {lag:.0f} s", key="effect.times"
)
FOLLOWERS = Template("{text}. Set aside, as following from it: {tags}", key="effect.followers")
STOP = Template("{text}.", key="effect.stop")
ADVISES = Template("Advises {reagent} to hold {target} at {setpoint}, {how}.", key="advice.advises")
AHEAD = Template("looking ahead from {tags}", key="advice.ahead")
FEEDBACK_ALONE = Template("by feedback alone", key="advice.feedback_alone")
SWINGS = Template(
    "Replayed on the identified plant, advice for {reagent} takes the swings (RMS) of {outlet} from "
    "{then:.3g} to {now}.",
    key="advice.swings",
)
OVER = Template("Hours over the limit go from {then:.1%} to {now}.", key="advice.over")
SAVED = Template(
    "With the set point raised until the highest hours are as before, the saving of {reagent} is {share}.",
    key="advice.saved",
)
BETWEEN = Template("between {least} and {most}", key="advice.between")
ABOUT = Template("about {value}", key="advice.about")


@dataclass(frozen=True)
class GainSummary:
    at: float | None  # the operating tag's reading
    gain: float
    uncertainty: float  # half of an interval of about 95%


@dataclass(frozen=True)
class EffectSummary:
    """A gain that is not identified is left out, so that nobody takes it for true."""

    identified: bool
    text: str
    step_test: str | None = None
    operating_tag: str | None = None
    gains: dict[str, GainSummary] = field(default_factory=dict)  # by level
    dead_time_s: float | None = None
    lag_s: float | None = None
    followers: list[str] = field(default_factory=list)
    outlet: str | None = None  # the tag that the gain moves: the target, or its side's own analyser


@dataclass(frozen=True)
class DosingSummary:
    input: str  # the first reagent
    advises: bool
    text: str
    step_test: str | None = None
    feed_forward: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # the expected benefit
    benefits: dict[str, Benefit] = field(default_factory=dict)  # by reagent


def effect_summaries(trained: Trained) -> dict[str, EffectSummary]:
    return {name: _of_effect(effect) for name, effect in trained.fitted.plant.effects.items()}


def _of_effect(effect: Effect) -> EffectSummary:
    found, response, name = effect.gains, effect.response, effect.name
    if found is None or effect.doubt:
        return EffectSummary(False, UNIDENTIFIED(tag=name, why=effect.doubt), step_test(effect.problem, name))
    low, middle, high = found.gains
    text = GAIN(tag=name, outlet=effect.outlet, gain=middle, margin=found.uncertainties[1])
    text = BY_LOAD(text=text, low=low, high=high, tag=found.throughput) if found.throughput else text
    gains = {
        level: GainSummary(float(at) if found.throughput else None, float(gain), float(margin))
        for level, at, gain, margin in zip(
            LEVELS, found.points, found.gains, found.uncertainties, strict=True
        )
    }
    summary = EffectSummary(True, STOP(text=text), None, found.throughput, gains, outlet=effect.outlet)
    if not response or not (period := effect.problem.recipe.period):
        return summary
    dead_s, lag_s = (
        round(float(each * period), 1) for each in (response.dead, response.slow_lag + response.quick_lag)
    )
    text = TIMES(text=text, dead=dead_s, lag=lag_s)
    text = FOLLOWERS(text=text, tags=joined(response.followers)) if response.followers else text
    return replace(
        summary, text=STOP(text=text), dead_time_s=dead_s, lag_s=lag_s, followers=response.followers
    )


def dosing_summary(trained: Trained) -> DosingSummary | None:
    plan, problem = trained.fitted.assembly.control, trained.fitted.assembly.problem
    if not (dosing := problem.recipe.dosing):
        return None
    first, refusals = next(iter(dosing.sides)), list(plan.refusals.values())
    test = step_test(problem, next(iter(plan.refusals))) if refusals and problem.recipe.feedback else None
    if not plan.advises:
        return DosingSummary(first, False, refusals[0], test, remarks=refusals[1:])
    reagents = joined(list(plan.controllers))
    if not trained.accepted:
        return DosingSummary(first, False, MODEL_REFUSED(reagent=reagents))
    used = {name for each in plan.controllers.values() for name in each.feed_forward}
    ahead = [name for name in problem.inputs if name in used]
    setpoint = dosing.setpoint if isinstance(dosing.setpoint, str) else f"{dosing.setpoint:g}"
    how = AHEAD(tags=joined(ahead)) if ahead else FEEDBACK_ALONE()
    text = ADVISES(reagent=reagents, target=problem.recipe.target, setpoint=setpoint, how=how)
    benefits = {name: each.benefit for name, each in plan.controllers.items()}
    effects = trained.fitted.plant.effects
    remarks = [each for name in benefits for each in _remarks(name, effects[name].outlet, benefits[name])]
    return DosingSummary(first, True, text, test, ahead, [*refusals, *remarks], benefits)


def _remarks(reagent: str, outlet: str, benefit: Benefit) -> Iterator[str]:
    yield SWINGS(reagent=reagent, outlet=outlet, then=benefit.swings_then, now=_range(benefit.swings, ".3g"))
    if benefit.over:
        yield OVER(then=benefit.over_then, now=_range(benefit.over, ".1%"))
    yield SAVED(reagent=reagent, share=_range(benefit.reagent_saved, ".1%"))


def _range(ends: tuple[float, float], form: str) -> str:
    least, most = (format(end, form) for end in ends)
    return ABOUT(value=least) if least == most else BETWEEN(least=least, most=most)
