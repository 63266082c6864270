"""Replays a new model beside the one in place, on the latest of the recorded history."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import exp, log
from typing import Literal, NamedTuple

import numpy as np

from fluesense._scan import Bit, Grade
from fluesense.commissioning.jackknife import GROUPS, half_width
from fluesense.commissioning.recorded import read_history
from fluesense.commissioning.replayable import Rows, recorded_rows
from fluesense.errors import InputError
from fluesense.local_time import clock_time, local_times
from fluesense.messages import _, joined
from fluesense.model.manifest import Manifest
from fluesense.model.sensor import Sensor
from fluesense.site.fit import has_derived_target
from fluesense.site.schema import Site
from fluesense.storage.models import ModelComparison, Score
from fluesense.storage.reader import Reader

SPAN_S, MOST_SCANS = 7 * 86400.0, 200_000
LEAST_ROWS = 5 * GROUPS
START_SETTLINGS = 2  # in a hold, the warm-up lasts twice the settling time
CLEARLY = 0.1  # of the error, or of the time in service
NEGLIGIBLE = 0.02  # likewise: a gain that is not worth a change, or a loss that does not forbid one


class TargetFormula(NamedTuple):
    """Without feedback no model file holds its target's formula, and only the trainer can read one."""

    tags: Sequence[str]
    readings_in: Callable[[Rows], np.ndarray]


def compare(
    site: Site, name: str, old: Sensor, new: Sensor, formula: TargetFormula | None = None
) -> ModelComparison:
    """Raises InputError with the reason if the history cannot tell."""
    if has_derived_target(new.manifest) and not (new.manifest.feedback or formula):
        raise InputError(_("its target is a formula, which without feedback only `retrain` can work out"))
    tags = list(
        dict.fromkeys([new.manifest.target, *new.tags, *old.tags, *(formula.tags if formula else ())])
    )

    def read(reader: Reader) -> list[Rows]:
        latest_s = reader.history.latest_s(0.0)
        periods_s = [sensor.manifest.period_s or 0.0 for sensor in (old, new)]
        span = latest_s - min(SPAN_S, MOST_SCANS * min(periods_s)), latest_s
        rows = {each: recorded_rows(reader, site, name, tags, span, each) for each in set(periods_s)}
        return [rows[each].since_redefinition() for each in periods_s]

    old_rows, rows = read_history(site, read)
    if formula:
        rows = replace(rows, truth=formula.readings_in(rows))
    unrecorded = [tag for tag in rows.unrecorded() if tag in new.tags and tag not in old.tags]
    if unrecorded := unrecorded or tags[: int(np.isnan(rows.truth).all())]:
        raise InputError(
            _(
                "the history has no real reading of {names}; to be recorded, a tag must be in [tags], even "
                "a target that the model does not read",
                names=", ".join(unrecorded),
            )
        )
    return compare_on(old, old_rows, new, rows)


def compare_on(old: Sensor, old_rows: Rows, new: Sensor, rows: Rows) -> ModelComparison:
    """Each row asks for the target one horizon of the new model ahead. The old one answers with the
    latest estimate that it had made by then and that was not for a later time."""
    ours, theirs = _replayed(new, rows), _replayed(old, old_rows)
    asked_s = rows.time_s - max(_horizon_s(old.manifest) - _horizon_s(new.manifest), 0)
    theirs = theirs[np.maximum(np.searchsorted(old_rows.time_s, asked_s + 1e-4) - 1, 0)]
    readings = _in_range(rows.truth, new.manifest)
    truth = np.append(readings, np.full(new.manifest.horizon_scans, np.nan))[-len(readings) :]
    # From when both had their tags, and had filled their buffers.
    first = int(np.isfinite(rows.select(new.tags)).argmax(axis=0).max())
    warm_up_s = max(each.manifest.warm_up_scans * (each.manifest.period_s or 0.0) for each in (old, new))
    scored = np.isfinite(truth) & (asked_s >= rows.time_s[first] + warm_up_s)
    # A deployed model starts warm, so the replay's own start says nothing of its service.
    settling_s = max(each.manifest.settling_scans * (each.manifest.period_s or 0.0) for each in (old, new))
    starting = asked_s <= rows.time_s[first] + START_SETTLINGS * settling_s
    starting &= (theirs["bits"] | ours["bits"]) & Bit.WARMING_UP > 0
    services = [_service(each[scored & ~starting]) for each in (theirs, ours)]
    unseen = scored & _after_training(old.manifest, rows) & _after_training(new.manifest, rows)
    if is_unseen := bool(unseen.sum() >= LEAST_ROWS):
        scored = unseen
    if scored.sum() < LEAST_ROWS:
        raise InputError(
            _(
                "the history has {count} scans with a real reading of {target} to compare on, and "
                "{least_rows} are the least",
                count=scored.sum(),
                target=new.manifest.target,
                least_rows=LEAST_ROWS,
            )
        )
    truth = truth[scored]
    squares = np.array([(each["value"][scored] - truth) ** 2 for each in (theirs, ours)])
    paired = np.isfinite(squares).all(axis=0)
    ratio = _ratio(squares[:, paired]) if paired.sum() >= LEAST_ROWS else None
    scores = [
        Score(rmse=_root_mean(own[paired] if ratio else own), good_share=good, advice_share=advice)
        for own, (good, advice) in zip(squares, services, strict=True)
    ]
    since_s, until_s = rows.time_s[scored][[0, -1]]
    return ModelComparison(
        verdict=_verdict(scores[0], scores[1], ratio, is_unseen),
        rows=len(truth),
        since=clock_time(since_s),
        until=clock_time(until_s),
        unseen=is_unseen,
        old=scores[0],
        new=scores[1],
        baseline_rmse=_root_mean((_baseline(new.manifest, readings)[scored] - truth) ** 2),
        ratio=ratio,
    )


