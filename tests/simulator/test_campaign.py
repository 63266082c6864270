"""The campaign's quick part, and that the campaign itself can tell a bad sensor."""

from types import SimpleNamespace

import pytest

from benchmarks import campaign, instruments, rigs
from fluesense._scan import Grade, Output

PLANTS = [rigs.rig(name, days=3) for name in ("scr6", "kiln2")]  # the full campaign uses others
TABLES = instruments.tables(PLANTS, instruments.parser().parse_args(["--onsets", "2", "--plc", "block"]))


@pytest.mark.parametrize("line", TABLES["faults"][1] + TABLES["nuisances"][1], ids=lambda line: line.name)
def test_the_quick_campaign(line):
    runs = [scores for _, scores, _ in line.runs()]
    assert runs
    values = {column: [each[column] for each in runs] for column in line.criteria}
    missed = {column for column, criterion in line.criteria.items() if not criterion.is_met(values[column])}
    assert not missed, values


@pytest.fixture(params=PLANTS, ids=lambda rig: rig.name)
def rig(request):
    return request.param


@pytest.mark.parametrize("plc", campaign.PLCS)
def test_a_branch_leaves_the_loop_as_it_was(rig, plc):
    loop = campaign.ClosedLoop(rig, rig.plant(6), rig.sensor(), plc)
    loop.run(2 * 3600)
    faulty = loop.branch("scaled:{outlet},at=0", 1800)
    harmless, unbroken = loop.branch("lost-polls,size=0", 1800), loop.run(1800)
    assert harmless.rows == unbroken.rows != faulty.rows


def test_a_sensor_that_believes_its_analyser_is_wrong_for_hours(rig):
    outlet = rig.tags["outlet"]
    credulous = SimpleNamespace(step=lambda row: Output(row[outlet], grade=Grade.GOOD))
    loop = campaign.ClosedLoop(rig, rig.plant(5, ["scaled:{outlet}"]), credulous)
    healthy, faulty = loop.run(2 * 3600), loop.run(3 * 3600)
    assert healthy.minutes(instruments.wrong_outlet(healthy, 0)) < 10
    assert faulty.minutes(instruments.wrong_outlet(faulty, 0)) > 160
    assert faulty.swings() > 3 * healthy.swings()
