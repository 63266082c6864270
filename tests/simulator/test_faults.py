"""Each fault does to the readings, or to the plant, what its name says."""

import copy

import numpy as np
import pytest

from fluesense.errors import InputError
from fluesense_trainer.simulator import Plant
from fluesense_trainer.simulator.upsets import KINDS, dirt, parse_upset

DURING = slice(720, 1800)  # from 2 h to 5 h, as faults last unless told otherwise


def plant(*faults, part="scr", period_s=10):
    return Plant(1, 1, period_s, parts=[part], step_tests=False, faults=faults)


def run(*faults, hours=6, **settings):
    return plant(*faults, **settings).history(hours / 24)


@pytest.fixture(scope="module")
def clean():
    return run()


@pytest.mark.parametrize("kind", sorted(KINDS.keys() - {"gas-split", "pump-trip", "blinding"}))
def test_every_kind_begins_on_time_and_changes_something(clean, kind):
    tag = ":nox_in" * (KINDS[kind].place == "instrument")
    faulty = run(f"{kind}{tag},at=1h").select(clean.names)
    assert np.array_equal(faulty[:360], clean.values[:360])
    assert not np.array_equal(faulty, clean.values)


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("scaled:coal,size=0.5", lambda coal: coal / 2),
        ("offset:coal,size=-7", lambda coal: coal - 7),
        ("drift:coal,size=1.1,over=3h,for=3h", lambda coal: coal * (1 + 0.1 * np.arange(1080) / 1080)),
        ("coarse:coal,size=5,at=2h,for=3h", lambda coal: 5 * np.round(coal / 5)),
        ("clipped:coal,size=170,at=2h,for=3h", lambda coal: np.minimum(coal, 170)),
        ("slow:coal,at=2h,for=3h", lambda coal: coal[::6].repeat(6)),
        ("missing:coal", lambda coal: np.nan * coal),
    ],
)
def test_a_tag_that_no_control_reads_is_all_that_changes(clean, fault, expected):
    wanted = clean.values.copy()
    wanted[DURING, clean.names.index("coal")] = expected(clean["coal"][DURING])
    np.testing.assert_allclose(run(fault).values, wanted, rtol=1e-6)


def test_a_stuck_tag_keeps_its_usual_noise(clean):
    stuck = run("stuck:coal")["coal"][DURING]
    assert stuck.mean() == pytest.approx(clean["coal"][719], abs=0.1)
    assert stuck.std() == pytest.approx(0.5, rel=0.25)


