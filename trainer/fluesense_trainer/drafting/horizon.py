"""Whether the sensor should read its target, and how far ahead it should estimate."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fluesense.messages import Message, Template, _
from fluesense_trainer.data.table import Table
from fluesense_trainer.drafting.delays import MOST_OTHERS, dead_time, reagent_dead_time
from fluesense_trainer.drafting.relevance import MOST_ROWS, Relevance, band_means, filled, is_ordinary
from fluesense_trainer.drafting.roles.evidence import Tags
from fluesense_trainer.drafting.roles.naming import gas_of
from fluesense_trainer.drafting.roles.search import Roles
from fluesense_trainer.regression.scaling import every_nth, standard_scores

LEAST_MEMORY = 0.5
MOST_CAUSES = 3
BANDS = 7
FITTED_SHARE, TRIED_SHARE = 0.5, 0.75  # of the rows; training is accepted on the rest
LEAST_TRIED_ROWS = 20
WILD = 4  # standard deviations
RIDGE = 1e-4
CLEAR_LEAD = 0.9  # of the last reading's RMSE

_FEEDBACK = Template(
    "the target is read all the time; false if the gateway cannot read it, or is to replace it"
)
_DEAD_TIME = Template("{tag} takes about this long to show in the target")


@dataclass(frozen=True)
class Forecast:
    feedback: bool = False
    feedback_reason: Message = field(
        default_factory=lambda: _("true if the gateway will be able to read the target's analyser")
    )
    rows: int = 0
    horizon_reason: Message = field(
        default_factory=lambda: _("how far ahead to estimate; a multiple of the period")
    )


def dosing_forecast(tags: Tags, roles: Roles, upstream: Sequence[str]) -> Forecast:
    """As far ahead as the reagents' dead time."""
    gas = roles.shared.get("gas_flow") or next(iter(roles.open.get("gas_flow", ())), None)
    others = [name for name in upstream if name not in (gas, *roles.reagents)]
    rows = reagent_dead_time(tags.table, tags.target, roles.reagents, gas, others, tags.max_delay).rows
    return Forecast(True, _FEEDBACK(), max(rows, 1), _DEAD_TIME(tag=roles.reagents[0]))


def plain_forecast(tags: Tags, inputs: Sequence[str], found: Relevance) -> Forecast:
    """A target that is read all the time is its own best input. `inputs` has the most relevant first."""
    table, target, max_delay = tags.table, tags.target, tags.max_delay
    if not inputs or not max_delay or found.memory < LEAST_MEMORY:
        return Forecast()
    dead_times = _dead_times(tags, found.chosen)
    # Just ahead, the last reading may be unbeatable, and a model that only ties it is not accepted.
    soonest = max(min(dead_times.values(), default=0), 1)
    ladder = [soonest << doubling for doubling in range(8) if soonest << doubling <= max_delay]
    errors = {rows: _trial(table, target, inputs, max_delay, rows) for rows in ladder}
    rows = next((rows for rows in errors if errors[rows] < CLEAR_LEAD), min(errors, key=errors.__getitem__))
    cause = next((name for name in dead_times if dead_times[name] == rows), None)
    why = _DEAD_TIME(tag=cause) if cause else _("from about here on, a forecast can beat the last reading")
    return Forecast(True, _FEEDBACK(), rows, why)


def _dead_times(tags: Tags, gains: dict[str, float]) -> dict[str, int]:
    """Of the strongest inputs. Another analyser of the same gas would hide the causes that they share."""
    gas = gas_of(tags.labels[tags.target])
    causes = [name for name in gains if not (gas and gas == gas_of(tags.labels[name]))] or list(gains)
    return {
        name: dead_time(
            tags.table, tags.target, name, [each for each in causes if each != name], tags.max_delay
        ).rows
        for name in causes[:MOST_CAUSES]
        if 2 * gains[name] > gains[causes[0]]
    }


def _trial(table: Table, target: str, inputs: Sequence[str], max_delay: int, ahead: int) -> float:
    """A linear model's RMSE on later rows, over the last reading's."""
    y = table[target].astype(float)
    rows = np.arange(max_delay + 1, int(TRIED_SHARE * len(y)) - ahead)
    rows = every_nth(rows[np.isfinite(y[rows] + y[rows + ahead])], 2 * MOST_ROWS)
    rows = rows[is_ordinary(y[rows + ahead] - y[rows])]
    is_fitted = rows + ahead < FITTED_SHARE * len(y)
    if min(is_fitted.sum(), (~is_fitted).sum()) < LEAST_TRIED_ROWS:
        return 1.0
    edges = [0, *np.unique(np.geomspace(1, max_delay + 1, BANDS).round().astype(int))]
    known = filled(table.select([target, *inputs[:MOST_OTHERS]]))
    x = standard_scores(band_means(known, rows, edges).reshape(len(rows), -1)).clip(-WILD, WILD)
    labels = y[rows + ahead] - y[rows]
    x -= x[is_fitted].mean(axis=0)
    gram, products = x[is_fitted].T @ x[is_fitted], x[is_fitted].T @ labels[is_fitted]
    weights = np.linalg.solve(gram + (RIDGE * is_fitted.sum() + 1) * np.eye(len(gram)), products)
    misses = (labels - x @ weights)[~is_fitted]
    return float(np.linalg.norm(misses) / (np.linalg.norm(labels[~is_fitted]) + 1e-12))
