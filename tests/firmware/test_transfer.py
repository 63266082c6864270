"""The function block's promise: Fluesense never moves `Signal` faster than the ramp and the advice allow."""

import math
import random
from itertools import islice
from typing import NamedTuple

import numpy as np
import pytest

from fluesense._scan import ORDERS, Bit, Block, Grade, Output
from fluesense_trainer.simulator.follower import Follower, Watchdog
from tests.firmware.wiring import INPUT_SUSPECT, WIRED, blocks, follower

RAMP = 600  # cycles, of 0.1 s
LAST_STEP = 1.02  # takes up what rounding has left
ROUNDING = 2e-4  # of a float32 near 300, a few times over
ABSURD = [math.nan, math.inf, -math.inf]


class Plc:
    """Its PI tracks `Signal` by a share each cycle, and adds a correction. A block lasts a second."""

    def __init__(self, own=100.0, tracking=0.0, **inputs):
        self.block = follower(Period=1, CycleS=0.1, **inputs)
        self.own, self.tracking, self.signals = own, tracking, [own]

    def run(self, sent, seconds, correction=0.0, **inputs):
        """The signals, from the last one before."""
        start = len(self.signals) - 1
        for block in islice(sent, seconds):
            for _ in range(10):
                self.last = self.block(block, Own=self.own, **inputs)
                self.signals.append(float(self.last.Signal))
                self.own += self.tracking * (self.signals[-1] - self.own) + correction
        return np.array(self.signals[start:])


def assert_ramps(signals, start, end):
    assert (signals[0], signals[-1]) == pytest.approx((start, end), abs=0.01)
    assert np.abs(np.diff(signals)).max() <= LAST_STEP * abs(end - start) / RAMP + ROUNDING


@pytest.mark.parametrize("tracking", [0, 0.02, 1])
def test_each_step_of_commissioning_takes_the_whole_ramp(tracking):
    plc, sent = Plc(130.0, tracking, Authority=0.0), blocks(125)
    assert_ramps(plc.run(sent, 70), 130, 130)
    for authority, start, end in [(2, 130, 102), (40, 102, 125), (10, 125, 110)]:
        assert_ramps(plc.run(sent, 61, Authority=authority), start, end)
    signals = plc.run(sent, 61, Authority=0)
    assert signals[-1] == pytest.approx(plc.own) and np.abs(np.diff(signals)).max() <= 20 * LAST_STEP / RAMP


