"""Deploy and rollback."""

import errno
from itertools import count
from pathlib import Path

import pytest

from fluesense import files
from fluesense._scan import Bit
from fluesense.model.sensor import Sensor
from fluesense.storage.models import Journal
from tests.gateway.sites import GOOD, floats, running, simple_site, until
from tests.models import make_model, model_bytes
from tests.support import invoke

pytestmark = pytest.mark.usefixtures("quick_watch")


def model(folder, weight, **options):
    return make_model(folder / f"{weight}.onnx", {"a": weight, "b": 2}, **{"period_s": 0.05} | options)


@pytest.mark.parametrize("history", [True, False])
def test_a_deploy_is_warm_from_its_first_scan_and_rolls_back_step_by_step(tmp_path, device, history):
    plc = device()
    site = simple_site(tmp_path, plc.keys(), storage={"history": history}, tags=floats(a=0, b=1000, spare=2))
    plc.put(2, 100)
    options = {"delays": {"a": 8}, "max_gap_scans": 1000, "period_s": 0.05}
    delayed = make_model(tmp_path / "delayed.onnx", {"a": 10, "spare": 1}, **options)
    with running(site) as gateway:
        first = gateway.until(quality=GOOD, value=13)
        until(lambda: sum(scan.blocks["s"].quality == GOOD for scan in gateway.scans) > 10)
        assert "runs now" in invoke("deploy", site, "s", delayed)
        gateway.until(quality=GOOD, value=130, model_id=Sensor.load(delayed).model_id)
        invoke("deploy", site, "s", model(tmp_path, 2))
        gateway.until(quality=GOOD, value=16)
        invoke("rollback", site, "s")
        gateway.until(quality=GOOD, value=130)
        invoke("rollback", site)
        gateway.until(quality=GOOD, value=13, model_id=first.model_id)
        assert "no earlier model" in invoke("rollback", site, status=2)
    blocks = [scan.blocks["s"] for scan in gateway.scans]
    assert not any(block.bits & Bit.WARMING_UP for block in blocks)
    assert [block.heartbeat for block in blocks] == list(range(1, len(blocks) + 1))


def test_a_model_of_another_period_changes_the_schedule(tmp_path, device):
    site = simple_site(tmp_path, device().keys(), period_s=60)
    with running(site) as gateway:
        gateway.until(quality=GOOD, heartbeat=1)
        output = invoke("deploy", site, "s", model(tmp_path, 2, period_s=0.02, horizon_scans=2))
        assert "timeout to 60ms" in output and "40ms ahead" in output
        until(lambda: gateway.until(quality=GOOD, value=16).heartbeat > 5)


def test_a_bad_file_never_displaces_the_running_model(tmp_path, device):
    site, candidate = simple_site(tmp_path, device().keys()), tmp_path / "new.onnx"
    running_model = (tmp_path / "s.onnx").read_bytes()
    refusals = {
        "cut short": running_model[:-100],
        "checksum does not match": running_model.replace(b"accepted", b"Accepted"),
        "newer than": model_bytes({"a": 1}, format=99),
        "not accepted": model_bytes({"a": 1}, accepted=False),
        "no period": model_bytes({"a": 1}, period_s=None),
        "which [tags] lacks": model_bytes({"c": 1}),
        "estimates so2": model_bytes({"a": 1}, target="so2"),
    }
    with running(site) as gateway:
        before = gateway.until(quality=GOOD)
        for message, content in refusals.items():
            candidate.write_bytes(content)
            assert message in invoke("deploy", site, "s", candidate, status=2)
        assert "did you mean" in invoke("deploy", site, "ss", candidate, status=2)

        # The site file has gained the tag, but the running gateway does not read it.
        site.write_text(
            site.read_text().replace("[tags]", '[tags]\nc = { device = "plc", address = 4, bit = 0 }')
        )
        candidate.write_bytes(refusals["which [tags] lacks"])
        assert "the running gateway refuses" in invoke("deploy", site, "s", candidate, status=2)
        assert (tmp_path / "s.onnx").read_bytes() == running_model
        gateway.until(quality=GOOD, value=13, model_id=before.model_id)


@pytest.mark.parametrize(("old", "new"), [("a", "b"), ("ab", "ba"), ("ab", "a"), ("ab", "")])
def test_advice_for_other_reagents_or_in_another_order_is_refused(tmp_path, device, old, new):
    def advice(names):
        return {"reagents": [{"input": name} for name in names]} if names else None

    site = simple_site(tmp_path, device().keys(), model={"advice": advice(old)})
    output = invoke("deploy", site, "s", model(tmp_path, 2, advice=advice(new)), status=2)
    assert f"advises {', '.join(new) or 'nothing'}, but the model in place advises {', '.join(old)}" in output


def test_a_file_overwritten_by_hand_changes_nothing_and_can_be_undone(tmp_path, device):
    site = simple_site(tmp_path, device().keys())
    original = (tmp_path / "s.onnx").read_bytes()
    with running(site) as gateway:
        until(lambda: list(tmp_path.glob("site.toml.data/models/*.onnx")))
        (tmp_path / "s.onnx").write_bytes(b"half a copy")
        invoke("rollback", site)
        assert (tmp_path / "s.onnx").read_bytes() == original

        (tmp_path / "s.onnx").write_bytes(model(tmp_path, 2).read_bytes())
        scans = len(gateway.scans)
        until(lambda: len(gateway.scans) > scans + 3)
        assert gateway.until(quality=GOOD).value == 13
        invoke("deploy", site, "s", tmp_path / "s.onnx")
        gateway.until(quality=GOOD, value=16)
        invoke("rollback", site)
        gateway.until(quality=GOOD, value=13)


