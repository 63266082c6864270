"""Replays a period through a model, and judges it as plain data."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from fluesense._scan import Bit, Grade, reason_names
from fluesense.errors import InputError
from fluesense.messages import _
from fluesense.model.sensor import Sensor
from fluesense_trainer.data.table import Table
from fluesense_trainer.pipeline.trial import Scores, Trial, run_trial
from fluesense_trainer.prepare.derived import with_derived
from fluesense_trainer.prepare.dirt import dirt_notes, without_dirt
from fluesense_trainer.prepare.load import named_load
from fluesense_trainer.prepare.pose import tag_for
from fluesense_trainer.prepare.problem import Problem, shifted
from fluesense_trainer.replay import recipe_of, share_learnt
from fluesense_trainer.report.breakdown import by_load, stage_purges
from fluesense_trainer.tools.verify.statistics import LEAST_RUNS, Agreement, compare, mean_of, run_averages

REVIEW_VERSION = 1
RUN_S = 3600.0
ENOUGH_RUNS = 9
LEAST_CORRELATION = 0.8
LEAST_AVAILABILITY = 0.95
SMALL_BIAS = 0.01  # of the mean reading: enough runs make any bias significant
STEADY = 0.03  # the averages' deviation over their mean
RECENT_RUNS = 48
SPAN_FACTORS = (1, 4, 16, 64)
GROWTH_LIMIT = 1.25
MOST_LEARNT = 0.005  # of the rows


def review(sensor: Sensor, table: Table) -> dict[str, Any]:
    manifest, problem = sensor.manifest, _problem(sensor, table)
    trial = run_trial(sensor, problem)
    # The model must cope with dirty inputs, as it would live. But a dirty reading is no reference.
    clean, dirt = without_dirt(problem.recipe, problem.table)
    unreal = shifted(np.isnan(clean[manifest.target]).astype(float), -problem.horizon) == 1
    trial = replace(trial, truth=np.where(unreal, np.nan, trial.truth))
    paired = np.isfinite(trial.truth + trial.results.value)
    rows_per_run = _rows_per_run(paired, manifest.period_s)

    def runs(values: np.ndarray) -> np.ndarray:
        return run_averages(np.where(paired, values, np.nan), rows_per_run)

    analyser, estimate = runs(trial.truth), runs(trial.results.value)
    availability = _availability(trial, sensor.warm_up_left)
    if not (agreement := compare(analyser, estimate, problem.is_series)):
        causes = ", ".join(availability["reasons"]) or "none"
        raise InputError(
            _(
                "only {count} of {rows:,} rows have both an estimate and a real reading of {target!r}, and "
                "{least_runs} are the least (reasons: {causes}); export more",
                count=paired.sum(),
                rows=len(table),
                target=manifest.target,
                least_runs=LEAST_RUNS,
                causes=causes,
            )
        )
    load, by_level = named_load(problem), []
    for group in by_load(runs(problem.table[load])) if load else ():
        if level := compare(np.where(group.members, analyser, np.nan), estimate, problem.is_series):
            by_level.append(
                {"level": group.level, "lowest": group.lowest, "highest": group.highest, **asdict(level)}
            )
    naive, staged = compare(analyser, runs(trial.baseline), problem.is_series), stage_purges(sensor, trial)
    scores, run_s = trial.scores(), manifest.period_s and rows_per_run * manifest.period_s
    staged_scores = staged.trial.scores() if staged else None
    checks = _checks(agreement, availability["good"]) | {"baseline": _beats_baseline(scores)}
    if staged_scores:
        checks["purges"] = _beats_baseline(staged_scores)
    undecided = [name for name in _saying_nothing(agreement, scores) if not checks[name]]
    checks = {name: passed for name, passed in checks.items() if name not in undecided}
    errors = runs(np.where(trial.held, np.nan, np.abs(trial.results.value - trial.truth)))
    facts: dict[str, Any] = {
        "format": REVIEW_VERSION,
        "target": manifest.target,
        "unit": manifest.unit,
        "model_id": sensor.model_id,
        "feedback": manifest.feedback,
        "rows": len(table),
        "span": None if table.time is None else [str(table.time[i]) for i in (0, -1)],
        "run_s": run_s,
        "share_learnt": share_learnt(sensor, table),
        "agrees": all(checks.values()),
        "checks": checks,
        "undecided": undecided,
        **asdict(agreement),
        "relative_accuracy_limit": accuracy_limit(agreement),
        "biased": is_biased(agreement),
        "baseline": asdict(naive) if naive else None,
        "availability": availability,
        "load": load,
        "by_load": by_level,
        "scores": scores,
        "staged_purges": staged_scores,
        **_drift(sensor, trial, errors, problem.is_series),
        "cautions": [
            *_cautions(sensor, table, agreement, run_s),
            *dirt_notes([each for each in dirt if each.tag in (None, manifest.target)]),
        ],
    }
    hindrances = _hindrances(sensor, facts)
    return facts | {"may_go_live": not hindrances, "hindrances": hindrances}


def accuracy_limit(agreement: Agreement) -> float:
    return 0.1 if abs(agreement.analyser_mean) > 100 else 0.2


def is_biased(agreement: Agreement) -> bool:
    """In either direction: too much ammonia is as wrong as too little."""
    return abs(agreement.difference.value) > agreement.difference.widened_confidence


def _problem(sensor: Sensor, table: Table) -> Problem:
    recipe, known = recipe_of(sensor), {tag.name: tag for tag in sensor.manifest.checked_tags}
    table = with_derived(recipe, table)
    tags = tuple(
        known.get(name) or tag_for(recipe, table, name, name != recipe.target) for name in table.names
    )
    inputs = tuple(name for name in recipe.candidates if name in known)
    return Problem(recipe, table, tags, inputs, {}, sensor.manifest.warm_up_scans)


def _rows_per_run(paired: np.ndarray, period_s: float | None) -> int:
    """An hour, or less where the data would give too few runs."""
    rows = max(round(RUN_S / period_s), 1) if period_s else 1
    marks = np.where(paired, 0.0, np.nan)
    while rows > 1 and np.isfinite(run_averages(marks, rows)).sum() < ENOUGH_RUNS:
        rows //= 2
    return rows


def _availability(trial: Trial, warm_up_scans: int) -> dict[str, Any]:
    """While the unit ran. A gap in the record counts against it; the replay's own warm-up does not."""
    results = trial.results[min(warm_up_scans + 1, len(trial.results) - 1) if warm_up_scans else 0 :]
    running = results["bits"] & Bit.INHIBITED == 0
    results = results[running] if running.any() else results
    reasons: dict[str, float] = {}
    for bits, count in zip(
        *np.unique(results["bits"][results["grade"] != Grade.GOOD], return_counts=True), strict=True
    ):
        for name in reason_names(bits & ~Bit.RETRAINING_DUE):
            reasons[name] = reasons.get(name, 0) + int(count) / len(results)
    return {
        "good": float(np.mean(results["grade"] == Grade.GOOD)),
        "with_value": float(np.mean(results["grade"] != Grade.BAD)),
        "reasons": dict(sorted(reasons.items(), key=lambda item: -item[1])),
    }


