"""The verdict on a model in plain words, from its summary alone."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fluesense.messages import Template, _, joined
from fluesense_trainer.pipeline.summary import Summary
from fluesense_trainer.report.numbers import amount, duration, percent

FEW_ROWS = 30
LEAST_COVERAGE = 0.8
USUAL_SHARE_GOOD = 0.95
SMALL_LEAD = 0.95  # of the baseline's RMSE

ACCEPTED = Template("Accepted")
REFUSED = Template("Not accepted")
CASES = Template("cases", "after a number")
SHADOW_FIRST = Template(
    "Next: run it with shadow = true for some days, and check that period with fluesense verify before a "
    "PLC acts on it."
)
SHADOW_ONLY = Template("The gateway runs this model only with shadow = true.")


@dataclass(frozen=True)
class Verdict:
    heading: str
    objections: list[str]
    lead: str
    dosing: list[str]  # the advice and its benefit, or why there is none
    cautions: list[str]
    next_step: str  # empty for a table of cases


def verdict_of(summary: Summary) -> Verdict:
    next_step = SHADOW_FIRST if summary.accepted else SHADOW_ONLY
    return Verdict(
        (ACCEPTED if summary.accepted else REFUSED)(),
        summary.objections,
        _lead(summary),
        list(_dosing(summary)),
        list(_cautions(summary)),
        next_step() if summary.period_s else "",
    )


def _lead(summary: Summary) -> str:
    scores, score = summary.scores, ""
    if scores["rows"]:
        score = _(
            "On {count:,} {rows} that it had not seen, its typical error (RMSE) was {rmse}, against "
            "{naive} for {baseline}.",
            count=scores["rows"],
            rows=_("later rows") if summary.period_s else CASES(),
            rmse=f"{amount(scores['rmse'])} {summary.unit}".strip(),
            naive=amount(scores["baseline_rmse"]),
            baseline=scores["baseline"],
        )
    if not summary.accepted:
        return _(
            "This model must not be used for control or reporting of {target}. {score}",
            target=summary.target,
            score=score,
        )
    if summary.horizon_s:
        return _(
            "The model estimates {target} {horizon} ahead. {score}",
            target=summary.target,
            horizon=duration(summary.horizon_s),
            score=score,
        )
    return _("The model estimates {target}. {score}", target=summary.target, score=score)


def _dosing(summary: Summary) -> Iterator[str]:
    if absorber := summary.absorber:
        yield from (absorber.text, *absorber.remarks)
    if dosing := summary.dosing:
        yield from (dosing.text, *dosing.remarks, *dosing.slip)
        # A reagent that never moved has no effect to carry its test.
        if dosing.step_test and all(dosing.step_test != each.step_test for each in summary.effects.values()):
            yield dosing.step_test


def _cautions(summary: Summary) -> Iterator[str]:
    scores = summary.scores
    if summary.refitted and summary.accepted:
        yield _(
            "The model was fitted again on all rows after this trial. The scores are those of the first "
            "fit; the file that you deploy has not been tried on unseen data."
        )
    if 0 < scores["rows"] < FEW_ROWS:
        yield _("So few rows give only a rough score.")
    if summary.accepted and scores["rmse"] > SMALL_LEAD * scores["baseline_rmse"]:
        yield _(
            "It is hardly better than {baseline}. Look for an input that is missing.",
            baseline=scores["baseline"],
        )
    yield from summary.compression.cautions
    if scores["coverage"] < LEAST_COVERAGE:
        yield _("The interval was too narrow on the unseen rows.")
    if summary.accepted and summary.period_s and scores["share_good"] < USUAL_SHARE_GOOD:
        yield _(
            "Quality was often below good, and a PLC does not use such values. More history, over more "
            "conditions, helps."
        )
    yield from (
        _("These data cannot identify the gain of {tag}; a step test would.", tag=name)
        for name, each in summary.effects.items()
        if not each.identified
    )


def dosing_figures(summary: Summary) -> dict[str, str]:
    """By label, to stand beside those of other models."""
    if not (adviser := summary.dosing or summary.absorber):
        return {}
    figures: dict[str, str] = {_("Advice"): adviser.text}
    if not summary.dosing or not (benefits := summary.dosing.benefits):
        return figures | ({_("Expected benefit"): joined(adviser.remarks, " ")} if adviser.advises else {})
    first = next(iter(benefits.values()))  # the target's figures are the same in each
    return figures | {
        _("RMS from set point"): _against(map(amount, first.swings), amount(first.swings_then)),
        **(
            {_("Hours over the limit"): _against(map(percent, first.over), percent(first.over_then))}
            if first.over
            else {}
        ),
        _("Reagent saved"): " – ".join(dict.fromkeys(map(percent, first.reagent_saved))),
        _("Travel, × the history's"): joined(
            f"{name} {amount(each.travel)}" for name, each in benefits.items()
        ),
    }


def _against(ends: Iterable[str], then: str) -> str:
    return _(
        "{expected}, against {then} under the plant's own control",
        expected=" – ".join(dict.fromkeys(ends)),
        then=then,
    )