def test_a_noisy_base_does_not_hurry_the_ramp():
    plc, sent, draw = follower(Period=1, CycleS=0.1, Own=130, Authority=2), blocks(125), random.Random(1)
    signals = [plc(block, Base=draw.gauss(100, 0.3)).Signal for block in islice(sent, RAMP // 2)]
    assert signals[-1] == pytest.approx(116, abs=1.5)


@pytest.mark.parametrize("correction", [-0.02, 0.02])
def test_a_pi_that_tracks_has_its_way_as_soon_as_it_is_handed_back(correction):
    plc = Plc(tracking=1)
    assert plc.run(blocks(110), 70, correction)[-1] == 110
    assert plc.run(blocks(math.nan), 30, correction)[-1] - 110 == pytest.approx(300 * correction, rel=0.03)


def test_the_feed_forward_passes_while_it_hands_back():
    plc = Plc()
    plc.run(blocks(110), 70)
    plc.run(withheld := blocks(math.nan), 30)
    plc.own += 30
    assert plc.run(withheld, 1, Base=130)[:2] == pytest.approx([105, 135], abs=0.05)


@pytest.mark.parametrize("uses_mean_inlet", [False, True])
def test_a_gateway_that_dies_while_the_inlet_is_suspect_is_followed_by_a_ramp(uses_mean_inlet):
    plc, sent = Plc(), blocks(110, bits=INPUT_SUSPECT)
    plc.run(blocks(110), 70)
    plc.run(sent, 1)
    last, signals = next(sent), []
    for block in [*islice(sent, RAMP), *[last] * (RAMP + 50)]:
        base = 100 if uses_mean_inlet and plc.last.InputSuspect else 20
        plc.last = plc.block(block, Own=base, Base=base)
        signals.append(plc.last.Signal)
    assert_ramps(np.array(signals), 110, 20)


def test_advice_that_arrives_in_a_torn_block_is_not_delayed():
    plc, (old, new) = Plc(), (blocks(105), blocks(110))
    plc.run(old, 70)
    plc.block(next(new)[:-2] + next(old)[-2:])
    assert plc.run(new, 1)[1] == pytest.approx(110, abs=0.02)


@pytest.mark.parametrize("value", ABSURD)
@pytest.mark.parametrize("name", ["RampS", "CycleS", "Authority", "Lowest", "Highest", "IntScale", "Base"])
def test_one_absurd_input_makes_no_step_and_leaves_no_trace(name, value):
    plc, sent = follower(CycleS=1.0), blocks(110)
    signals = [plc(block).Signal for block in islice(sent, 30)]
    usual = plc.variables[name]
    signals += [plc(next(sent), **{name: value}).Signal]
    signals += [plc(block, **{name: usual}).Signal for block in islice(sent, 40)]
    assert signals[-1] == 110 and np.abs(np.diff(signals)).max() <= 10 / 60 + ROUNDING


class Cycle(NamedTuple):
    block: bytes
    number: float  # in the last whole block
    inputs: dict
    out: object


def random_cycles(seed, cycles, choices, order="ABCD"):
    """Now and then one input jumps, or the link changes. The PI may track, and Own and Base may be noisy."""
    draw, encoder = random.Random(seed), Block()
    plc = follower(Order=order)
    inputs = WIRED | {"RampS": 60.0, "CycleS": draw.choice([1.0, 2.5]), "Lowest": 0.0, "Highest": 1e30}
    tracking, noise = draw.choice([0, 0.05, 0.5, 1]), draw.choice([0, 0, 0.5])
    event, bits, numbers, block, sent = "good", 0, [110.0, 90.0], bytes(32), [0.0, 0.0]
    own, base, usual = 100.0, 100.0, {}
    for _ in range(cycles):
        if draw.random() < 0.04:
            event = draw.choice(["good"] * 8 + ["bad", "withheld", "silent", "torn", "cleared", "swapped"])
            bits = draw.choice([0, 0, Bit.FEEDBACK_SUSPECT, Bit.INPUT_SUBSTITUTED, INPUT_SUSPECT])
        if draw.random() < 0.05:
            numbers = [draw.randint(40, 2400) / 8 for _ in numbers]
        if draw.random() < 0.03:
            move = draw.uniform(20, 200) - base
            own, base = own + move * draw.choice([0, 1, 1]), base + move
        if draw.random() < 0.02:
            own = draw.uniform(-5, 250)
        if draw.random() < 0.1:
            inputs, usual = inputs | usual, {}
        if draw.random() < 0.05:
            name = draw.choice(list(choices))
            if not (value := draw.choice(choices[name])) or not math.isfinite(value):
                usual.setdefault(name, inputs.get(name, 10.0))
            inputs = inputs | {name: value}
        if event != "silent":
            advice = math.nan if event == "withheld" else numbers[0]
            encoder.encode(
                Output(numbers[1], 0, 400, Grade.BAD if event == "bad" else Grade.GOOD, bits, advice), 1
            )
            block, sent = encoder.registers(ORDERS[order] ^ 2 * (event == "swapped")), numbers
        if event == "cleared":
            block = bytes(32)
        elif event == "torn" or draw.random() < 0.02:
            block = block[:-2] + b"\xff\xff"
        now = inputs | {"Own": own + draw.gauss(0, noise), "Base": base + draw.gauss(0, noise)}
        now |= {name: inputs[name] for name in usual}
        out = plc(block, **now)
        yield Cycle(block, sent[not now["UseAdvice"]], now, out)
        if math.isfinite(out.Signal):
            own += tracking * (float(out.Signal) - own)


SETTINGS = {
    "Enable": [False, True],
    "Authority": [0.0, 2.0, 15.0, 300.0],
    "Lowest": [0.0, 0.0, 60.0],
    "Highest": [1e30, 1e30, 120.0],
    "RampS": [20.0, 60.0, 200.0],
}
EVERY_INPUT = {name: [*values, *ABSURD * (name != "Enable")] for name, values in SETTINGS.items()} | {
    "UseAdvice": [False, True],
    "OwnValid": [False, True],
    "CycleS": [0.0, 0.5, 1.0, *ABSURD],
    "IntScale": [0.0, 10.0, *ABSURD],
    "Own": ABSURD,
    "Base": ABSURD,
}


@pytest.mark.parametrize("seed", range(12))
def test_whatever_happens_signal_moves_only_by_the_advice_the_plcs_own_signals_and_the_ramp(seed):
    last = followed = None
    ramp_s, cycle_s, back_s, shares = 60.0, 0.1, math.inf, set()
    for cycle in random_cycles(seed, 1000, EVERY_INPUT):
        now, out = cycle.inputs, cycle.out
        ramp_s = now["RampS"] if math.isfinite(now["RampS"]) else ramp_s
        cycle_s = float(out.SoundCycleS)
        if not (now["OwnValid"] and math.isfinite(now["Own"])):
            np.testing.assert_equal(out.Signal, np.float32(now["Own"]))
            last = followed = None
            continue
        if last is None:
            last, widest = cycle._replace(out=None), 0.0
        before = last.out.Signal if last.out else now["Own"]
        moves = {
            name: np.nan_to_num(now[name] - last.inputs[name], posinf=0, neginf=0) for name in ("Own", "Base")
        }
        if out.Following:
            same_number = followed and followed.inputs["UseAdvice"] == now["UseAdvice"]
            free = [moves["Base"], cycle.number - followed.number if same_number else 0]
        else:
            free = [moves["Own"]]
        # The ramp closes in RampS the widest gap to the goal since Signal last stood on it.
        goal = out.Goal if out.Following else now["Own"]
        widest = max(widest, abs(goal - out.Signal) / (1 - cycle_s / ramp_s), 0.01 * abs(now["Own"]))
        ramp = LAST_STEP * widest * cycle_s / ramp_s + ROUNDING
        assert min(0, *free) - ramp <= out.Signal - before <= max(0, *free) + ramp
        widest *= out.Signal != np.float32(goal)

        assert out.Share > 0 or out.Signal == np.float32(now["Own"])
        if out.Sound:  # it takes Signal no further beyond a limit than Own is, or than it was
            assert min(now["Lowest"], now["Own"], before) - ROUNDING <= out.Signal
            assert out.Signal <= max(now["Highest"], now["Own"], before) + ROUNDING
        if out.Following and not out.InputSuspect and now["Lowest"] <= 0 and now["Highest"] > 1000:
            assert abs(out.Goal - out.Anchor) <= now["Authority"] + ROUNDING
        back_s = 0.0 if out.Following or out.Distrust else back_s + cycle_s / ramp_s
        assert back_s < 1.1 or out.Share == 0
        followed = cycle if out.Following else followed if out.Torn else None
        last = cycle
        shares.add(float(out.Share))
    assert 0 in shares and max(shares) > 0.3


@pytest.mark.parametrize("seed", range(8))
def test_the_simulated_plc_is_this_function_block(seed):
    order = list(ORDERS)[seed % 4]
    watchdog, simulated = Watchdog(10, order), Follower(15)
    for block, _, now, out in random_cycles(seed, 1000, SETTINGS, order):
        advice = watchdog.advice(block, now["CycleS"])
        assert watchdog.warnings == (out.FeedbackSuspect, out.InputSuspect)
        simulated.authority, simulated.ramp_s = now["Authority"], now["RampS"]
        simulated.lowest, simulated.highest = now["Lowest"], now["Highest"]
        own, base, torn = now["Own"], now["Base"], out.Torn and out.Alive
        signal = simulated.signal(
            own, base, advice if now["Enable"] else None, now["CycleS"], out.InputSuspect, torn
        )
        assert (signal, simulated.limited) == (pytest.approx(out.Signal, abs=0.01), out.Limited)
        assert simulated.share == pytest.approx(out.Share, abs=0.01)
