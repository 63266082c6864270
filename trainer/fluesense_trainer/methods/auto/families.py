"""The model families, for series and tables alike. Each gives None where it does not apply or has no hope."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fluesense.messages import Template
from fluesense_trainer.estimators.blend import Bounded, Model
from fluesense_trainer.estimators.kernel import fit_kernel, likeliest_shape, unbent
from fluesense_trainer.estimators.levenberg import Samples, TanhNet, descend, settle
from fluesense_trainer.estimators.relu import ReluNet, fit_relu
from fluesense_trainer.estimators.trees import Trees, fit_trees
from fluesense_trainer.identify.basis import Source
from fluesense_trainer.identify.polynomial import fit_polynomial
from fluesense_trainer.identify.task import Task
from fluesense_trainer.methods.auto.candidates import Candidate, Component, Features
from fluesense_trainer.regression.least_squares import huber_shares, ridge
from fluesense_trainer.regression.scaling import every_nth, robust_deviation
from fluesense_trainer.signals import FAR
from fluesense_trainer.threads import in_threads

HEAVY_TAILS = 1.3  # the errors' deviation, over that of their bulk
HUBER_ROUNDS = 3
HOPELESS = 1.6  # times the RMSE so far, at a first look
WHITENING_FLOOR = 0.03  # differences between features are raised to view, but not their noise
NET_UNITS = (12, 24, 48)
MOST_WEIGHTS = 520
ROWS_FOR_A_WEIGHT = {True: 12, False: 3}  # by whether rows are in time, and so like their neighbours
NET_STEPS, LEAST_NET_GAIN = 30, 5e-3
PATIENCE = {True: 3, False: 6}  # steps, by whether the record is long, and its validation errors steady
GROWTH_WORTH = 0.8  # of the RMSE: a net is only grown while the last growth left less than this
LEAST_TREE_ROWS, FIRST_LOOK_ROWS = 100, 4000
TREE_SAVINGS = 0.98  # trees keep the features that saved this share at the first look
LEAST_RELU_ROWS = 50
RELU_NETS, FOLD_RELU_NETS = 4, 2
MOST_KERNEL_ROWS, KNOTS = 2500, 65

MEAN = Template("the mean", key="family.mean")
LINEAR = Template("the {count}-feature linear model", key="family.linear")
NETS = Template("{count} neural nets of {units} units", key="family.nets")
RELU = Template("two-layer ReLU nets")
KERNEL = Template("a Gaussian process", key="family.kernel")
TREES = Template("boosted trees", key="family.trees")


def mean(task: Task) -> Candidate:
    return replace(linear(task, Features.of(task, [])), family=MEAN())


def linear(task: Task, features: Features) -> Candidate:
    """Ridge regression, with Huber's weights where the errors have heavy tails."""
    columns = np.vstack([task.sample(features.values).T, task.y])
    # In a series, `effect` binds the sum of an input's weights, and `obeying_effects` sees to that.
    signs = None if task.problem.max_delay else features.signs
    fit = ridge(task.moments(columns), signs)
    for _ in range(HUBER_ROUNDS):
        errors = columns[-1] - fit.weights @ columns[:-1]
        if errors.std() < HEAVY_TAILS * robust_deviation(errors):
            break
        shares = huber_shares(errors)
        if task.earlier is None:
            columns -= (columns @ shares / shares.sum())[:, None]
        fit = ridge(task.moments(columns * np.sqrt(shares)), signs)
    whole, *by_fold = (TanhNet.linear(np.append(each, 0)) for each in (fit.weights, *fit.by_fold))
    part = Component(features, dict(enumerate(by_fold)), lambda: whole)
    return Candidate(LINEAR(count=len(features.signals)), task, [part])


def sparse(task: Task, sources: Sequence[Source], plain: Sequence[Source]) -> Candidate:
    """A linear model of the few terms that a search for delays finds."""
    model = fit_polynomial(task, sources, plain)
    return replace(linear(task, Features.of(task, model.features)), optimism=model.optimism)


def nets(line: Candidate, error_of: Callable[[Candidate], float], to_beat: float) -> Candidate | None:
    """An ensemble: each net starts as a fold's linear model, and stops when that fold no longer gains."""
    task, features = line.task, line.parts[0].features
    count, rows_for_a_weight = len(features.signals), ROWS_FOR_A_WEIGHT[task.problem.in_time]
    most_units = max(min(len(task.rows) // rows_for_a_weight, MOST_WEIGHTS) // (count + 2), 2)
    if min(np.sum(task.folds == fold) for fold in task.judged) < ROWS_FOR_A_WEIGHT[True]:
        return None
    patience = PATIENCE[task.is_long]
    signs = features.signs * (not task.problem.max_delay)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(features.values[task.rows].T)))
    whitening = np.eye(count) if signs.any() else axes / np.sqrt(variances + WHITENING_FLOOR)
    white = features.values @ whitening.astype(np.float32)
    scale = float(task.labels[task.rows].std()) or 1.0

    def samples(which: np.ndarray) -> Samples:
        rows = task.rows[which]
        earlier = None if task.earlier is None else white[task.earlier[which]]
        return Samples(white[rows], task.y[which] / scale, earlier)

    def fit(units: int, fold: int) -> TanhNet:
        first = line.parts[0].by_fold[fold]
        assert isinstance(first, TanhNet)
        start = TanhNet.random(count, units, np.random.default_rng([task.problem.recipe.seed, fold]))
        start = replace(start, line=np.append(np.linalg.solve(whitening, first.line[:-1]) / scale, 0))
        steps = descend(start, samples(task.folds != fold), signs=signs)
        net, _ = settle(steps, start, NET_STEPS, LEAST_NET_GAIN, samples(task.folds == fold), patience)
        return net.after(whitening, np.zeros(count)).rescaled(scale)

    # Akaike's allowance for where each net stopped.
    optimism = line.optimism * float(np.exp(len(task.judged) * rows_for_a_weight / 3 / len(task.rows)))
    best, last_error = None, error_of(line)
    for units in sorted({min(size, most_units) for size in NET_UNITS}):
        members = in_threads(partial(fit, units), task.judged)
        part = Component(
            features, dict(zip(task.judged, members, strict=True)), partial(TanhNet.mean_of, members)
        )
        candidate = Candidate(NETS(count=len(members), units=units), task, [part], optimism)
        error = error_of(candidate)
        best = candidate if error < last_error or not best else best
        if error > GROWTH_WORTH * last_error or error > to_beat or task.earlier is not None:
            break
        last_error = error
    return best


