"""A review in plain words, in either language."""

from typing import Any

from fluesense.console import as_table
from fluesense.messages import Language, Template, _, joined, said
from fluesense.status.words import REASON_WORDS
from fluesense_trainer.report.numbers import amount, duration, percent
from fluesense_trainer.tools.verify.review import (
    GROWTH_LIMIT,
    LEAST_AVAILABILITY,
    LEAST_CORRELATION,
    SMALL_BIAS,
    STEADY,
)
from fluesense_trainer.wording import LEVELS, minute

NAMES = {
    "relative_accuracy": _("Relative accuracy"),
    "bias": _("Bias test"),
    "f_test": _("F-test"),
    "correlation": _("Correlation"),
    "availability": _("Availability"),
    "baseline": _("RMSE, row by row"),
    "purges": _("RMSE in staged purges"),
}
RESULTS = {
    True: _("pass"),
    False: _("FAIL"),
    None: _("not judged"),
}
FAULTS_OF_THE_MODEL = {"not_accepted", "disagrees", "retraining_due"}  # the other hindrances are the data's
# For each hindrance: why, and what comes next.
HINDRANCES = {
    "not_accepted": (
        Template("It was not accepted in training."),
        _("Next: mend what its report objects to, and train again."),
    ),
    "disagrees": (
        Template("It fails these checks: {tests}."),
        _(
            "Next: check the analyser's calibration and the inputs' instruments. If they are sound, train "
            "again with these data added, and verify on later ones."
        ),
    ),
    "retraining_due": (
        Template("It no longer does as well as in training."),
        _(
            "Next: check the analyser's calibration. If it is sound, train again with these data added, "
            "and verify on later ones."
        ),
    ),
    "learnt": (
        Template("The model has learnt from {learnt:.0%} of these rows, so they prove nothing."),
        _("Next: run it in shadow for some days, and verify on that period alone."),
    ),
    "no_times": (
        Template("The rows have no times to show that the model has not learnt from them."),
        _("Next: make sure that they are new to it. If they are, the checks below stand."),
    ),
    "too_short": (
        Template("The data are too short for nine runs."),
        _("Next: verify again on some days, over low and high load."),
    ),
    "retraining_may_be_due": (
        Template("Its error may have grown since training."),
        _("Next: keep it in shadow, and verify again on a longer period."),
    ),
}
CASES = Template("cases")
MODEL = Template("Model")
LIMIT = Template("Limit")
AT_MOST = Template("at most {limit}")
BY = Template("By {load}")
RUNS = Template("Runs")


def describe(facts: dict[str, Any], language: Language = "en") -> str:
    def lines(messages: list[str]) -> list[str]:
        return [said(each, language) for each in messages]

    tables = [[as_table(list(map(lines, rows)))] for rows in (check_rows(facts), level_rows(facts)) if rows]
    parts = [lines(verdict(facts)), lines([extent(facts)]), *tables, lines(remarks(facts))]
    return "\n\n".join("\n".join(part) for part in parts)


def mood(facts: dict[str, Any]) -> str:
    if facts["may_go_live"]:
        return "accepted"
    return "refused" if FAULTS_OF_THE_MODEL & {*facts["hindrances"]} else "doubtful"


def verdict(facts: dict[str, Any]) -> list[str]:
    """Whether it may go live, why, and what comes next."""
    model, hindrances = {"target": facts["target"], "id": facts["model_id"]}, facts["hindrances"]
    if facts["may_go_live"]:
        return [
            _("{target} (model {id}) may go live.", **model),
            _("It agrees with its analyser on data that it has not learnt from."),
            _retraining(facts),
            _("Next: take it out of shadow, and watch its first hours under the PLC."),
        ]
    failed = joined(NAMES[name] for name, passed in facts["checks"].items() if not passed)
    return [
        _("{target} (model {id}) does NOT pass, and must not go live.", **model)
        if mood(facts) == "refused"
        else _("{target} (model {id}): these data cannot show whether it may go live.", **model),
        *(HINDRANCES[name][0](tests=failed, learnt=facts["share_learnt"]) for name in hindrances),
        # On rows that it has learnt, a small error says nothing.
        *([] if hindrances[0] == "learnt" else [_retraining(facts)]),
        HINDRANCES[hindrances[0]][1],
    ]


def _retraining(facts: dict[str, Any]) -> str:
    growth = facts["error_growth"]
    if facts["retraining_due"]:
        return (
            _("Retraining is due: the recent error is {growth:.2f} times that at training.", growth=growth)
            if facts["error_grew"]
            else _("Retraining is due: the sensor's own drift check says so at the end of these data.")
        )
    if growth is None:
        return _("The model records no training error to judge drift by.")
    return (
        _(
            "Retraining may be due: the recent error is {growth:.2f} times that at training, but it varies "
            "too much to be sure. Verify again with more data.",
            growth=growth,
        )
        if growth > GROWTH_LIMIT
        else _(
            "Retraining is not due: the recent error is {growth:.2f} times that at training, and {limit} "
            "is allowed.",
            growth=growth,
            limit=GROWTH_LIMIT,
        )
    )


