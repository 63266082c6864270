"""The function block's own text, against blocks from the gateway's encoder."""

import math
import random
import re
import struct
from itertools import islice

import pytest

from fluesense._scan import ORDERS, Bit, Block, Grade, Output
from fluesense.drivers.block import BLOCK
from fluesense.site.schema import load_site
from fluesense_trainer.simulator.follower import Follower, Watchdog
from tests.firmware import structured_text
from tests.firmware.structured_text import SOURCE, TOKEN, FunctionBlock, TrappingNan, without_comments

SITES = sorted((SOURCE.parents[1] / "sites").glob("*.toml"))
INPUT_SUSPECT = Bit.INSTRUMENT_SUSPECT | Bit.INPUT_SUBSTITUTED
WIRED = {"Enable": True, "UseAdvice": True, "Own": 100.0, "Base": 100.0, "OwnValid": True, "Authority": 15.0}


def follower(**changes):
    return FunctionBlock(**WIRED | {"Period": 10, "CycleS": 10.0} | changes)


def blocks(advice=110.0, value=40.0, order="ABCD", int_scale=10, grade=Grade.GOOD, bits=0):
    block = Block(int_scale)
    block.heartbeat = 65532  # it wraps on the way
    while True:
        block.encode(Output(value, value - 1, value + 1, grade, bits, advice, 100), 1)
        yield block.registers(ORDERS[order])


def settled(plc, sent, **inputs):
    return [plc(block, **inputs) for block in islice(sent, 9)][-1]


def test_its_offsets_are_the_gateways():
    at = {
        name.lower(): int(place)
        for name, place in re.findall(r"AT_(\w+) : INT := (\d+);", SOURCE.read_text())
    }
    assert len(at) == 9
    assert at.items() <= {member.name: member.offset for member in BLOCK}.items()


@pytest.mark.parametrize("path", SITES, ids=lambda path: path.stem)
def test_it_follows_every_shipped_site_as_the_site_says_to_call_it(path):
    site = load_site(path)
    order, scale = re.search(r"Order := '(\w+)', IntScale := ([\d.]+)", path.read_text("utf-8")).groups()
    for name, entry in site.sensors.items():
        sent = site.written_order(name) if entry.write else site.served_order(name)
        for use_advice, wanted in ((True, 66.5), (False, 41.3)):
            plc = follower(Order=order, IntScale=float(scale), UseAdvice=use_advice, Authority=80.0)
            assert settled(plc, blocks(66.5, 41.3, sent, entry.int_scale)).Signal == pytest.approx(wanted)


@pytest.mark.parametrize("sent", ORDERS)
@pytest.mark.parametrize("told", ORDERS)
def test_a_wrong_order_is_refused(sent, told):
    draw = random.Random(1)
    for advice in [66.5, 64.0, 3276.7, *(draw.uniform(0.1, 3000) for _ in range(15))]:
        last = settled(follower(Order=told, Authority=5000.0), blocks(advice, order=sent))
        assert last.Good and last.Mismatch == (sent != told)
        assert last.Signal == pytest.approx(advice if sent == told else 100)


@pytest.mark.parametrize(("advice", "int_scale"), [(110, 100), (4000, 10)])
def test_a_wrong_scale_or_a_number_without_a_copy_is_refused(advice, int_scale):
    last = settled(follower(), blocks(advice, int_scale=int_scale))
    assert (last.Mismatch, last.Signal) == (True, 100)


def test_floats_are_decoded_exactly_and_none_is_nan():
    def decoded(number):
        first, second = struct.unpack(">2H", struct.pack(">f", number))
        return structured_text.fluesense_real(FirstWord=first, SecondWord=second, Order="ABCD")

    exact = [0, 1, -2.5, 66.5, 2**-20, 1e9]
    assert [decoded(each) for each in exact] == exact
    assert [decoded(each) for each in (math.nan, math.inf, -3e31, 1e-40)] == [1e30, 1e30, -1e30, 0]


@pytest.mark.parametrize("advice", [0, 108, 250])
@pytest.mark.parametrize("tracking", [0, 0.02, 1])
def test_authority_bounds_the_whole_move_however_fast_own_tracks(advice, tracking):
    plc, own, signals = follower(CycleS=1.0), 100.0, []
    withheld = blocks(math.nan)
    for sent in [blocks(advice), withheld] * 3:
        for block in islice(sent, 10):
            for _ in range(10):
                signals.append(plc(block, Own=own).Signal)
                own += tracking * (signals[-1] - own)
    wanted = min(max(advice, 85), 115)
    assert [min(signals), max(signals)] == pytest.approx(sorted([100, wanted]))


