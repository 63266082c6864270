"""Input selection by mean impact value."""

import numpy as np

from fluesense.messages import Template
from fluesense_trainer.estimators.blend import restored, to_power
from fluesense_trainer.estimators.levenberg import TanhNet
from fluesense_trainer.estimators.lm_net import fit_net
from fluesense_trainer.methods.findings import INPUT, Bar, Chart, Finding
from fluesense_trainer.methods.published.algorithms.impact import LEAST_IMPACT, relative_impacts, steps_for
from fluesense_trainer.methods.published.dataset import Dataset, spread_over
from fluesense_trainer.methods.published.lm_net import SEARCH_ROWS, power_for, usual_size
from fluesense_trainer.regression.scaling import standard_scores, standardising
from fluesense_trainer.signals import tag
from fluesense_trainer.threads import in_threads

SEEDS = 6
COPY = 0.995  # correlation

TITLE = Template("Mean impact values", key="miv.title")
REASON = Template(
    "Each input was moved by a tenth. Those that move the estimate by under {least} of the average input's "
    "effect were dropped.",
    key="miv.reason",
)
IMPACT = Template("Impact, times the average input's", key="miv.impact")
WEAK = Template("its mean impact is {impact:.2f} of the average input's, under {least}", key="miv.weak")
REPEATS = Template("it repeats {tag} (correlation {correlation:.3f})", key="miv.repeats")


def select_by_impact(dataset: Dataset) -> Dataset:
    dataset = dataset.dropping(_copies(dataset))
    names, power = dataset.inputs, power_for(dataset)
    places = spread_over(np.arange(len(dataset.rows)), SEARCH_ROWS)
    x, y, rows = dataset.x[places], to_power(dataset.y[places], power), dataset.rows[places]

    def net(seed: int) -> TanhNet:
        rng = np.random.default_rng([dataset.seed, seed])
        return fit_net(x, y, usual_size(dataset), rng, most_steps=20, tolerance=0.02, robust=True)[0]

    # What single nets make of a useless input differs from seed to seed, and cancels in their mean.
    model = restored(TanhNet.mean_of(in_threads(net, range(SEEDS))), power, y)
    readings = _readings(dataset, rows)
    steps = steps_for(readings) * standardising(readings)[1]

    def moved(index: int, direction: int) -> np.ndarray:
        """All of the input's taps move together, as after a lasting step."""
        own = [each.tag == names[index] for each in dataset.features]
        return model.predict(x + direction * np.outer(steps[:, index], own))

    impacts = dict(zip(names, relative_impacts(moved, len(names)), strict=True))
    weak: dict[str, str] = {
        name: WEAK(impact=impact, least=LEAST_IMPACT)
        for name, impact in impacts.items()
        if impact <= LEAST_IMPACT and name not in dataset.required
    }
    chart = Chart(
        INPUT(), IMPACT(), [Bar(name, impact, name not in weak) for name, impact in impacts.items()]
    )
    return dataset.dropping(weak).noting(mean_impact=Finding(TITLE(), REASON(least=LEAST_IMPACT), (chart,)))


def _readings(dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    return np.nan_to_num(dataset.problem.evaluate([tag(name) for name in dataset.inputs])[rows]).astype(float)


def _copies(dataset: Dataset) -> dict[str, str]:
    """A net shares one influence between an input and its copy, so that impact cannot tell them apart."""
    readings = standard_scores(_readings(dataset, spread_over(dataset.rows, SEARCH_ROWS)))
    likeness = np.abs(readings.T @ readings) / len(readings)
    names, required = dataset.inputs, dataset.required
    kept = [names.index(name) for name in required]
    copies: dict[str, str] = {}
    for index, name in enumerate(names):
        if name not in required:
            if twins := [other for other in kept if likeness[index, other] > COPY]:
                copies[name] = REPEATS(tag=names[twins[0]], correlation=likeness[index, twins[0]])
            else:
                kept.append(index)
    return copies
