"""A small seeded part of the scorecard, and that its checks can fail."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks.scorecard import diagnosis, record, reference
from benchmarks.scorecard.__main__ import main, parser, work
from benchmarks.scorecard.cases import Case, cases_of
from benchmarks.scorecard.figures import CONTROL, Figure, share
from benchmarks.scorecard.parts import PARTS, chosen_cases
from benchmarks.scorecard.rigs import drawn_rig
from benchmarks.scorecard.runs import HOUR, MINUTE
from fluesense._scan import Bit, Grade, Output

SMALL_PART = ["0", "--jobs", "1", "--part", "control", "diagnosis", "--case", "zero", "weaker"]
LONE_ANALYSER = 4
IN_PPM = Case("in ppm", "scaled:nox_out,at=3h,for=6h", "nox_out", separable=True)


def test_the_small_part_is_no_worse_than_recorded(capsys):
    status, shown = main(SMALL_PART), capsys.readouterr().out
    assert status == 0 and "; 0 runs have no record" in shown, shown
    assert all(figure.title in shown for figure in CONTROL if figure.must is not None)


def test_it_fails_once_a_figure_is_worse_than_recorded(tmp_path, capsys):
    path = tmp_path / "recorded.json"
    arguments = ["0", "--jobs", "1", "--part", "diagnosis", "--case", "zero", "--recorded", str(path)]
    assert main([*arguments, "--record"]) == 0 and main(arguments) == 0
    ((run, measures),) = json.loads(path.read_text()).items()
    record.write({run: measures | {"worst_hour": measures["worst_hour"] - 5}}, path)
    assert main(arguments) == 1 and "WORSE" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("figure", "before", "after", "worse"),
    [
        (Figure("", "x", "worst"), 0.5, 0.51, False),
        (Figure("", "x", "worst"), 0.5, 0.53, True),
        (Figure("", "x", "worst", form=".0f"), 0, 1, True),
        (Figure("", "x", "worst"), 0.5, np.nan, True),
        (share("", "x", "worst"), 0.99, 0.985, True),
        (share("", "x", "worst"), 0.99, 1.0, False),
    ],
)
def test_a_figure_is_held_to_the_runs_that_both_records_have(figure, before, after, worse):
    recorded, now = {"both": {"x": before}, "old": {"x": 9}}, {"both": {"x": after}, "new": {"x": -9}}
    assert record.compared(figure, now, recorded) == (before, worse)


@pytest.fixture(scope="module")
def rig():
    return drawn_rig(LONE_ANALYSER)


def adviser(step):
    return SimpleNamespace(step=step, reagents=(), suspects=())


def test_with_no_advice_the_loop_is_the_plants_own(rig):
    assert rig.run(adviser(lambda row: Output()), 3).outlet == pytest.approx(rig.own(3).outlet, abs=1e-3)


def test_a_sensor_that_believes_its_analyser_is_good_but_wrong_for_hours(rig):
    credulous = adviser(lambda row: Output(row["nox_out"], grade=Grade.GOOD))
    healthy, faulty = (rig.run(credulous, 9, faults).after(3) for faults in ([], [IN_PPM.fault]))
    assert diagnosis.good_but_wrong_min(rig, healthy) < 5
    assert diagnosis.good_but_wrong_min(rig, faulty) > 300


def test_the_plc_holds_its_feedback_on_the_bit_alone(rig):
    warned = adviser(
        lambda row: Output(bits=Bit.FEEDBACK_SUSPECT * (row["nox_out"] < 0.7 * row["nox_out_unpurged"]))
    )
    alone, held = (rig.run(each, 9, [IN_PPM.fault]).after(4) for each in (None, warned))
    assert alone.offset > 30 > 2 * abs(held.offset)


def test_blame_is_counted_from_the_onset(rig):
    run = rig.run(adviser(lambda row: Output()), IN_PPM.hours).after(IN_PPM.onset_h)
    for scan in range(18 * MINUTE, 6 * HOUR + 7 * MINUTE):
        run.said.suspects[scan] = [("nox_out", "jump"), *[("nox_in", "drift")] * (scan < 54 * MINUTE)]
    expected = {"right_tag_lone": 0.95, "wrong_tag": 0.1, "detect_min": 18, "trust_min": 7}
    assert diagnosis.blame(rig, IN_PPM, run)[0] == pytest.approx(expected)
    assert diagnosis.blame(rig, Case("an event", ""), run)[0] == {"event_blame_min": 349}


def test_two_plants_of_a_layout_meet_every_case_between_them(rig):
    halves = [{case.name for case in chosen_cases(each, ())} for each in (rig, drawn_rig(LONE_ANALYSER + 8))]
    assert halves[0] ^ halves[1] == {case.name for case in cases_of(rig)}


def test_the_second_range_shares_no_plant_with_a_full_run_and_has_the_same_parts():
    first, second = (
        work(parser().parse_args(["--plants", "100", "--drawn-only", *more]))
        for more in ([], ["--second-range"])
    )
    assert first.keys().isdisjoint(second) and list(first.values()) == list(second.values())
    assert {part for parts in first.values() for part in parts} >= {
        name for name in PARTS if PARTS[name].drawn
    } - {"greybox"}


@pytest.mark.skipif(not reference.is_present(), reason="needs the reference plants in ../shared")
@pytest.mark.parametrize("name", ["urea-hyd120", "ozone-slow"])
def test_a_reference_plants_truth_is_in_step_with_its_tags(name):
    rig = reference.reference_rig(name)
    run = rig.run(None, 6).after()
    assert len(run.outlet) == len(run.said) == 4 * HOUR
    assert np.median(np.abs(run.healthy - run.table[rig.target])) < 0.6
    assert set(rig.recipe().tag_names()) <= set(run.table.names)
