"""The residuals, the scores, the motion and the states, against their oracle."""

from itertools import combinations

import numpy as np
import pytest

from fluesense._scan import Bank, judged, weighed
from fluesense.model.validation import Expected, Validation, Witness
from fluesense_trainer.signals import compile_program, constant
from tests.core import diagnosis_oracle as oracle
from tests.core.test_dosing import BALANCE, swell

ROWS, SCALES = 400, 4
NAMES = ["inlet", "meter", "outlet", "stack", "o2"]
INLET, METER, OUTLET, STACK, O2 = range(5)
LEVELS = np.array([300, 75, 40, 42, 4])
SIGNATURES = [(1, 0, -0.5, 0, 0), (0, 1, 2, 0.7, 0), (0, 0, 1, -0.9, 0), (0, 0, 0, 1, 0), (-8, 0, 0, 0, 1)]
CHANGES = [(0, 0, 1, 0, 0), (0, 1, 0, 0, 0), (1, 0, 0, 0.2, 0)]
ANALYSER = {"analyser": True, "outlet": True}
KINDS = [
    {"form": "level", "analyser": True, "quiet": 0.6},
    {"form": "level", "usual": 0.5},
    {"form": "balance", "reactor": BALANCE, "effect": 0.6, "usual": -1, "quiet": 0.1, **ANALYSER},
    {"form": "change", "usual": 2, **ANALYSER},
    {"form": "level"},
]


def drawn(seed):
    """Instruments of each form, with gaps, a stuck spell, a low spell, and errors that have begun of late."""
    random, count = np.random.default_rng(seed), len(NAMES)
    mixes = random.normal(size=(SCALES, count, 2 * count)) * LEVELS[:, None] / 400
    validation = Validation(
        witnesses=[
            Witness(tag=tag, signature=signature, median=level, noise=0.2, residual_noise=level / 500, **kind)
            for tag, signature, level, kind in zip(NAMES, SIGNATURES, LEVELS.tolist(), KINDS, strict=True)
        ],
        program=compile_program([constant(0)] * count * len(Expected._fields), ()),
        covariances=(mixes @ mixes.swapaxes(1, 2)).tolist(),
        model_errors=random.uniform(0, 0.2, (SCALES, count)).tolist(),
        changes=CHANGES,
    )
    truths = np.column_stack([swell(random, ROWS, level, level / 20) for level in LEVELS])
    readings = truths + random.normal(size=truths.shape) * LEVELS / 300
    expected = np.zeros((ROWS, count, len(Expected._fields)))
    expected[..., 0], expected[..., 1] = truths, random.uniform(0.5, 1.5, truths.shape)
    expected[:, OUTLET, 0], expected[:, OUTLET, 2] = truths[:, METER], truths[:, INLET]
    expected[:, OUTLET, 3], expected[:, OUTLET, 4] = swell(random, ROWS, 1, 0.05), swell(random, ROWS, 0, 0.5)
    readings[60:140, INLET] = random.normal(300, 0.1, 80)
    readings[200:240, STACK] /= 2
    readings[-8:] += random.normal(size=count) * LEVELS / 8
    expected[1:, STACK, 0] = readings[:-1, STACK] + np.diff(truths[:, STACK])
    readings[150:170, OUTLET] = readings[160, STACK] = readings[250:253, INLET] = np.nan
    readings[-1, O2] += np.nan if seed % 2 else 0
    return validation, np.float32(readings), np.float32(expected)


def surveyed(seed, period_s=10):
    validation, readings, expected = drawn(seed)
    bank = Bank(validation, NAMES, period_s)
    survey = bank.survey(readings, expected, np.ones(ROWS, np.uint8), 1)
    return validation, readings.astype(float), expected.astype(float), bank, survey


def close(expected):
    """The survey is in single precision."""
    return pytest.approx(expected, rel=1e-5, abs=1e-5, nan_ok=True)


@pytest.mark.parametrize("period_s", [10, 2])
def test_the_residuals_their_departures_and_their_scores_are_the_oracles(period_s):
    validation, readings, expected, _, survey = surveyed(0, period_s)
    residuals, found, allowed = oracle.parity(validation, readings, expected, period_s / 10)
    spreads = expected[..., 1]
    assert survey.residuals == close(residuals)
    assert survey.departures == close(found / np.maximum(spreads, 1)[:, None])
    assert survey.allowed == close(allowed)
    for row in range(5, ROWS, 13):
        scales = [
            oracle.Evidence(validation, k, found[row, k], allowed[row, k], spreads[row])
            for k in range(SCALES)
        ]
        assert survey.scores[row] == close([max(each.explain(f)[0] for each in scales) for f in SIGNATURES])


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_evidence_beside_any_two_suspects_is_the_oracles(seed):
    validation, readings, expected, bank, _ = surveyed(seed)
    _, found, allowed = oracle.parity(validation, readings, expected, 1)
    several_changes = False
    for suspects in (each for count in range(3) for each in combinations(range(len(NAMES)), count)):
        for scale in range(SCALES):
            evidence = oracle.Evidence(
                validation, scale, found[-1, scale], allowed[-1, scale], expected[-1, :, 1], suspects
            )
            whole, by_instruments, by_plant = weighed(bank, scale, suspects)
            assert (whole, by_plant) == close((evidence.whole(), evidence.by_plant(CHANGES)))
            assert np.array(by_instruments) == close(np.array([evidence.explain(f) for f in SIGNATURES]))
            several_changes |= by_plant > 1 + max(evidence.explain(f)[0] for f in CHANGES)
    assert several_changes


@pytest.mark.parametrize("period_s", [10, 2])
def test_the_swings_and_the_time_at_rest_are_the_oracles(period_s):
    validation, readings, _, _, survey = surveyed(0, period_s)
    for i, witness in enumerate(validation.witnesses):
        swings, stills = oracle.motion(witness, readings[:, i], period_s / 10)
        present = np.isfinite(readings[:, i])
        assert survey.swings[present, i] == close(swings) and survey.stills[present, i] == close(stills)
    assert survey.stills[:, INLET].max() > 3


@pytest.mark.parametrize("probation_minutes", [0, 5])
def test_the_states_follow_the_manuals_table(probation_minutes):
    random, names = np.random.default_rng(0), ["clear", "among", "alone", "gross"]
    findings = np.repeat(random.choice(4, 600, p=[0.5, 0.25, 0.15, 0.1]), random.integers(1, 8, 600))
    findings = np.concatenate(
        [[*each, *[0] * 62] for each in np.array_split(findings, 60)]
    )  # to end a probation
    expected = oracle.states([names[each] for each in findings], probation_minutes)
    assert [[*oracle.STATES][each] for each in judged(findings, 6, 6 * probation_minutes)] == expected
    met = {(state, finding) for state, finding in zip(expected, findings[1:], strict=False)}
    assert len(met) == len(oracle.STATES) * len(names)