def test_a_file_overwritten_by_hand_is_not_taken_for_the_running_model(tmp_path, device):
    site, path = simple_site(tmp_path, device().keys()), tmp_path / "s.onnx"
    original = path.read_bytes()
    with running(site) as gateway:
        until(lambda: list(tmp_path.glob("site.toml.data/models/*.onnx")))
        model(tmp_path, 3, target="so2").replace(path)
        assert "estimates so2" in invoke("deploy", site, "s", path, status=2)
        invoke("rollback", site)
        assert path.read_bytes() == original

        model(tmp_path, 3).replace(path)
        invoke("deploy", site, "s", model(tmp_path, 2))
        gateway.until(quality=GOOD, value=16)
        invoke("rollback", site)
        assert path.read_bytes() == original


def test_with_the_gateway_stopped_and_a_file_that_two_sensors_share(tmp_path, device):
    sensors = {name: {"model": "s.onnx", "serve": at} for name, at in (("a_side", 0), ("b_side", 16))}
    site = simple_site(tmp_path, device().keys(), sensors=sensors)
    assert "add --shared" in invoke("deploy", site, "a_side", model(tmp_path, 2), status=2)
    assert "next start" in invoke("deploy", site, "a_side", model(tmp_path, 2), "--shared")
    with running(site) as gateway:
        gateway.until(16, quality=GOOD, value=16)
        invoke("rollback", site, "b_side", "--shared")
        gateway.until(0, quality=GOOD, value=13)
        gateway.until(16, quality=GOOD, value=13)


def test_rollbacks_retrace_a_model_that_was_deployed_twice(tmp_path, device):
    site, path = simple_site(tmp_path, device().keys()), tmp_path / "s.onnx"
    earlier = []
    for weight in (2, 3, 2):
        earlier.append(path.read_bytes())
        invoke("deploy", site, "s", model(tmp_path, weight))
    for content in reversed(earlier):
        invoke("rollback", site)
        assert path.read_bytes() == content


def deployed_twice(folder, device):
    """The site, and the content of its model before each deploy."""
    site, earlier = simple_site(folder, device().keys()), []
    for weight in (2, 3):
        earlier.append((folder / "s.onnx").read_bytes())
        invoke("deploy", site, "s", model(folder, weight))
    return site, [*earlier, (folder / "s.onnx").read_bytes()]


@pytest.mark.parametrize("kept_share", [0, 0.5, 0.99])
def test_a_truncated_journal_loses_nothing(tmp_path, device, kept_share):
    site, earlier = deployed_twice(tmp_path, device)
    journal = tmp_path / "site.toml.data/deploys.json"
    journal.write_bytes(left := journal.read_bytes()[: int(kept_share * journal.stat().st_size)])
    invoke("deploy", site, "s", model(tmp_path, 4))
    assert journal.with_name("damaged-1-deploys.json").read_bytes() == left
    for content in reversed(earlier):
        invoke("rollback", site)
        assert (tmp_path / "s.onnx").read_bytes() == content


def test_without_the_journals_copy_its_whole_entries_and_every_model_stay(tmp_path, device):
    site, _ = deployed_twice(tmp_path, device)
    folder = tmp_path / "site.toml.data"
    first, models = Journal.load(folder).changes[0], set(folder.glob("models/*"))
    text = (folder / "deploys.json").read_bytes()
    (folder / "deploys.json").write_bytes(text[: text.rindex(b'"before"')])
    (folder / "deploys.copy.json").unlink()
    invoke("deploy", site, "s", model(tmp_path, 4))
    assert Journal.load(folder).changes[0] == first and models < set(folder.glob("models/*"))


def test_a_failed_read_of_the_journal_stops_the_deploy(tmp_path, device, monkeypatch):
    site, earlier = deployed_twice(tmp_path, device)
    read_bytes = Path.read_bytes

    def failing(path):
        if path.name == "deploys.json":
            raise OSError(errno.EIO, "Input/output error")
        return read_bytes(path)

    monkeypatch.setattr(Path, "read_bytes", failing)
    assert "deploys.json: cannot be read" in invoke("deploy", site, "s", model(tmp_path, 4), status=2)
    assert (tmp_path / "s.onnx").read_bytes() == earlier[-1]


@pytest.mark.parametrize(("name", "allowed"), [("s.onnx", 0), ("deploys.json", 0), ("deploys.json", 1)])
def test_a_deploy_that_meets_an_open_file_changes_nothing(tmp_path, device, monkeypatch, name, allowed):
    site, earlier = deployed_twice(tmp_path, device)
    replace, tries = Path.replace, count()

    def as_on_windows(draft, path):
        if path.name == name and next(tries) >= allowed:
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(draft, path)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", as_on_windows)
        patch.setattr(files, "SHARING_WAIT_S", 0.01)
        assert f"{name}: cannot be replaced" in invoke("deploy", site, "s", model(tmp_path, 4), status=2)
    assert (tmp_path / "s.onnx").read_bytes() == earlier[-1]
    invoke("rollback", site)
    assert (tmp_path / "s.onnx").read_bytes() == earlier[-2]


def test_the_archive_keeps_the_models_of_the_last_changes(tmp_path, device, monkeypatch):
    monkeypatch.setattr("fluesense.commissioning.deploy.KEPT_CHANGES", 1)
    _, earlier = deployed_twice(tmp_path, device)
    assert {path.read_bytes() for path in tmp_path.glob("site.toml.data/models/*")} == set(earlier[1:])
