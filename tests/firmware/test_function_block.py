"""The function block's own text, against blocks from the gateway's encoder."""

import math
import random
import re
import struct
from itertools import islice

import pytest

from fluesense._scan import ORDERS, Bit, Grade
from fluesense.drivers.block import BLOCK
from fluesense.site.schema import load_site
from tests.firmware.structured_text import (
    FUNCTIONS,
    SOURCE,
    TOKEN,
    FunctionBlock,
    TrappingNan,
    without_comments,
)
from tests.firmware.wiring import INPUT_SUSPECT, WIRED, blocks, follower
from tools import siemens

SITES = sorted((SOURCE.parents[1] / "sites").glob("*.toml"))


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
        return FUNCTIONS["FluesenseReal"](FirstWord=first, SecondWord=second, Order="ABCD")

    exact = [0, 1, -2.5, 66.5, 2**-20, 1e9]
    assert [decoded(each) for each in exact] == exact
    assert [decoded(each) for each in (math.nan, math.inf, -3e31, 1e-40)] == pytest.approx(
        [1e30, 1e30, -1e30, 0]
    )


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
    last = settled(follower(Authority=0.0, Base=80.0), blocks())
    assert (last.Signal, last.Good, last.Following) == (100, True, False)  # or the PI would be frozen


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


def test_the_siemens_spelling_is_up_to_date():
    assert siemens.TARGET.read_text() == siemens.spelt(SOURCE.read_text()), "run python -m tools.siemens"


def test_the_siemens_spelling_differs_in_nothing_but_spelling():
    def tokens(path):
        text = re.sub(
            r'\{.*\}|VERSION.*|BEGIN|"|(?<!\w)#|_TEMP|(?<=TON)_TIME|(?<=STRING)\[4\]',
            "",
            without_comments(path.read_text()),
        )
        return TOKEN.findall(re.sub(r"\b(IN[12]?|MN|MX|N) := ", "", text))

    assert tokens(siemens.TARGET) == tokens(SOURCE)
