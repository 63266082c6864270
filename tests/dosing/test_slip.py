"""Slip on an aged catalyst, from the recipe to the PLC's registers, the card and the report."""

import json
import struct
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from benchmarks.scorecard import slip as scored
from benchmarks.scorecard.rigs import drawn_rig
from fluesense import Sensor
from fluesense._scan import ADVICE_STATES, Bit
from fluesense.commissioning.recorded import read_history
from fluesense.commissioning.register_map import registers_of
from fluesense.performance.catalyst import Trend, outgrown_days
from fluesense.site.sides import SideState, packed
from fluesense_trainer.data.table import Table
from fluesense_trainer.pipeline.dosing_summary import dosing_summary
from fluesense_trainer.pipeline.train import train
from fluesense_trainer.recipe import Recipe
from fluesense_trainer.tools.retrain import advice_as_it_stands
from tests.history.recorded import good_records, record, scans_of
from tests.status.stepped import Stepped
from tests.support import invoke
from tests.upkeep.operated import START_S, Operated, site_with

HOURS, HOUR = 26, 360


@pytest.fixture(scope="module")
def rig():
    return drawn_rig(12)  # one reactor, aged


@pytest.fixture(scope="module")
def trained(rig):
    return train(Recipe.model_validate(rig.recipe_keys(slip_limit=3)), rig.history(3))


@pytest.fixture(scope="module")
def rows(rig):
    table = rig.drawn.plant(5).history(0.3)
    return [dict(zip(table.names, row, strict=True)) for row in table.values.tolist()]


def changed(content, slip=True, **advice):
    sensor = Sensor.from_bytes(content)
    own = sensor.manifest.advice
    reagents = [each if slip else each.model_copy(update={"slip_model": None}) for each in own.reagents]
    own = own.model_copy(update={"reagents": tuple(reagents), **advice})
    return sensor.twin(sensor.manifest.model_copy(update={"advice": own}))


def test_the_limit_needs_a_measurement(rig):
    with pytest.raises(ValidationError, match="NOx alone cannot tell"):
        Recipe.model_validate(rig.recipe_keys(["slip"], slip_limit=3))


def test_the_limit_halves_the_excess_and_keeps_the_emission_limit(rig, trained):
    recorder = scored.SlipRecorder(Sensor.from_bytes(trained.content))
    run, own = rig.run(recorder, HOURS).after(), rig.own(HOURS).after()
    assert scored.beyond(run) < scored.beyond(own) / 2 and run.hours.max() < 50 and run.service > 0.99
    assert scored.estimated(recorder, run.slips)["slip_error"] < 0.25
    assert any("averaged" in each for each in dosing_summary(trained).slip)


def test_where_both_limits_cannot_be_kept_the_emission_limit_wins(rig, trained):
    sensor = changed(trained.content, slip_limit=0.5)
    run = rig.run(sensor, 8).after()
    assert run.hours.min() > 46 and run.hours.max() < 50
    assert sensor.advice_states == {"nh3": "slip_exceeded"} and sensor.working_setpoint > rig.setpoint


def test_a_limit_that_is_never_near_changes_nothing(trained, rows):
    free, limited = (changed(trained.content, slip_limit=each) for each in (None, 100))
    assert [free.step(row).advice for row in rows] == [limited.step(row).advice for row in rows]


@pytest.mark.parametrize(("reading", "kind"), [(0, "stuck"), (2.5, "stuck"), (14, "drift"), (np.nan, None)])
def test_a_failed_analyser_costs_neither_the_advice_nor_a_bit(trained, rows, reading, kind):
    healthy, failing = (changed(trained.content, slip_limit=None) for __ in range(2))
    for scan, row in enumerate(rows):
        wanted = healthy.step(row)
        out = failing.step(
            row | {"slip": reading * (1 + scan % 2 * (kind == "drift") / 20)} if scan > 4 * HOUR else row
        )
        assert (out.advice, out.bits, out.quality) == (wanted.advice, wanted.bits, wanted.quality)
    assert failing.suspects == ((("slip", kind),) if kind else ())
    assert failing.tracked["slip:nh3"] == pytest.approx(rows[-1]["slip_true"], rel=0.35)
    failing.acknowledge()
    assert not failing.suspects


def test_with_no_measurement_there_is_only_a_trend(trained, rows):
    sensor = changed(trained.content, slip=False)
    for row in rows[:HOUR]:
        sensor.step(row)
    assert not sensor.slips and "slip:nh3" not in sensor.tracked and sensor.tracked["slip_trend:nh3"] > 0


def test_the_date_comes_sooner_for_a_catalyst_that_ages_faster(trained):
    advice = Sensor.from_bytes(trained.content).manifest.advice.model_copy(update={"slip_limit": 6})
    slow = Trend(np.array([21000.5]), np.zeros(1), slope=-3e-4, doubt=5e-5, last=0)
    later, sooner = (outgrown_days(advice, [each]) for each in (slow, replace(slow, slope=-3e-3)))
    assert "2027-07-01" < sooner[0] < sooner[1] < later[0] < later[1]
    assert outgrown_days(advice, [replace(slow, doubt=np.inf)]) is None


