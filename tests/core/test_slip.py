"""The slip's filter against plain NumPy, the sharing of duty, the fit, and the activity's trend."""

import numpy as np
import pytest
import scipy

from fluesense._scan import SlipFilter, shared_duty
from fluesense.model.slip import Duty, Slip
from fluesense.performance.catalyst import trend_of
from fluesense_trainer.identify.reactor.history import lagged, rate_of
from fluesense_trainer.identify.reactor.slip import fit_slip

PERIOD_S, HOUR, DAY = 10.0, 360, 8640
SLIP = Slip(
    level=1,
    slopes=Duty(units=4),
    full_load=Duty(),
    usual=2.7,
    lag_s=60,
    passing=0.1,
    passing_s=3600,
    zero=0.2,
    zero_s=10800,
    noise=0.6,
    unseen=0.05,
)


def modelled(hours):
    return 1 + 0.4 * np.sin(np.arange(round(hours * HOUR)) / 400)


def read(logs, seed=0):
    true = np.exp(lagged(logs, rate_of(SLIP.lag_s / PERIOD_S)))
    return true, true + np.random.default_rng(seed).normal(0, 0.2, len(true))


def run(logs, readings, slip=SLIP):
    it, estimates, faults = SlipFilter(slip, PERIOD_S), [], []
    for each in zip(logs, readings, strict=True):
        it.step(*each)
        estimates.append(it.estimate)
        faults.append(it.fault or "")
    return it, np.array(estimates), np.array(faults)


def oracle(logs, readings):
    """For a healthy analyser: a filter of the passing error and the zero, and a slow one of the activity."""
    memories, deviations = np.array([[SLIP.passing_s, SLIP.zero_s], [SLIP.passing, SLIP.zero]])
    fading, by, noise = np.exp(-PERIOD_S / memories), SLIP.slopes.units, SLIP.noise**2 / PERIOD_S
    state, covariance, activity, variance = np.zeros(2), np.diag(deviations**2), 0, 0.04**2

    def shown(level, noise):
        ratio = level / noise**0.5
        return level * scipy.special.ndtr(ratio) + (noise / 2 / np.pi) ** 0.5 * np.exp(-(ratio**2) / 2)

    models = lagged(logs, rate_of(SLIP.lag_s / PERIOD_S))
    for model, lately, reading in zip(models, lagged(models, PERIOD_S / 900), readings, strict=True):
        state, variance = fading * state, variance + 0.006**2 / DAY
        covariance = np.outer(fading, fading) * covariance + np.diag(deviations**2 * (1 - fading**2))
        if np.isfinite(reading):
            expected, usual = np.exp(np.array([model, lately]) - by * activity)
            level, slopes = expected * np.exp(state[0]) + state[1], np.array([usual, 1])
            gain = covariance @ slopes / (slopes @ covariance @ slopes + noise)
            state = state + gain * (reading - shown(level, noise))
            covariance = covariance - np.outer(gain, slopes @ covariance)
            slow_noise = noise + 2 * (deviations * slopes) ** 2 @ memories / PERIOD_S
            variance = 1 / (1 / variance + (by * usual) ** 2 / slow_noise)
            step = -variance * by * usual / slow_noise * (reading - shown(expected, noise + SLIP.zero**2))
            activity, state[0] = activity + step, state[0] + by * step
        slip = np.exp(model - by * activity + state[0])
        doubt = np.sqrt(covariance[0, 0] * (1 + by**2 * variance / SLIP.passing**2) + SLIP.unseen**2)
        ways = np.array([0, -1, 1])
        yield slip + ways * np.hypot(slip * np.expm1(1.645 * doubt * ways), 1.645 * 0.4 * SLIP.zero)


def test_the_filter_agrees_with_numpy():
    logs = modelled(3)
    readings = 1.2 * read(logs)[1]
    readings[0], readings[2 * HOUR :] = np.nan, np.nan
    ours, wanted = run(logs, readings)[1], np.array(list(oracle(logs, readings)))
    assert ours[HOUR:] == pytest.approx(wanted[HOUR:], rel=2e-3)
    assert ours[-1, 2] / ours[-1, 1] > ours[2 * HOUR - 1, 2] / ours[2 * HOUR - 1, 1]


