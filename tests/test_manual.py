"""Follows the manual as a new user would."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tomllib
from contextlib import ExitStack, suppress
from pathlib import Path

import click
import polars as pl
import pytest

from fluesense._scan import FAULT_KINDS
from fluesense.cli import main
from fluesense_trainer.absorber_recipe import AbsorberRecipe, PumpRecipe
from fluesense_trainer.recipe import Dosing, Recipe, Side, TagRecipe, load_recipe
from tests.models import make_model
from tests.support import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("firmware_config/*.md")]
needs_a_shell = pytest.mark.skipif(not shutil.which("mbpoll"), reason="mbpoll is absent")


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def follow(text, folder):
    """Saves each TOML block under the name that precedes it, and runs the commands."""
    for name, content in re.findall(r"`([^`\s]+\.toml)`[^`]*```toml\n(.*?)```", text, re.DOTALL):
        (folder / name).write_text(content, "utf-8")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["bash", "-ec", "".join(blocks(text, "sh"))]
    with (folder / "log").open("w") as log:
        shell = subprocess.Popen(
            command,
            cwd=folder,
            env=os.environ | {"PATH": path},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            shell.wait(300)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    printed = (folder / "log").read_text("utf-8")
    assert shell.returncode == 0, printed
    return printed


# Both languages have the same commands, as the next test shows, so one of them is left to the soak.
@needs_a_shell
@pytest.mark.parametrize(
    ("ending", "accepted"),
    [pytest.param(".md", ": accepted", marks=pytest.mark.soak), (".zh.md", "：通过验收")],
)
def test_the_tutorial_ends_with_a_good_value_and_its_site_can_be_examined(tmp_path, ending, accepted):
    text = page(f"tutorial{ending}") + page(f"troubleshooting{ending}")
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
        plc, server, status = (str(each.getsockname()[1]) for each in held)
    # Waits for the event in place of the clock, which a loaded machine would miss.
    wait = "until mbpoll -1 -0 -p {} -r {} 127.0.0.1 2>&1 | grep -qE '{}'; do sleep 0.1; done"
    ports = {"1502": plc, "5020": server, "8080": status}
    text = re.sub(r"\b(1502|5020|8080)\b", lambda port: ports[port[0]], text)
    text = text.replace("sleep 3", wait.format(plc, 0, r"^\[0\]"))
    text = text.replace("sleep 25", wait.format(server, 6, r"\s2$"))
    printed = follow(text, tmp_path)
    value, lower, upper = map(float, re.findall(r"^\[[024]\]:\s+(\S+)", printed, re.MULTILINE))
    assert f"inlet.onnx{accepted}" in printed and 150 < lower < value < upper < 600
    assert printed.count(" runs now") == 2
    assert "fluesense_quality" in (tmp_path / "recent.csv").read_text("utf-8")


@pytest.mark.parametrize("name", ["tutorial", "commissioning", "dosing", "fgd", "slip", "troubleshooting"])
def test_a_translation_has_the_same_commands_files_and_names_in_tables(name):
    def skeleton(text):
        code = [re.sub(r" +#.*| --language zh", "", each) for each in blocks(text, "(?:sh|toml)")]
        return code, [{*re.findall(r"`(.*?)`", line)} for line in text.splitlines() if line.startswith("|")]

    assert skeleton(page(f"{name}.zh.md")) == skeleton(page(f"{name}.md"))


@needs_a_shell
def test_the_dosing_page_gives_advice_and_has_every_key(tmp_path):
    text = page("dosing.md")
    printed = follow(text, tmp_path)
    assert "outlet.onnx: accepted" in printed and "Advises nh3 to hold nox_out at 40" in printed
    assert pl.read_csv(tmp_path / "advice.csv", infer_schema=False)["advice"].is_not_null().mean() > 0.95
    assert not [key for key in {*Dosing.model_fields, *Side.model_fields} if f"`{key}" not in text]
    unit = Dosing.model_validate(tomllib.loads(blocks(text, "toml")[1])["dosing"])
    assert list(unit.sides) == ["nh3_a", "nh3_b"]


def test_the_fgd_page_has_every_key():
    assert not [
        key
        for key in {*AbsorberRecipe.model_fields, *PumpRecipe.model_fields}
        if f"`{key}`" not in page("fgd.md")
    ]


def test_the_validation_page_has_every_kind_of_fault():
    assert not [kind for kind in FAULT_KINDS if f"`{kind}`" not in page("validation.md")]


@needs_a_shell
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("simulator.md", "[devices.plc]"),
        ("catalyst.md", "90% interval"),
        ("fgd.md", "so2_out would settle at"),
        ("audit.md", "no periods in which"),
    ],
)
def test_a_pages_commands(tmp_path, name, expected):
    assert expected in follow(page(name), tmp_path)


def test_the_recipe_page_has_every_key_and_its_examples_work(tmp_path, monkeypatch, capsys):
    text = page("recipe.md")
    keys = {*Recipe.model_fields, *TagRecipe.model_fields}
    assert not [key for key in keys if not re.search(rf"`\[?{key}\b", text + page("data.md"))]
    (tmp_path / "r.toml").write_text(blocks(text, "toml")[0], "utf-8")
    assert load_recipe(tmp_path / "r.toml").horizon_scans == 12
    monkeypatch.chdir(tmp_path)
    make_model(tmp_path / "M.onnx", {"load": 1})
    exec(blocks(text, "python")[0])
    assert capsys.readouterr().out == "612.0 611.0 613.0 good () None\n"


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    prose = re.sub(r"```.*?```", "", path.read_text("utf-8"), flags=re.DOTALL)
    for place, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        linked = path.parent / place if place else path
        assert linked.exists(), place
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], (
                place
            )


def test_every_command_and_option_that_is_named_exists():
    context = click.Context(main)
    commands = {name: main.get_command(context, name) for name in main.list_commands(context)}
    options = {
        each
        for command in commands.values()
        for key in command.params
        for each in key.opts + key.secondary_opts
    }
    # The benchmarks have options of their own.
    text = "".join(path.read_text("utf-8") for path in PAGES if path.name != "benchmarks.md")
    assert {*re.findall(r"(?:^|`)fluesense ([a-z][a-z-]+)", text, re.MULTILINE)} <= commands.keys()
    assert {*re.findall(r"`(--[a-z-]+)", text)} <= {*options, "--help"}
