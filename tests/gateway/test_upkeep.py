"""What an operator may do to the files of a running gateway."""

import shutil
import sys

import pytest

from fluesense._scan import Bit
from fluesense.messages import said
from fluesense.site.shadows import shadowed_in
from fluesense.storage import locks
from tests.gateway.sites import GOOD, running, simple_site, until
from tests.models import make_model
from tests.support import invoke

pytestmark = pytest.mark.usefixtures("quick_watch")


def assert_one_gateway_that_takes_a_deploy(site, gateway):
    assert "a gateway is running" in invoke("run", site, "--seconds", 0, status=2)
    new = make_model(site.with_name("new.onnx"), {"a": 2, "b": 2}, period_s=0.05)
    assert "runs now" in invoke("deploy", site, "s", new)
    gateway.until(quality=GOOD, value=16)
    invoke("rollback", site)
    gateway.until(quality=GOOD, value=13)


def test_junk_in_the_lock_files_changes_nothing(tmp_path, device, monkeypatch):
    monkeypatch.setattr(locks, "_claim_name", lambda *_: True)  # as on Windows, or across containers
    site = simple_site(tmp_path, device().keys())
    (tmp_path / "site.toml.data").mkdir()
    for name in ("gateway.lock", "deploy.lock"):
        (tmp_path / "site.toml.data" / name).write_bytes(b"junk" * 100)
    with running(site) as gateway:
        assert_one_gateway_that_takes_a_deploy(site, gateway)


@pytest.mark.skipif(sys.platform != "linux", reason="Windows deletes no open file")
def test_a_deleted_data_folder_comes_back_with_the_same_gateway(tmp_path, device):
    with running(site := simple_site(tmp_path, device().keys())) as gateway:
        until(lambda: list(tmp_path.glob("site.toml.data/models/*.onnx")))
        shutil.rmtree(tmp_path / "site.toml.data", ignore_errors=True)
        assert_one_gateway_that_takes_a_deploy(site, gateway)


@pytest.mark.parametrize("fault", ["[oops", "unknown = 1", "[tags.c]\ndevice = 'none'"])
def test_shadow_is_taken_from_a_site_file_with_another_fault(tmp_path, device, fault):
    site = simple_site(tmp_path, device().keys())
    whole = site.read_text("utf-8")
    with running(site) as gateway:
        problems = gateway.gateway.feed.problems
        gateway.until(quality=GOOD)
        site.write_text(whole + fault, "utf-8")
        until(lambda: any("NOT in shadow: s" in each and "line" in each for each in problems()))
        assert "未进入影子模式" in said(problems()[0], "zh")
        site.write_text(whole.replace('"serve" = 0', '"serve" = 0, shadow = true') + fault, "utf-8")
        until(lambda: gateway.block().bits & Bit.SHADOW)
        site.write_text(whole, "utf-8")
        until(lambda: not problems())


def test_a_renamed_sensor_is_said_to_be_still_live(tmp_path, device):
    with running(site := simple_site(tmp_path, device().keys())) as gateway:
        site.write_text(site.read_text("utf-8").replace('"s" = {', "t = { shadow = true,"), "utf-8")
        until(lambda: any("restarted: s" in each for each in gateway.gateway.feed.problems()))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("[sensors.a]\nmodel = oops\nshadow = true # now\n[sensors.b]\n# shadow = true", {"a"}),
        ("[sensors.a]\n[sensors.b\nshadow = true", set()),
        ("[sensors.a]\nshadow = false\nshadow = true\n[sensors.b]\nshadow = false", {"a"}),
        ('sensors."出口".shadow = true\n[tags.a]\nshadow = true', {"出口"}),
        ("[sensors]\nshadow = true", set()),
    ],
)
def test_a_shadow_line_counts_only_for_its_own_sensor(text, names):
    assert shadowed_in(text) == names