def relu_nets(task: Task, features: Features, noise: float) -> Candidate | None:
    """They take many more features than `nets` can, but cannot be held to an effect."""
    if len(task.rows) < LEAST_RELU_ROWS or task.problem.bound_effects(features.needs):
        return None

    def fit(without: int, count: int) -> Model:
        rows = task.rows[task.folds != without]
        x, y = features.values[rows], task.labels[rows]
        rngs = np.random.default_rng([task.problem.recipe.seed, without]).spawn(count)
        nets = in_threads(partial(fit_relu, x, y, noise), rngs)
        return Bounded(ReluNet.mean_of(nets), x.min(axis=0), x.max(axis=0))

    by_fold = {fold: fit(fold, FOLD_RELU_NETS) for fold in task.judged}
    part = Component(features, by_fold, partial(fit, task.problem.fold_count, RELU_NETS))
    return Candidate(RELU(), task, [part])


def first_look(task: Task, features: Features) -> tuple[Trees, np.ndarray]:
    """A few quick trees, and rows that they have not seen."""
    few = task.thinned(FIRST_LOOK_ROWS)
    rows, held = few.rows[few.folds != task.judged[0]], few.rows[few.folds == task.judged[0]]
    seed = task.problem.recipe.seed
    return fit_trees(features.values[rows], task.labels[rows], features.signs, seed, haste=3), held


def trees(task: Task, features: Features, rival: Candidate) -> Candidate | None:
    """On the features that tell most at a quick first look."""
    if len(task.rows) < LEAST_TREE_ROWS:
        return None

    look, held = first_look(task, features)
    ours, theirs = (
        task.labels[held] - each for each in (look.predict(features.values[held]), rival.estimates(held))
    )
    if not look.savings().any() or (len(held) > LEAST_TREE_ROWS and ours.std() > HOPELESS * theirs.std()):
        return None
    order = np.argsort(-look.savings(), kind="stable")
    shares = np.cumsum(look.savings()[order]) / look.savings().sum()
    features = features.only(order[: np.searchsorted(shares, TREE_SAVINGS) + 1])

    def fit(rows: np.ndarray) -> Trees:
        return fit_trees(features.values[rows], task.labels[rows], features.signs, task.problem.recipe.seed)

    # Not in threads: scikit-learn resets the process's warning filters as it bins, and two at once lose them.
    by_fold = {fold: fit(task.rows[task.folds != fold]) for fold in task.judged}
    part = Component(features, by_fold, partial(fit, task.rows))
    return Candidate(TREES(), task, [part])


def kernel(task: Task, features: Features) -> Candidate | None:
    """With a length and a bend for each feature. It cannot be held to an effect, so it must show it."""
    if task.problem.in_time or not 10 + 2 * len(features.signals) <= len(task.rows) <= MOST_KERNEL_ROWS:
        return None
    x, y = features.values[task.rows].astype(float), task.labels[task.rows]
    lows, spans = x.min(axis=0), np.where(np.ptp(x, axis=0) > 0, np.ptp(x, axis=0), 1.0)
    shape, shares = likeliest_shape((x - lows) / spans, y), np.linspace(0, 1, KNOTS)
    signals = [
        signal.along(low + span * unbent(shares, bend), shares)
        for signal, low, span, bend in zip(features.signals, lows, spans, shape.bends, strict=True)
    ]
    bent = replace(features, signals=signals, values=np.nan_to_num(task.evaluate(signals)).clip(-FAR, FAR))
    unseen = [np.flatnonzero(task.folds == fold) for fold in task.judged]
    whole, by_fold = fit_kernel(shape, bent.values[task.rows].astype(float), y, unseen)
    if not _keeps_signs(whole, bent.values[task.rows], features.signs):
        return None
    # Akaike's allowance for the shape, of which about one number for each feature is in use.
    optimism = float(np.exp((len(signals) + 2) / len(y)))
    part = Component(bent, dict(zip(task.judged, by_fold, strict=True)), lambda: whole)
    return Candidate(KERNEL(), task, [part], optimism)


def _keeps_signs(model: Model, x: np.ndarray, signs: np.ndarray) -> bool:
    """Along sweeps of each signed feature, which spans 0 to 1, from points all through the data."""
    sample, middle = every_nth(x, 60), np.median(x, axis=0)
    points = np.vstack([sample, (sample + middle) / 2, middle])
    for column in np.flatnonzero(signs):
        swept = np.repeat(points[:, None], 17, axis=1).astype(float)
        swept[:, :, column] = np.linspace(-0.15, 1.15, swept.shape[1])
        estimates = model.predict(np.vstack(list(swept))).reshape(len(points), -1)
        if (np.diff(estimates) * signs[column] < 0).any():
            return False
    return True