def extent(facts: dict[str, Any]) -> str:
    return _(
        "{rows:,} rows{span} gave {runs:,} paired {kind}. The analyser's mean was {mean}.",
        rows=facts["rows"],
        span=_(" from {first} to {last}", first=minute(facts["span"][0]), last=minute(facts["span"][1]))
        if facts["span"]
        else "",
        runs=facts["runs"],
        kind=_("runs of {length}", length=duration(facts["run_s"])) if facts["run_s"] else CASES(),
        mean=f"{amount(facts['analyser_mean'])} {facts['unit']}".rstrip(),
    )


def check_rows(facts: dict[str, Any]) -> list[list[str]]:
    """A heading, then each check: name, result, figure, limit, and the baseline's figure."""
    difference, scores, naive = facts["difference"], facts["scores"], facts["baseline"]
    cells = {
        "relative_accuracy": [
            f"{facts['widened_relative_accuracy']:.2%}",
            AT_MOST(limit=f"{facts['relative_accuracy_limit']:.0%}"),
            f"{naive['widened_relative_accuracy']:.2%}" if naive else "",
        ],
        "bias": [
            amount(difference["value"]),
            _(
                "within ±{margin}, or {share:.0%}",
                margin=amount(difference["widened_confidence"]),
                share=SMALL_BIAS,
            ),
            amount(naive and naive["difference"]["value"]),
        ],
        "f_test": [
            amount(facts["f_value"]),
            AT_MOST(limit=amount(facts["f_critical"])),
            amount(naive and naive["f_value"]),
        ],
        "correlation": [
            amount(facts["correlation"]),
            _("at least {limit}", limit=LEAST_CORRELATION),
            amount(naive and naive["correlation"]),
        ],
        "availability": [
            percent(facts["availability"]["good"]),
            _("at least {share:.0%} good", share=LEAST_AVAILABILITY),
            "",
        ],
    }
    for name, errors in {"baseline": scores, "purges": facts["staged_purges"]}.items():
        if errors:
            cells[name] = [
                amount(errors["rmse"]),
                _("at most the baseline's"),
                amount(errors["baseline_rmse"]),
            ]
    rows = [[NAMES[name], RESULTS[facts["checks"].get(name)], *row] for name, row in cells.items()]
    return [["", "", MODEL(), LIMIT(), _("Baseline: {name}", name=scores["baseline"])], *rows]


def level_rows(facts: dict[str, Any]) -> list[list[str]]:
    """A heading, then each third of the load; nothing where the load is unknown."""
    rows = [
        [
            _(
                "{level}, {lowest} to {highest}",
                level=LEVELS[each["level"]],
                lowest=amount(each["lowest"]),
                highest=amount(each["highest"]),
            ),
            amount(each["runs"]),
            f"{each['widened_relative_accuracy']:.2%}",
            amount(each["difference"]["value"]),
        ]
        for each in facts["by_load"]
    ]
    return [[BY(load=facts["load"]), RUNS(), NAMES["relative_accuracy"], _("Bias")], *rows] if rows else []


def remarks(facts: dict[str, Any]) -> list[str]:
    difference, availability = facts["difference"], facts["availability"]
    found: list[str] = [
        _(
            "Bias is the analyser minus the estimate; its confidence term is {term}.",
            term=amount(difference["confidence"]),
        )
    ]
    if difference["widened_confidence"] > difference["confidence"]:
        found.append(
            _(
                "Neighbouring runs are alike (autocorrelation {rho:.2f}), so that term was widened; taken "
                "as independent, they give a relative accuracy of {accuracy:.2%}.",
                rho=difference["autocorrelation"],
                accuracy=facts["relative_accuracy"],
            )
        )
    if facts["biased"] and facts["checks"]["bias"]:
        found.append(
            _(
                "The bias is statistically significant, but under {share:.0%} of the mean reading.",
                share=SMALL_BIAS,
            )
        )
    if facts["undecided"]:
        found.append(
            _(
                "The averages of analyser and estimate varied by under {share:.0%}, as under tight "
                "control, so these say nothing and do not decide: {tests}.",
                share=STEADY,
                tests=joined([NAMES[name] for name in facts["undecided"]]),
            )
        )
    found.append(
        _("The 90% interval held {share} of the readings.", share=percent(facts["scores"]["coverage"]))
    )
    if availability["reasons"]:
        reasons = joined(
            (REASON_WORDS[name]() if name in REASON_WORDS else name) + f" {share:.2%}"
            for name, share in availability["reasons"].items()
        )
        found.append(
            _(
                "{share} of the rows had a value. Below good: {reasons}.",
                share=percent(availability["with_value"]),
                reasons=reasons,
            )
        )
    return [*found, *facts["cautions"], _("This is an engineering check, not a certification.")]
