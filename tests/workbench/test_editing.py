import re
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fluesense_trainer.recipe import load_recipe
from fluesense_trainer.workbench import recipes
from fluesense_trainer.workbench.toml_edit import changed, comments, lookup
from tests.workbench.served import RECIPE

COMMENTED = """\
# Unit 2, after the overhaul
target = "nox"  # the stack's
inputs = [
    "load",  # from the turbine
    # "spare",  # broken since May
    "o2",  # side A # only
]
run_when.load = [100, 700]  # below, oil
time = "time"
period = "10s"

# The analysers
[tags.o2]  # zirconia
unit = "#%"  # dry
range = [0, 21]

[dosing]
inputs.nh3 = { range = [0, 1], max_step = 1 }  # valve 3

[tags.nox]
hold_when = "purge"  # every two hours
# the end
"""
KEYS = [
    ["target"],
    ["inputs"],
    ["exclude"],
    ["run_when", "load"],
    ["run_when"],
    ["dosing"],
    ["dosing", "limit"],
]
KEYS += [["tags", name, key] for name in ("o2", "nox", '负荷 "A".PV') for key in ("unit", "range")]
KEYS += [["tags", "o2"], ["dosing", "inputs", "nh3", "range"], ["dosing", "inputs", "b", "inlet"]]
VALUES = st.none() | st.sampled_from(
    [1.5, True, 'a"\\\n# b', ["o2"], ["x", "load"], [[1, 2]], {}, {"a": {"b": 1}}]
)


@given(st.lists(st.tuples(st.sampled_from(KEYS), VALUES), max_size=6))
def test_an_edit_changes_its_key_alone_and_keeps_every_comment(edits):
    def leaves(values, path=()):
        if not isinstance(values, dict):
            return {path: values}
        return {p: leaf for key, each in values.items() for p, leaf in leaves(each, (*path, key)).items()}

    text = COMMENTED
    for key, value in edits:
        before, text = leaves(tomllib.loads(text)), changed(text, key, value)
        after = tomllib.loads(text)
        assert lookup(after, key) == value
        apart = [
            path for path in {*before, *leaves(after)} if any(a != b for a, b in zip(path, key, strict=False))
        ]
        assert all(before.get(path) == leaves(after).get(path) for path in apart)
    assert all(comment in text for comment in comments(COMMENTED))


def test_an_input_that_is_taken_out_and_put_back_has_its_keys_again(bench):
    (path := bench.folder / "r.toml").write_text(f'{RECIPE}\n[tags.o2]\nunit = "%"  # dry\nrange = [0, 21]\n')
    bench.edit(["inputs"], "leave", "o2")
    assert load_recipe(path).inputs == ["load"] and "# dry" in path.read_text()
    bench.edit(["inputs"], "join", "o2")
    assert load_recipe(path).tag("o2").range == (0, 21)


def test_a_formula_is_drawn_before_it_is_used_and_brings_its_members(bench):
    bench.edit(["tags", "spare", "range"], "range", ["0", "80"])
    bench.on_recipe("/recipe/formula", name="和", formula="2 * spare + load")
    bench.edit(["inputs"], "leave", "和")
    assert load_recipe(bench.folder / "r.toml").tags == {}
    trend = bench.get("/data/trend", recipe="r.toml", tag=["和", "spare", "load"], pixels=2000).json["y"]
    expected = [2 * spare + load if spare <= 80 else None for spare, load in zip(*trend[1:], strict=True)]
    assert trend[0] == pytest.approx(expected, abs=1e-3)
    bench.edit(["inputs"], "join", "和")
    assert load_recipe(bench.folder / "r.toml").tags.keys() == {"和", "spare"}
    assert "already" in bench.on_recipe("/recipe/formula", name="和", formula="load").json["error"]
    bench.on_recipe("/recipe/formula", name="twice", formula="2 * 和")
    assert "still used by twice" in bench.on_recipe("/recipe/formula/delete", name="和").json["error"]


@pytest.mark.parametrize(
    ("key", "kind", "typed", "place", "english", "chinese"),
    [
        (["horizon"], "text", "15", "horizon", "a number and a unit", "单位"),
        (["horizon"], "text", "15s", "horizon", "multiple of the period", "周期"),
        (["target"], "name", "nxo", "target", "did you mean 'nox'", "没有测点"),
        (["tags", "o2", "range"], "range", ["0", "1,500"], "tags.o2.range", "Write a number", "请填写数字"),
        (["tags", "x", "formula"], "text", "load +", "tags.x.formula", "the formula needs", "公式"),
        (["tags", "x", "formula"], "text", "lood", "tags.x.formula", "did you mean 'load'", "没有测点"),
        (["tags", "x", "formula"], "text", "x + 1", "tags.x.formula", "from itself", "自身"),
        (["dosing", "max_step"], "number", "-1", "dosing.max_step", "above 0", "大于 0"),
    ],
)
def test_a_wrong_entry_is_kept_and_its_fault_is_at_its_key(bench, key, kind, typed, place, english, chinese):
    assert bench.edit(key, kind, typed).status == 200
    for language, words in ("en", english), ("zh", chinese):
        faults = bench.faults("/recipe", recipe="r.toml", lang=language)
        assert any(at.startswith(place) and words in text for at, text in faults.items()), faults