@pytest.mark.parametrize(
    ("kind", "failed"), [("stuck", lambda x: 0 * x), ("stuck", lambda x: x / 50), ("drift", lambda x: x + 5)]
)
def test_a_failed_analyser_is_named_and_bridged_until_it_returns(kind, failed):
    true, readings = read(logs := modelled(30))
    readings[10 * HOUR : 20 * HOUR] = failed(readings[10 * HOUR : 20 * HOUR])
    it, estimates, faults = run(logs, readings)
    assert set(faults[11 * HOUR : 20 * HOUR]) == {kind}
    assert set(faults[: 10 * HOUR]) == set(faults[23 * HOUR :]) == {""}
    assert estimates[11 * HOUR :, 0] == pytest.approx(true[11 * HOUR :], rel=0.25)
    assert it.activity == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(("slip", "frozen_at"), [(0.3, 0), (3, 3)])
def test_an_analyser_that_stands_still_is_named_though_its_reading_is_likely(slip, frozen_at):
    readings = read(logs := np.full(9 * HOUR, np.log(slip)))[1].clip(0)
    readings[3 * HOUR : 6 * HOUR] = frozen_at
    faults = run(logs, readings)[2]
    assert set(faults[4 * HOUR + 5 : 6 * HOUR]) == {"stuck"}
    assert set(faults[: 3 * HOUR]) == set(faults[7 * HOUR :]) == {""}


@pytest.mark.parametrize("factor", [0.1, 3])
def test_an_analyser_is_not_blamed_while_the_models_own_instruments_are_suspect(factor):
    it, readings = SlipFilter(SLIP, PERIOD_S), factor * read(logs := modelled(6))[1]
    for each in zip(logs, readings, strict=True):
        it.step(*each, witnessed=False)
        assert it.fault is None
    assert it.activity == 1


def test_swings_that_the_model_underrates_do_not_bias_the_estimate():
    swings = 0.15 * np.sin(np.arange(DAY) / 15)
    true, readings = read(2 * swings)
    estimates = run(swings, readings)[1]
    assert estimates[:, 0].mean() == pytest.approx(true.mean(), rel=0.04)


def test_once_trusted_a_lasting_rise_is_the_catalysts():
    true, readings = read(logs := modelled(30))
    readings[10 * HOUR :] *= 3
    it = run(logs[: 15 * HOUR], readings[: 15 * HOUR])[0]
    assert it.fault == "drift" and it.estimate[2] > 3 * true[15 * HOUR]
    it.trust()
    for each in zip(logs[15 * HOUR :], readings[15 * HOUR :], strict=True):
        it.step(*each)
    assert it.fault is None and it.estimate[0] == pytest.approx(3 * true[-1], rel=0.1)


def test_a_test_by_hand_counts_once_however_long_its_tag_holds_it():
    manual, logs = SLIP.model_copy(update={"manual": True, "noise": 0.15}), np.ones(DAY)
    held = np.where(np.arange(DAY) < HOUR, 2.0, 4.0)
    once = np.where(np.isin(np.arange(DAY), [0, HOUR]), held, np.nan)
    estimates = run(logs, held, manual)[1]
    assert estimates == pytest.approx(run(logs, once, manual)[1])
    assert estimates[HOUR - 1, 0] == pytest.approx(np.e) and np.e < estimates[-1, 0] < 4


def shares(floors, weights=(0.5, 0.5), stuck=(0, 0)):
    keys = ("weight", "slip_floor", "stuck_at")
    return [
        dict(zip(keys, each, strict=True), slips_over=0) for each in zip(weights, floors, stuck, strict=True)
    ]


@pytest.mark.parametrize(
    ("floors", "stuck", "aims"),
    [
        ((30, 41), (0, 0), (42, 42)),  # fresh
        ((50, 20), (0, 0), (50, 34)),  # the other side makes up for it
        ((50, 40), (0, 0), (50, 40)),  # the target rises
        ((72, 48), (0, 0), (57.6, 38.4)),  # the emission limit wins
        ((50, 20), (0, 44), (50, 42)),  # the other side can take no more
        ((30, 20), (0, 70), (42, 42)),  # which is no matter for slip
    ],
)
def test_duty_moves_first_and_then_the_target(floors, stuck, aims):
    assert shared_duty(shares(floors, stuck=stuck), 42, 48) == pytest.approx(aims)


