"""What the summary tells of identified gains, and of the advice that rests on them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from fluesense.messages import Template, joined
from fluesense_trainer.control.benefit import Benefit
from fluesense_trainer.identify.reagent.effect import Effect
from fluesense_trainer.pipeline.step_test import step_test
from fluesense_trainer.pipeline.train import Trained
from fluesense_trainer.signals import tags_of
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
TRAVEL = Template("The travel of {reagent} is then {ratio:.2f} times today's.", key="advice.travel")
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
    slip: list[str] = field(default_factory=list)  # what is known of each side's


def effect_summaries(trained: Trained) -> dict[str, EffectSummary]:
    plant = trained.fitted.plant
    return {
        name: _of_effect(effect, name not in plant.sides or plant.sides[name].needs_steps)
        for name, effect in plant.effects.items()
    }


def _of_effect(effect: Effect, tested: bool) -> EffectSummary:
    found, response, name = effect.gains, effect.response, effect.name
    if found is None or effect.doubt:
        test = step_test(effect.problem, name) if tested else None
        return EffectSummary(False, UNIDENTIFIED(tag=name, why=effect.doubt), test)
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
    if not effect.times or not (period := effect.problem.recipe.period):
        return summary
    dead_s, lag_s = (round(float(each * period), 1) for each in (effect.times.dead, effect.times.lag))
    followers = response.followers if response else []
    text = TIMES(text=text, dead=dead_s, lag=lag_s)
    text = FOLLOWERS(text=text, tags=joined(followers)) if followers else text
    return replace(summary, text=STOP(text=text), dead_time_s=dead_s, lag_s=lag_s, followers=followers)


def dosing_summary(trained: Trained) -> DosingSummary | None:
    plan, problem = trained.fitted.assembly.control, trained.fitted.assembly.problem
    if not (dosing := problem.recipe.dosing):
        return None
    first, refusals = next(iter(dosing.sides)), list(plan.refusals.values())
    test = step_test(problem, plan.needs_steps[0]) if plan.needs_steps else None
    if not plan.advises:
        return DosingSummary(first, False, refusals[0], test, remarks=refusals[1:])
    reagents = joined(list(plan.loops))
    if not trained.accepted:
        return DosingSummary(first, False, MODEL_REFUSED(reagent=reagents))
    used = tags_of(signal for each in plan.loops.values() for signal in each.gas)
    ahead = [name for name in problem.inputs if name in used]
    setpoint = dosing.setpoint if isinstance(dosing.setpoint, str) else f"{dosing.setpoint:g}"
    how = AHEAD(tags=joined(ahead)) if ahead else FEEDBACK_ALONE()
    text = ADVISES(reagent=reagents, target=problem.recipe.target, setpoint=setpoint, how=how)
    remarks = list(_remarks(reagents, problem.recipe.target, plan.benefits))
    return DosingSummary(first, True, text, test, ahead, remarks, plan.benefits, plan.slip_remarks)


def _remarks(reagents: str, target: str, benefits: dict[str, Benefit]) -> Iterator[str]:
    benefit = next(iter(benefits.values()))
    yield SWINGS(reagent=reagents, outlet=target, then=benefit.swings_then, now=_range(benefit.swings, ".3g"))
    for name, each in benefits.items():
        yield TRAVEL(reagent=name, ratio=each.travel)
    if benefit.over:
        yield OVER(then=benefit.over_then, now=_range(benefit.over, ".1%"))
    yield SAVED(reagent=reagents, share=_range(benefit.reagent_saved, ".1%"))


def _range(ends: tuple[float, float], form: str) -> str:
    least, most = (format(end, form) for end in ends)
    return ABOUT(value=least) if least == most else BETWEEN(least=least, most=most)