def test_an_edit_made_outside_is_not_overwritten(bench):
    seen, path = bench.version("/data", recipe="r.toml"), bench.folder / "r.toml"
    path.write_text(outside := RECIPE + "seed = 3\n")
    for action, form in {
        "/recipe/edit": {"key": '["seed"]', "kind": "number", "value": "4"},
        "/recipe/text": {"text": ""},
        "/recipe/exports": {"file": "plant.csv"},
        "/recipe/draft": {"target": "o2"},
        "/runs/start": {},
    }.items():
        assert bench.on_recipe(action, version=seen, **form).status == 409
    assert path.read_text() == outside


def test_a_recipe_saved_by_a_chinese_notepad_keeps_its_words_and_line_ends(bench):
    typed = (
        RECIPE.replace('"linear"', "“linear” ＃ 二号机组大修之后的数据")
        + 'sheet = "＃1机组" # 反吹每两小时一次\n'
    )
    (path := bench.folder / "r.toml").write_bytes(typed.replace("\n", "\r\n").encode("gb18030"))
    bench.edit(["horizon"], "text", "２０秒")
    saved = path.read_bytes().decode()
    assert load_recipe(path).horizon == 20 and "大修之后" in saved and "每两小时" in saved
    assert load_recipe(path).sheet == "＃1机组"
    assert saved.count("\n") == saved.count("\r\n")


@pytest.mark.parametrize(
    "broken",
    [
        "inputs = [",
        pytest.param(f"inputs = {'[' * 5000}{']' * 5000}", id="5000 brackets"),
        pytest.param(f"inputs = {'[' * 300}{']' * 300}", id="300 brackets"),
        pytest.param(f"[tags{'.a' * 2000}]", id="2000 keys"),
        pytest.param(f"#: exports = {'[' * 5000}{']' * 5000}\nseed = {'9' * 5000}", id="an aside"),
        "tags = 3\ninputs = 4\ndosing = 5\nexclude = 6",
        "[tags]\nnox = 1\n[dosing.inputs]\na = 2",
    ],
)
def test_a_broken_recipe_can_be_mended_as_text(bench, broken):
    (path := bench.folder / "r.toml").write_text(f'#: exports = ["plant.csv"]\ntarget = "nox"\n{broken}\n')
    for page in "/", "/data", "/recipe", "/runs":
        assert bench.get(page, recipe="r.toml").status in (200, 307)
    assert bench.edit(["seed"], "number", "1").status in (200, 400)
    bench.on_recipe("/recipe/text", text=RECIPE)
    assert path.read_text() == RECIPE


def test_the_draft_keeps_what_was_said_before_it(bench):
    (bench.folder / "r.toml").unlink()
    name = bench.post("/open", file="plant.csv").json["go"].partition("=")[2]
    path, period = bench.folder / name, ["2026-03-01 01:00:00", "2026-03-01 01:30:00"]
    path.write_text(path.read_text() + "# the fan tripped at one\n")
    bench.edit(["exclude"], "join", period, recipe=name)
    bench.on_recipe("/recipe/draft", name, target="nox")
    drafted = path.read_text()
    assert "# the fan tripped at one" in drafted and {"load", "o2"} <= {*load_recipe(path).inputs}

    assert bench.post("/open", file="plant.csv").json["go"].endswith(name)

    bench.on_recipe("/recipe/draft", name, target="o2")
    assert path.read_text() == drafted
    for each in path, bench.folder / "o2.toml":
        assert [list(map(str, ends)) for ends in load_recipe(each).exclude] == [period]
        assert recipes.asides(each.read_text())["exports"] == ["plant.csv"]


def test_no_note_is_cut_and_the_targets_comes_first(bench):
    header, *rows = (bench.folder / "plant.csv").read_text().splitlines()
    spare = [f"x{number}" for number in range(60)]
    lines = [",".join([*spare, header]), *(f"{number}," * 60 + row for number, row in enumerate(rows[:200]))]
    lines[9] = "Bad," * 60 + lines[9].split(",", 60)[60].rpartition(",")[0] + ",Bad"
    (bench.folder / "plant.csv").write_text("\n".join(lines))
    notes = re.findall(r"<li>(\w+): ", bench.get("/data", recipe="r.toml").text)
    assert notes == ["nox", *spare]
