import tomllib

import numpy as np
import pytest

from benchmarks.accuracy.drafts import with_dosing
from benchmarks.accuracy.raw_export import LEAKS, RawExport, raw_export
from fluesense.errors import InputError
from fluesense_trainer.data.reading import Reading
from fluesense_trainer.drafting.draft import draft_of, likely_targets
from fluesense_trainer.drafting.profile import profile_of
from fluesense_trainer.drafting.show import describe
from fluesense_trainer.drafting.survey import survey
from fluesense_trainer.drafting.text import recipe_text
from fluesense_trainer.simulator.design import design
from fluesense_trainer.simulator.export import write_csv
from fluesense_trainer.simulator.plant import Plant
from tests.data.exports import at, save


def drafted(path, target):
    export = survey([path], Reading())
    profile = profile_of(export, target)
    return export, profile, draft_of(export, profile, target)


@pytest.fixture(scope="module", params=["both", "meaningless"])
def plant(request, tmp_path_factory):
    number = 1 if request.param == "both" else 4
    made, path = raw_export(number, number, days=4, tags=130), tmp_path_factory.mktemp("draft") / "raw.csv"
    if request.param == "meaningless":
        made = RawExport(made.table, {name: (f"x{place}", "", "") for place, name in enumerate(made.headers)})
    names = made.write(path, "both" if request.param == "both" else "kks")
    return number, names, *drafted(path, names["nox_out"])


def test_causes_are_ranked_first_wherever_they_stand(plant):
    _, names, _, _, draft = plant
    standing = {tag.name: tag.standing for tag in draft.tags}
    assert {names[name] for name in ("nh3", "nox_in", "sofa", "top_mill")} <= set(draft.inputs)
    assert sum(names[name] in draft.inputs for name in names if name.startswith("bystander")) <= 2
    assert {name for name in names if standing.get(names[name]) == "leak"} == set(LEAKS)
    assert (standing[names["stack"]], standing[names["nh3_valve"]]) == ("follower", "repeat")


def test_roles_feedback_horizon_and_flags(plant):
    number, names, export, profile, draft = plant
    recipe, line = with_dosing(recipe_text(export, profile, draft)), design(number).scr
    assert (recipe.dosing.input, recipe.dosing.inlet) == (names["nh3"], names["nox_in"])
    is_named = bool(export.description(names["flue_flow"]))
    assert recipe.dosing.gas_flow == (names["flue_flow"] if is_named else None)
    assert is_named or names["flue_flow"] in draft.open_roles[0]
    assert recipe.dosing.setpoint in (pytest.approx(40, abs=2), names["setpoint"])
    assert recipe.feedback and abs(recipe.horizon - line.dead_s - line.outlet.dead_s) <= 40
    assert recipe.tag(names["nh3"]).effect == "negative"
    assert (recipe.tag(names["nox_in"]).hold_when, recipe.tag(names["nox_in"]).recovery) == (
        names["purge_in"],
        60,
    )
    ((flow, (low, high)),) = recipe.run_when.items()
    assert 0.85 < np.mean((export.table[flow] > low) & (export.table[flow] < high)) < 0.9
    assert {names["nox_in"], names["nox_out"]} <= set(likely_targets(profile))


def test_the_dirt_is_shown_in_both_languages(plant):
    _, names, export, profile, draft = plant
    english, chinese = ("\n".join(describe(profile, language)) for language in ("en", "zh"))
    assert "all tags: frozen readings, 2026-01-01 21:00" in english
    assert "all tags: shutdown, 2026-01-02 14:" in english
    assert f"{names['nox_in']}: calibration with no flag, 4 times" in english
    assert "已剔除停机" in chinese
    texts = [recipe_text(export, profile, draft, language) for language in ("en", "zh")]
    assert tomllib.loads(texts[0]) == tomllib.loads(texts[1]) and "目标泄漏" in texts[1]


def test_a_tag_is_found_by_its_description_or_nearly(tmp_path):
    raw_export(days=0.01, tags=40, faults=()).write(tmp_path / "raw.csv")
    export = survey([tmp_path / "raw.csv"], Reading())
    assert export.find("SCR出口NOx浓度") == "10HSA20CQ001"
    with pytest.raises(InputError, match=r"did you mean '10HSA20CQ001' \(SCR出口NOx浓度\)"):
        export.find("SCR NOx 出口")


def test_an_inlet_has_no_reagent_and_may_have_two_flags(tmp_path):
    plant = Plant(3, 3, parts=["scr"], faults=["flagged-calibration:nox_in"])
    write_csv(tmp_path / "scr.csv", [plant.history(4)])
    _, profile, draft = drafted(tmp_path / "scr.csv", "nox_in")
    assert not draft.dosing and "nh3" not in draft.inputs
    assert sorted(profile.tags["nox_in"].flags) == ["calibrating", "purge_in"]
    assert not [period for period in profile.dirt if period.tag == "nox_in"]


def test_a_random_walk_gets_no_relevant_tag(tmp_path):
    walks = np.random.default_rng(0).normal(size=(3000, 30)).cumsum(axis=0).round(2)
    rows = [[at(10 * row), *cells] for row, cells in enumerate(walks.tolist())]
    _, _, draft = drafted(save(tmp_path, [["time", "nox", *(f"x{n}" for n in range(29))], *rows]), "nox")
    assert not draft.dosing
    assert {tag.standing for tag in draft.tags} == {"possible", "idle"}
