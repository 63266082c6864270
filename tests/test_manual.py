"""Follows the manual as a new user would."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from fluesense_trainer.recipe import Recipe, TagRecipe, load_recipe
from tests.models import make_model
from tests.support import ROOT

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("firmware_config/*.md")]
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


@needs_a_shell
def test_the_tutorial_ends_with_a_good_value_in_the_registers(tmp_path):
    text = page("tutorial.md")
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        plc, server = (str(each.getsockname()[1]) for each in (one, other))
    # Waits for the event in place of the clock, which a loaded machine would miss.
    wait = "until mbpoll -1 -0 -p {} -r {} 127.0.0.1 2>&1 | grep -qE '{}'; do sleep 0.1; done"
    text = re.sub(r"\b(1502|5020)\b", lambda port: plc if port[0] == "1502" else server, text)
    text = text.replace("sleep 3", wait.format(plc, 0, r"^\[0\]")).replace(
        "sleep 9", wait.format(server, 6, r"\s2$")
    )
    printed = follow(text, tmp_path)
    value, lower, upper = map(float, re.findall(r"^\[[024]\]:\s+(\S+)", printed, re.MULTILINE))
    assert "inlet.onnx: accepted" in printed and 150 < lower < value < upper < 600


@needs_a_shell
def test_the_chinese_quick_start(tmp_path):
    assert "入口.onnx: accepted" in follow(page("quickstart.zh.md"), tmp_path)


@needs_a_shell
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("dosing.md", "outlet.onnx: accepted"),
        ("simulator.md", "[devices.plc]"),
        ("catalyst.md", "90% interval"),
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
    for place, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text("utf-8")):
        linked = path.parent / place if place else path
        assert linked.exists(), place
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], (
                place
            )