def operate(operated, days, activity_on):
    """Records a scan in each hour of those days. The activity is over that in the model's training."""
    records, scans = good_records(operated.layout, 1), []
    records["model_id"] = operated.sensor.model_id
    for day in np.arange(days.start, days.stop, 1 / 24):
        (scan,) = scans_of(operated.layout, records, START_S + round(day * 86400))
        scans.append(
            scan._replace(outputs=packed([SideState("free", 1, 2, activity_on(day))]) + records.tobytes())
        )
    record(operated.site.data_folder, scans, summarised=False)


def test_retraining_on_a_tag_that_tells_nothing_keeps_the_limit_and_the_trend(tmp_path, rig, trained, rows):
    first = Sensor.from_bytes(trained.content)
    operated = Operated(site_with(tmp_path, trained.content, first.tags))
    operate(operated, range(15), lambda day: 0.998**day)
    earlier = read_history(operated.site, lambda reader: advice_as_it_stands(reader, "s", first))
    history = rig.drawn.history(2, 9)
    dead = Table(history.names, history.values * (np.array(history.names) != "slip"), history.time)
    again = train(Recipe.model_validate(rig.recipe_keys(slip_limit=3)), dead, earlier)
    second = Sensor.from_bytes(again.content)
    assert second.manifest.advice.slip_limit == 3 and "earlier scale" in dosing_summary(again).slip[0]
    for row in rows[: 2 * HOUR]:
        first.step(row | {"slip": None}), second.step(row | {"slip": None})
    by = earlier.reagents[0].slip_model.slopes.units
    assert second.slips["nh3"][0] == pytest.approx(first.slips["nh3"][0] / 0.998 ** (15 * by), rel=0.05)

    (tmp_path / "s.onnx").write_bytes(again.content)
    operated.start()
    operate(operated, range(15, 30), lambda day: 0.998 ** (day - 15))
    catalyst = json.loads(invoke("report", operated.path, "--since", "30d", "--json"))["sensors"]["s"][
        "catalyst"
    ]
    assert catalyst["sides"]["nh3"]["change"] == pytest.approx(0.998**29 - 1, abs=0.003)
    assert catalyst["sides"]["nh3"]["activity"]["2026-03-03"] == pytest.approx(0.998**-12.5, abs=0.003)
    invoke("report", operated.path, "--since", "30d", "--out", tmp_path / "r.html")
    assert "fit both limits" in (tmp_path / "r.html").read_text("utf-8")


def test_a_gateway_shows_it_in_the_second_block_the_card_and_the_report(tmp_path, trained, rows):
    keys = {"second_block": True, "serve": 100, "order": "CDAB"}
    site = site_with(tmp_path, trained.content, Sensor.from_bytes(trained.content).tags, **keys)
    site.write_text(site.read_text("utf-8") + "\n[server]\nport = 0\n", "utf-8")
    gateway = Stepped(site, START_S)
    for row in rows[: HOUR + 100]:
        out = gateway.scan(row)["s"]
    publisher = gateway.gateway.engine.publishers["s"]
    sensor, words = publisher.sensor, struct.unpack(">32H", publisher.served())[16:]
    numbers = [struct.unpack(">f", struct.pack(">2H", words[at + 1], words[at]))[0] for at in (0, 2, 4, 10)]
    assert numbers[:3] == pytest.approx(sensor.slips["nh3"]) and 30 < numbers[3] < 55
    assert (words[6], ADVICE_STATES[words[7]], words[12]) == (2, sensor.advice_states["nh3"], 1)
    assert words[8] == words[15] == HOUR + 100 and words[13] == round(1000 * sensor.tracked["activity:nh3"])
    assert not out.bits & Bit.INSTRUMENT_SUSPECT
    mapped = {row.name: row.address for row in registers_of(gateway.gateway.engine.site, "s", sensor)}
    assert (mapped["value"], mapped["slip"], mapped["hour_mean"]) == (100, 116, 126)
    assert gateway.card()["reagents"][0]["slip"] == pytest.approx(sensor.slips["nh3"])

    publisher.stopped = True
    words = struct.unpack(">32H", publisher.served())[16:]
    assert (words[6], ADVICE_STATES[words[7]], words[12], words[14]) == (0, "off_quality", 0, 0x8000)
    gateway.stop()
    side = json.loads(invoke("report", site, "--json"))["sensors"]["s"]["catalyst"]["sides"]["nh3"]
    assert side["slip"] == pytest.approx(np.mean([row["slip_true"] for row in rows[:HOUR]]), rel=0.25)
    assert side["change"] is None and "over slip_limit for" in invoke("report", site)
    invoke("history", site, "--out", tmp_path / "h.csv")
    last = pl.read_csv(tmp_path / "h.csv", infer_schema_length=None).row(-1, named=True)
    assert last["fluesense_slip"] == pytest.approx(numbers[0], rel=1e-5)
    invoke("report", site, "--out", tmp_path / "r.html")
    assert "not known before 21 days" in (tmp_path / "r.html").read_text("utf-8")
