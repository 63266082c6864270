"""Recipes and site files share one loader."""

import pytest

from fluesense.durations import parse_duration
from fluesense.errors import InputError
from fluesense_trainer.recipe import load_recipe
from tests.data.exports import save

RECIPE = """target = "nox"
inputs = ["load", "o2"]
period = "10s"
feedback = true

[tags.nox]
column = "A侧出口，NOx（折算）"  # 烟囱入口的“折算值”
range = [0, 300]
"""


@pytest.mark.parametrize(
    "content",
    [
        RECIPE.encode("utf-8-sig"),
        RECIPE.encode("utf-16"),
        RECIPE.encode("gb18030"),
        RECIPE.replace("\n", "\r\n"),
        RECIPE.replace("\n", "\r"),
        f"```toml\n{RECIPE}```\n",
        RECIPE.replace(" = ", "\xa0＝\u3000"),
        RECIPE.replace('["load", "o2"]', "【“load”，“o2”】"),
        RECIPE.replace("true", "True").replace("10s", "10 秒"),
    ],
    ids=range(9),
)
def test_same_as_clean(tmp_path, content):
    recipe = load_recipe(save(tmp_path, content, "typed.toml"))
    assert recipe == load_recipe(save(tmp_path, RECIPE, "clean.toml"))
    assert recipe.tags["nox"].column == "A侧出口，NOx（折算）"


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ('"10s"', "10s", "line 3: .*in quotes"),
        ('"10s"', "10", "line 3: period = 10: write a number and a unit"),
        ('"10s"', "", "line 3: .*give the key a value"),
        ("period", "Period", "line 3: unknown key 'Period'; did you mean 'period'"),
        ("range", "rnage", r"line 8: in \[tags.nox\]: unknown key 'rnage'"),
        (
            "range = [0, 300]",
            'horizon = "20s"',
            r"line 8: 'horizon' is no key of \[tags.nox\]; move its line",
        ),
        (RECIPE, "[server]\n[devices]\n[tags]\n[sensors]", "line 1: .*not those of a recipe"),
        ("0, 300", "300, 0", "line 8: tags.nox.range = .*lowest first"),
        ('["load", "o2"]', '"load"', "line 2: .*write a list"),
        ("tags.nox", "tags.出口", "line 6: .*in quotes"),
        ("tags.nox", "tags.nx", "line 6: .*did you mean 'nox'"),
        ("A侧", r"\\pi\tag", "line 7: a backslash"),
        ("A侧", r"C:\data", "line 7: .*a backslash"),
        ("feedback = true", 'period = "1s"', "line 4: .*given twice"),
        ("feedback = true", 'horizon = "15s"', "line 4: .*multiple of the period"),
        ("feedback = true", "max_age = 5", "line 4: max_age = 5: write a number and a unit"),
        ("feedback = true", 'time_zone = "Asia/Shanghia"', "line 4: .*did you mean 'Asia/Shanghai'"),
        ("feedback = true", 'encoding = "chinese-ish"', "line 4: .*name an encoding"),
    ],
)
def test_faults_name_their_line(tmp_path, right, wrong, message):
    with pytest.raises(InputError, match=rf"r\.toml, {message}"):
        load_recipe(save(tmp_path, RECIPE.replace(right, wrong), "r.toml"))


@pytest.mark.parametrize(
    ("text", "seconds"), [("500ms", 0.5), ("1,5 s", 1.5), ("5 Minutes", 300), ("２小时", 7200), (0, 0)]
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


def test_the_ending_that_notepad_adds_is_pointed_out(tmp_path):
    save(tmp_path, RECIPE, "r.toml.txt")
    with pytest.raises(InputError, match=r"it was saved as r\.toml\.txt"):
        load_recipe(tmp_path / "r.toml")