def test_duty_is_shared_as_evenly_as_the_floors_allow():
    random = np.random.default_rng(1)
    for __ in range(200):
        weights, floors = random.dirichlet(np.ones(4)), random.uniform(21, 65, 4)
        aims = shared_duty(shares(floors, weights, [0] * 4), 42, 48)
        if (least := weights @ floors) < 42:
            level = scipy.optimize.brentq(lambda x, w=weights, f=floors: w @ np.maximum(f, x) - 42, 0, 43)
            assert aims == pytest.approx(np.maximum(floors, level))
        else:
            assert aims == pytest.approx(floors * min(48 / least, 1))


@pytest.fixture(scope="module")
def history():
    """Four days of duties, and the true slip."""
    random = np.random.default_rng(2)
    swings = lagged(random.normal(size=(4 * DAY, 4)), rate_of(3 * HOUR))[DAY // 2 :]
    duties = (swings - swings.mean(axis=0)) / swings.std(axis=0) * [0.07, 0.2, 0.5, 0.1] + [0.7, 0, 0, 0]
    return duties, np.exp(-2 + lagged(duties, rate_of(12)) @ [4, 2, -0.8, 0])


def error_of(slip, duties, true):
    slopes = list(slip.slopes.model_dump().values())
    fitted = np.exp(slip.level + lagged(duties, rate_of(slip.lag_s / PERIOD_S)) @ slopes)
    return np.sqrt(np.mean((fitted - true) ** 2)) / true.mean()


@pytest.mark.parametrize("unit", [1, 0.76, 1000])
def test_the_fit_ignores_the_days_that_the_analyser_lay_at_zero(history, unit):
    duties, true = history
    readings = unit * (true + np.random.default_rng(3).normal(0, 0.2, len(true))).clip(0)
    readings[DAY : 3 * DAY] *= 0.01
    slip = fit_slip(duties, readings, PERIOD_S)
    assert not slip.manual and slip.lag_s == 120 and error_of(slip, duties, unit * true) < 0.03


@pytest.mark.parametrize("held", [True, False])
def test_a_few_tests_by_hand_give_the_scale(history, held):
    duties, true = history
    rows = np.arange(len(true))
    tested = rows // (DAY // 3) * (DAY // 3)
    sampled = np.convolve(true, np.ones(HOUR // 2) / (HOUR // 2))[tested]  # over half an hour
    slip = fit_slip(duties, np.where(held | (rows == tested), sampled, np.nan), PERIOD_S)
    assert slip.manual and error_of(slip, duties, true) < 0.25


@pytest.mark.parametrize("level", [np.nan, 0, 2, "noise"])
def test_a_tag_that_shows_no_slip_gives_no_scale(history, level):
    duties, true = history
    readings = np.random.default_rng(4).normal(2, 0.2, len(true)) if level == "noise" else true * 0 + level
    assert isinstance(fit_slip(duties, readings, PERIOD_S), str)


@pytest.mark.parametrize("loss", [0, 0.15])
@pytest.mark.parametrize(("every_days", "rated"), [(7, True), (30, False)])
def test_the_activitys_trend_outlasts_retraining(loss, every_days, rated):
    days = np.arange(90 * 96) / 96
    true = (1 - loss) ** (days / 90) * np.exp(0.01 * np.sin(days * 2))
    trained = true[np.searchsorted(days, days // every_days * every_days)]
    shifts = np.log(trained / trained[-1]) if rated else days * np.nan
    trend = trend_of(1.8e9 + 86400 * days, true / trained, days // every_days, shifts)
    assert np.exp(90 * trend.slope) == pytest.approx(1 - loss, abs=0.02)
    assert np.exp(trend.levels[-1] - trend.levels[0]) == pytest.approx(1 - loss, abs=0.03)
    assert (trend.slope + trend.doubt < 0) == bool(loss)
    assert trend_of(1.8e9 + 86400 * days[:960], true[:960], np.zeros(960), np.zeros(960)).doubt == np.inf


def test_two_models_are_rated_alike_whatever_their_usual_points():
    by = Duty(units=4, gas=2.5, heat=-0.5, inlet=-0.4)
    first = SLIP.model_copy(update={"slopes": by, "origin": Duty(gas=7, heat=12, inlet=5.7)})
    level = first.level + 0.2 * by.gas - 0.5 * by.heat + 0.1 * by.inlet
    origin = Duty(gas=7.2, heat=11.5, inlet=5.8)
    later = first.model_copy(update={"origin": origin, "usual": 4, "level": level - by.units * np.log(0.9)})
    assert np.exp(later.rating.over(first.rating)) == pytest.approx(0.9)
    assert np.isnan(later.model_copy(update={"origin": Duty()}).rating.over(first.rating))