def test_a_spike_lasts_one_scan_at_any_period():
    for period_s in (5, 60):
        spiked, clean = (run(*faults, hours=1, period_s=period_s)["coal"] for faults in (["spike:coal"], []))
        assert np.flatnonzero(spiked != clean).tolist() == list(range(0, 3600 // period_s, 600 // period_s))


def test_a_fault_that_begins_in_a_purge_shows_after_it(clean):
    purging = np.flatnonzero(clean["purge_out"])
    start, end = purging[1], purging[np.argmax(np.diff(purging) > 1)]
    faulty = run(f"scaled:nox_out,at={10 * start}s")
    assert np.flatnonzero(faulty["nox_out"] != clean["nox_out"])[0] == end + 1


@pytest.mark.parametrize(
    ("part", "tag"), [("scr", "nox_out"), ("ozone", "oz_nox_out"), ("unit", "nox_stack")]
)
def test_the_plants_own_control_is_misled_unless_it_is_told(part, tag):
    fault = f"scaled:{tag},size=0.7,for=ever"
    told = plant(fault, part=part)
    assert run(fault, hours=24, part=part)[f"{tag}_true"][2160:].mean() == pytest.approx(40 / 0.7, abs=1)
    told.history(2 / 24)
    told.suspects = [tag]
    assert told.history(3 / 24)[f"{tag}_true"].mean() == pytest.approx(40, abs=6)


def test_test_gas_misleads_the_control_only_without_its_flag(clean):
    plain, flagged = run("calibration:nox_out"), run("flagged-calibration:nox_out")
    assert np.flatnonzero(flagged["calibrating"]).tolist() == list(range(720, 810))
    assert abs(plain["nox_out"][760]) < 2 and plain["nox_out"][805] > 70
    moved = [np.abs(rows["nox_out_true"] - clean["nox_out_true"]).max() for rows in (flagged, plain)]
    assert moved[1] > 5 * moved[0]


@pytest.mark.parametrize("fault", ["lost-polls,size=0.1", "link-drop", "plc-stop", "averaged"])
def test_the_links_faults_leave_the_plant_alone(clean, fault):
    assert np.array_equal(run(fault)["nox_out_true"], clean["nox_out_true"])


def test_the_links_faults_touch_every_tag(clean):
    assert np.isnan(run("lost-polls,size=0.1").select(["load", "nh3"])).mean() == pytest.approx(0.1, abs=0.02)
    assert np.isnan(run("link-drop")["o2"]).sum() == 14
    assert (run("plc-stop").select(["load", "nh3"])[DURING] == clean.select(["load", "nh3"])[719]).all()
    assert run("averaged")["load"][5:] == pytest.approx(np.convolve(clean["load"], np.ones(6) / 6, "valid"))


def test_a_mill_trip_takes_fuel_at_once_and_nox_surges(clean):
    tripped = run("mill-trip")
    assert tripped["coal"][723] < 0.87 * clean["coal"][723]
    assert (tripped["nox_in_true"] / clean["nox_in_true"])[720:760].max() > 1.1


def test_load_goes_down_to_a_quarter():
    assert run("load")["load"][1200:] == pytest.approx(165, abs=10)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("part", ["scr", "unit", "ozone", "fgd"])
def test_a_shutdown_and_the_restart(part):
    rows = run("shutdown,for=6h", hours=16, part=part)
    prefix, outlet = "oz_" * (part == "ozone"), "nox_stack_true" if part == "unit" else "nox_out_true"
    assert np.isfinite(rows.values).all()
    for name in ("load", "reagent_true", outlet):
        assert np.abs(rows[prefix + name][1500:2800]).max() < 2
    assert rows[prefix + outlet][-1500:].mean() == pytest.approx(40, abs=2)


def test_a_weaker_reagent_takes_more_and_a_spent_catalyst_slips(clean):
    assert run("strength")["nh3"][-500:].mean() / clean["nh3"][-500:].mean() == pytest.approx(
        1 / 0.85, rel=0.02
    )
    spent = run("catalyst,over=0", "load,size=1,for=ever", hours=8)
    assert spent["nox_out_true"][-360:].mean() > 42 and spent["slip_true"][-360:].mean() > 50


def test_a_sticking_valve_moves_in_jumps(clean):
    def still(rows):
        return np.mean(np.abs(np.diff(rows["reagent_true"])) < 0.001)

    assert still(run("sticking")) > 0.3 > 0.05 > still(clean)


@pytest.mark.parametrize("part", ["scr", "unit"])
def test_a_copy_goes_on_as_the_plant_does_however_it_is_asked(part):
    running = plant(*dirt(part == "unit"), part=part)
    running.history(0.42)
    twin = copy.deepcopy(running)
    stepped = [list(twin.step().values()) for _ in range(864)]
    np.testing.assert_array_equal(np.float32(stepped), running.history(0.1).values)


def test_a_fault_is_read_as_people_type_it():
    assert parse_upset(" Mill_Trip ， AT = 1.5h, for=20 min,") == parse_upset("mill-trip,at=90min,for=20min")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("stuk:nox_out", "did you mean 'stuck'"),
        ("stuck", "name its tag"),
        ("stuck:nox_ou", "did you mean 'nox_out'"),
        ("stuck:nox_out_true", "no such tag"),
        ("strength:ozone", "no such reagent"),
        ("shutdown:load", "has no tag"),
        ("shutdown,size=2", "size is no setting"),
        ("shutdown,at=5", "a number and a unit"),
        ("shutdown,every=0", "longer than 0"),
        ("load,size=0.1", "from 0.25 to 1"),
        ("load,size=nan", "from 0.25 to 1"),
        ("load,size=25%", "from 0.25 to 1"),
        ("load,size=0,5", "from 0.25 to 1"),
        ("coal,size=1,5", "5 is no setting"),
    ],
)
def test_a_bad_fault_is_refused(fault, message):
    with pytest.raises(InputError, match=message):
        plant(fault)


def test_a_shifted_gas_split_starves_one_side_and_floods_the_other():
    before, after = (
        Plant(1, 1, parts=["unit"], step_tests=False, faults=faults).history(0.25).rows(slice(-360, None))
        for faults in ([], ["gas-split,at=1h"])
    )
    assert after["nh3_a"].mean() > 1.05 * before["nh3_a"].mean()
    assert after["nh3_b"].mean() < 0.95 * before["nh3_b"].mean()