@pytest.mark.parametrize(("advice", "signal"), [(110, 110), (200, 115), (30, 30), (0, 5)])
def test_a_base_that_rests_on_a_suspect_input_does_not_drag_the_dose_along(advice, signal):
    plc = follower()
    settled(plc, blocks())
    last = settled(plc, blocks(advice, bits=INPUT_SUSPECT), Own=20.0, Base=20.0)
    assert (last.InputSuspect, last.Signal, last.Limited) == (True, pytest.approx(signal), advice != signal)
    assert settled(plc, blocks(110), Own=20.0, Base=20.0).Signal == pytest.approx(35)


def test_advice_needs_a_base_and_an_estimate_does_not():
    unwired = {name: value for name, value in WIRED.items() if name != "Base"} | {
        "Period": 10,
        "CycleS": 10.0,
    }
    assert settled(FunctionBlock(**unwired), blocks()).Signal == 100
    assert settled(FunctionBlock(**unwired), blocks(value=90), UseAdvice=False).Signal == 90


def test_no_authority_changes_nothing():
    assert settled(follower(Authority=0.0, Base=80.0), blocks()).Signal == 100


def test_an_invalid_own_is_passed_on_and_never_compared():
    plc, sent, nan = follower(), blocks(), TrappingNan()
    assert settled(plc, sent).Share == 1
    last = plc(next(sent), Own=nan, Base=nan, OwnValid=False)
    assert (last.Signal is nan, last.Share) == (True, 0)
    assert FunctionBlock()(next(sent), Own=nan).Signal is nan


def test_a_stopped_heartbeat_ramps_back_and_an_old_block_never_counts():
    plc, sent = follower(), blocks()
    settled(plc, sent)
    last = next(sent)
    assert [plc(last).Signal for _ in range(11)] == pytest.approx(
        [110] * 4 + [110 - 10 * n / 6 for n in range(1, 7)] + [100]
    )
    plc = follower()
    assert not any(plc(block).Alive for block in [last, bytes(32)] * 5)


@pytest.mark.parametrize(
    ("output", "bit"), [("Suspect", Bit.INSTRUMENT_SUSPECT), ("FeedbackSuspect", Bit.FEEDBACK_SUSPECT)]
)
def test_it_says_that_an_instrument_is_suspect_while_the_gateway_lives(output, bit):
    plc, sent = follower(), blocks(grade=Grade.UNCERTAIN, bits=bit)
    assert not getattr(settled(plc, blocks(bits=0xFFFF ^ bit)), output)
    assert getattr(settled(plc, sent), output)
    assert not getattr(settled(plc, [next(sent)] * 9), output)


@pytest.mark.parametrize("order", ORDERS)
def test_the_simulated_plc_is_this_function_block(order):
    draw, encoder = random.Random(order), Block()
    plc, watchdog, simulated = follower(Order=order), Watchdog(10, order), Follower(15)
    shares, block = set(), bytes(32)
    for _ in range(150):
        event = draw.choice(["good"] * 4 + ["bad", "withheld", "silent", "torn", "cleared", "swapped"])
        for _ in range(draw.randint(1, 8)):
            advice = math.nan if event == "withheld" else draw.uniform(60, 140)
            bits = draw.choice([0, Bit.FEEDBACK_SUSPECT, Bit.INPUT_SUBSTITUTED, INPUT_SUSPECT])
            if event != "silent":
                encoder.encode(
                    Output(40, 39, 41, Grade.BAD if event == "bad" else Grade.GOOD, bits, advice), 1
                )
                block = encoder.registers(ORDERS[order] ^ 2 * (event == "swapped"))
            block = {"torn": block[:-2] + b"\xff\xff", "cleared": bytes(32)}.get(event, block)
            own, base = draw.uniform(90, 110), draw.uniform(90, 110)
            expected = plc(block, Own=own, Base=base)
            taken = watchdog.advice(block, 10)
            assert watchdog.warnings == (expected.FeedbackSuspect, expected.InputSuspect)
            signal = simulated.signal(own, base, taken, 10, watchdog.warnings.input)
            assert signal == pytest.approx(expected.Signal)
            shares.add(simulated.share)
    assert {0, 1} < shares


def test_the_siemens_spelling_is_the_same_program():
    def tokens(path):
        text = re.sub(
            r'\{.*\}|VERSION.*|BEGIN|"|(?<!\w)#|_TEMP|(?<=TON)_TIME|(?<=STRING)\[4\]',
            "",
            without_comments(path.read_text()),
        )
        return TOKEN.findall(re.sub(r"\b(IN[12]?|MN|MX|N) := ", "", text))

    assert tokens(SOURCE.with_suffix(".scl")) == tokens(SOURCE)