def _replayed(sensor: Sensor, rows: Rows) -> np.ndarray:
    sensor.reset()
    results = sensor.replay(rows.select(sensor.tags))
    sensor.reset()
    return results


def _horizon_s(manifest: Manifest) -> float:
    return manifest.horizon_scans * (manifest.period_s or 0.0)


def _in_range(readings: np.ndarray, manifest: Manifest) -> np.ndarray:
    """Without feedback no sensor has checked them, and one failure code would drown both errors."""
    low, high = manifest.recipe.get("tags", {}).get(manifest.target, {}).get("range") or (-np.inf, np.inf)
    return np.where((low <= readings) & (readings <= high), readings, np.nan).astype(float)


def _after_training(manifest: Manifest, rows: Rows) -> np.ndarray:
    """Earlier rows are either known to the model, or of a plant that has since changed."""
    span = manifest.provenance.get("span") or ["NaT"]
    return ~(local_times(rows.time_s) <= np.datetime64(span[-1], "ms"))


def _service(results: np.ndarray) -> tuple[float, float]:
    """The shares that are good and that advise. All rows count, so that they cover a week's loads."""
    good, advised = results["grade"] == Grade.GOOD, np.isfinite(results["advices"])
    return float(good.mean()) if good.size else 0.0, float(advised.mean()) if advised.size else 0.0


def _baseline(manifest: Manifest, readings: np.ndarray) -> np.ndarray:
    """As in training: the last reading with feedback, and else the mean."""
    if not manifest.feedback:
        return np.full(len(readings), manifest.provenance.get("target_mean", np.nan))
    known = readings if manifest.horizon_scans else np.append(np.nan, readings[:-1])
    return known[np.maximum.accumulate(np.where(np.isfinite(known), np.arange(len(known)), 0))]


def _root_mean(squares: np.ndarray) -> float | None:
    known = squares[np.isfinite(squares)]
    return float(np.sqrt(known.mean())) if len(known) else None


def _ratio(squares: np.ndarray) -> tuple[float, float, float]:
    """On a logarithmic scale, where the interval is nearly symmetric."""
    sums = np.array([group.sum(axis=1) for group in np.array_split(squares, GROUPS, axis=1)]) + 1e-12
    old, new = sums.sum(axis=0)
    left_out = np.array([np.delete(sums, group, axis=0).sum(axis=0) for group in range(GROUPS)])
    middle, half = log(new / old) / 2, half_width(np.log(left_out[:, 1] / left_out[:, 0]) / 2)
    return exp(middle), exp(middle - half), exp(middle + half)


def _verdict(
    old: Score, new: Score, ratios: tuple[float, float, float] | None, unseen: bool
) -> Literal["better", "alike", "worse"]:
    ratio, low, high = ratios or (1.0, 0.0, np.inf)
    gained = new.good_share - old.good_share
    if (ratio > 1 + CLEARLY and low > 1) or gained < -CLEARLY:
        return "worse"
    keeps_service = min(gained, new.advice_share - old.advice_share) >= -NEGLIGIBLE
    return (
        "better"
        if unseen and keeps_service and (high < 1 - NEGLIGIBLE or (ratio <= 1 and gained > CLEARLY))
        else "alike"
    )


def describe(comparison: ModelComparison) -> str:
    def number(value: float | None) -> str:
        return "-" if value is None else f"{value:.4g}"

    scores = {_("in place"): comparison.old, _("new"): comparison.new}
    advises = any(score.advice_share for score in scores.values())
    lines: list[str] = [
        _(
            "replayed on {rows:,} recorded scans, {since} to {until}, ",
            rows=comparison.rows,
            since=comparison.since,
            until=comparison.until,
        )
        + (
            _("that neither model learnt from:")
            if comparison.unseen
            else _("which a model may have learnt from:")
        ),
        *(
            _(
                "  {label:9} RMSE {rmse}, good {good:.1%}",
                label=label,
                rmse=number(score.rmse),
                good=score.good_share,
            )
            + (_(", advice {share:.1%}", share=score.advice_share) if advises else "")
            for label, score in scores.items()
        ),
        _("  naive     RMSE {rmse}", rmse=number(comparison.baseline_rmse)),
    ]
    if comparison.ratio:
        ratio, low, high = comparison.ratio
        lines.append(
            _(
                "  the new error is {ratio:.2f} times the old (95%: {low:.2f} to {high:.2f})",
                ratio=ratio,
                low=low,
                high=high,
            )
        )
    return joined(lines, "\n")