def _checks(agreement: Agreement, share_good: float) -> dict[str, bool]:
    small = abs(agreement.difference.value) <= SMALL_BIAS * abs(agreement.analyser_mean)
    return {
        "relative_accuracy": agreement.widened_relative_accuracy <= accuracy_limit(agreement),
        "bias": small or not is_biased(agreement),
        "f_test": agreement.f_value <= agreement.f_critical,
        "correlation": agreement.correlation >= LEAST_CORRELATION,
        "availability": share_good >= LEAST_AVAILABILITY,
    }


def _beats_baseline(scores: Scores) -> bool:
    return bool(scores["rows"]) and scores["rmse"] <= scores["baseline_rmse"]


def _saying_nothing(agreement: Agreement, scores: Scores) -> list[str]:
    """The tests of whether the estimate follows the analyser's moves, where there were none to follow.

    An estimate that moves by itself is still judged by them.
    """
    size = abs(agreement.analyser_mean)
    if not max(agreement.analyser_deviation, agreement.estimate_deviation) < STEADY * size:
        return []
    small_excess = scores["rmse"] ** 2 - scores["baseline_rmse"] ** 2 < (SMALL_BIAS * size) ** 2
    return ["f_test", "correlation", *["baseline"] * small_excess]


def _drift(sensor: Sensor, trial: Trial, errors: np.ndarray, is_series: bool) -> dict[str, Any]:
    """Due when the sensor itself says so, or when the error has grown, and by more than chance."""
    expected, known = sensor.manifest.expected_error, np.flatnonzero(np.isfinite(errors))
    flagged, growth, sure = bool(trial.results.bits[-1] & Bit.RETRAINING_DUE), None, False
    if expected > 0 and len(known) >= LEAST_RUNS:
        # An error that wanders slowly needs more than the last runs to be told from chance.
        counts = [RECENT_RUNS * factor for factor in SPAN_FACTORS] if is_series else [len(known)]
        means = [mean_of(errors[known[-count:][0] :], is_series) for count in counts]
        growth = means[0].value / expected
        sure = growth > GROWTH_LIMIT and any(
            mean.value - mean.widened_confidence > GROWTH_LIMIT * expected for mean in means
        )
    return {"error_growth": growth, "error_grew": sure, "retraining_due": flagged or sure}


def _hindrances(sensor: Sensor, facts: dict[str, Any]) -> list[str]:
    """Why these data do not clear the model for control, the gravest first."""
    learnt = facts["share_learnt"]
    found = {
        "not_accepted": not sensor.manifest.accepted,
        "disagrees": not facts["agrees"],
        "retraining_due": facts["retraining_due"],
        "learnt": (learnt or 0) >= MOST_LEARNT,
        "no_times": facts["span"] is None,
        "too_short": _is_short(facts["runs"], facts["run_s"]),
        "retraining_may_be_due": not facts["retraining_due"] and (facts["error_growth"] or 0) > GROWTH_LIMIT,
    }
    return [name for name, applies in found.items() if applies]


def _is_short(runs: int, run_s: float | None) -> bool:
    return runs < ENOUGH_RUNS or bool(run_s and run_s < 0.75 * RUN_S)


def _cautions(sensor: Sensor, table: Table, agreement: Agreement, run_s: float | None) -> list[str]:
    manifest = sensor.manifest
    cautions: list[str] = (
        []
        if manifest.accepted
        else [_("This model was not accepted in training, so the gateway runs it only in shadow.")]
    )
    if table.time is None:
        cautions.append(_("The rows have no times, so make sure that the model was not trained on them."))
    elif (seen := share_learnt(sensor, table) or 0) >= MOST_LEARNT:
        cautions.append(
            _(
                "{share:.0%} of these rows date from the model's training period, which flatters it.",
                share=seen,
            )
        )
    if _is_short(agreement.runs, run_s):
        cautions.append(_("The data are too short for nine runs of an hour, so take this as a first look."))
    if manifest.feedback:
        cautions.append(
            _(
                "The model corrects itself from this analyser, so their averages agree almost by "
                "construction; the errors row by row say more."
            )
        )
    return cautions
