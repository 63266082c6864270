"""Simulates history, trains on it, and runs the gateway against the simulated PLC."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from importlib.resources import files
from itertools import islice
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.live import Live

from fluesense._scan import BLOCK_REGISTERS, Block
from fluesense.console import echo
from fluesense.errors import InputError
from fluesense.files import replacing
from fluesense.gateway.service import Gateway
from fluesense.messages import _, joined
from fluesense.model.sensor import Sensor
from fluesense.site.schema import load_site
from fluesense_trainer.demo import screen, wording
from fluesense_trainer.demo.failure import AnalyserFailure
from fluesense_trainer.demo.picture import picture
from fluesense_trainer.demo.scenes import Scene, Shown
from fluesense_trainer.demo.scores import OutletLog, Track
from fluesense_trainer.job import make_files, write_files
from fluesense_trainer.pipeline.summary import Summary
from fluesense_trainer.recipe import load_recipe
from fluesense_trainer.simulator.export import write_csv
from fluesense_trainer.simulator.plant import Plant
from fluesense_trainer.simulator.plc import Plc

HISTORY_DAYS = 3
SPEED = 200
LIVE_SEED = 1  # not the seed of the history
REFRESH_S, LOG_EVERY_S = 0.5, 2.0
LONGEST_WARM_UP_S = 30.0
FAILURE_SHARE = 0.4  # of the live run, added to it

log = logging.getLogger(__name__)


def train_models(scene: Scene, folder: Path) -> None:
    log.info(_("simulating {history_days} days of {plant}", history_days=HISTORY_DAYS, plant=scene.plant))
    history = folder / "history.csv"
    write_csv(history, [Plant(scene.design, parts=scene.parts).history(HISTORY_DAYS)])
    for name, shown in scene.sensors.items():
        log.info(_("training: {title}", title=shown.title))
        train_model(name, folder, history)


def train_model(name: str, folder: Path, history: Path) -> Summary:
    recipe = folder / f"{name}.toml"
    recipe.write_bytes(files(__package__).joinpath(recipe.name).read_bytes())
    summary, outputs = make_files(load_recipe(recipe), [history])
    write_files(recipe.with_suffix(".onnx"), outputs, summary.accepted)
    if not summary.accepted:
        raise InputError(
            _(
                "the demo's {name} model was not accepted: {objections}",
                name=name,
                objections=joined(summary.objections, " "),
            )
        )
    log.info(
        _("  RMSE {rmse:.3g} on unseen rows, against {baseline_rmse:.3g} for {baseline}", **summary.scores)
    )
    return summary


def run_live(scene: Scene, folder: Path, seconds: float, picture_path: Path) -> None:
    """The PLC's plant follows the advice; its twin meets the same loads and coal under its own control."""
    console = Console(highlight=False, markup=False)
    plant, twin = (Plant(scene.design, LIVE_SEED, parts=scene.parts, step_tests=False) for __ in range(2))
    tracks = [_track(folder / f"{name}.onnx", shown) for name, shown in scene.sensors.items()]
    tracks += [
        Track(shown.title, "ppm", shown.address, 0, analyser, None, shown.truth)
        for analyser, shown in scene.slips.items()
    ]
    slips = tuple(shown.truth for shown in scene.slips.values())
    setpoint = plant.design.scr.setpoint
    outlets = [
        OutletLog(title, setpoint, scene.outlet, scene.sides, slips)
        for title in (_("own control"), _("under advice"))
    ]
    hours, shown_at = 0.0, 0.0
    addresses = {name: shown.address for name, shown in scene.sensors.items()}
    with (
        Plc(plant) as plc,
        Gateway(load_site(site_file(addresses, folder, plc, bool(slips))), SPEED) as gateway,
    ):
        echo(
            _(
                "Simulated PLC: 127.0.0.1:{port}, at {speed} times real time",
                port=plc.server.port,
                speed=SPEED,
            )
        )
        echo(_("Gateway: Modbus on 127.0.0.1:{port}", port=gateway.port))
        echo(_("Status page: {status_url}", status_url=gateway.status_url))
        ticks = plc.ticks(SPEED, lambda elapsed_s: False)
        with suppress(KeyboardInterrupt):
            with Live(console=console, auto_refresh=False, transient=True) as live:
                for elapsed_s in _scans(plc, ticks, twin, tracks, outlets, seconds):
                    hours = len(outlets[0].nox) * plant.period_s / 3600
                    if console.is_terminal and elapsed_s >= shown_at + REFRESH_S:
                        live.update(screen.tables(tracks, outlets, hours, console.encoding), refresh=True)
                        shown_at = elapsed_s
                    elif elapsed_s >= shown_at + LOG_EVERY_S:
                        console.print(screen.line(tracks, outlets, hours), soft_wrap=True)
                        shown_at = elapsed_s
            block = gateway.engine.publishers[scene.doser].block
            for line in _failure(scene, plc, ticks, twin, block, FAILURE_SHARE * seconds):
                echo(line)
    if hours:
        _conclude(console, scene, tracks, outlets, hours, picture_path)


def _failure(
    scene: Scene, plc: Plc, ticks: Iterator[float], twin: Plant, block: Block, seconds: float
) -> Iterator[str]:
    """The analyser is faulty for the first half of the time."""
    failure = AnalyserFailure(scene.failing, plc.plant.time_s, seconds * SPEED / 2)
    for plant in (plc.plant, twin):
        plant.instruments.add(failure.upset)
    outlets: list[tuple[float, float]] = []
    for __ in islice(ticks, round(seconds * SPEED / twin.period_s)):
        if not outlets:
            yield from ("", failure.opening())
        yield from failure.news(plc.plant.time_s, block.output)
        outlets.append((twin.step()[scene.outlet], plc.scan()[scene.outlet]))
    if outlets:
        own, advised = np.max(outlets, axis=0)
        yield _(
            "The true outlet reached {own:.0f} under own control, and {advised:.0f} with Fluesense.",
            own=own,
            advised=advised,
        )


def _scans(
    plc: Plc,
    ticks: Iterator[float],
    twin: Plant,
    tracks: list[Track],
    outlets: list[OutletLog],
    seconds: float,
) -> Iterator[float]:
    """Runs both plants, and gives the seconds since the sensors had warmed up."""
    warm_at = None
    twin.step()  # as the PLC did when it started
    for elapsed_s in ticks:
        if elapsed_s > (warm_at or LONGEST_WARM_UP_S) + seconds:
            break
        for track in tracks:
            track.note(plc.row, plc.block(track.address))
        row, own = plc.scan(), twin.step()
        if warm_at is None and all(track.quality == "good" for track in tracks):
            warm_at = elapsed_s
        if warm_at is not None:
            outlets[0].note(own)
            outlets[1].note(row)
            yield elapsed_s - warm_at
    if warm_at is None:
        raise InputError(
            _(
                "this machine is too busy to scan {speed} times faster than real time; close other programs",
                speed=SPEED,
            )
        )


def _track(model: Path, shown: Shown) -> Track:
    manifest = Sensor.load(model).manifest
    mean = None if manifest.feedback else manifest.provenance["target_mean"]
    return Track(
        shown.title, manifest.unit, shown.address, manifest.horizon_scans, manifest.target, mean, shown.truth
    )


def site_file(addresses: dict[str, int], folder: Path, plc: Plc, second_block: bool = False) -> Path:
    """`addresses` are those of each sensor's block in the PLC."""
    sensors = (
        f'[sensors.{name}]\nmodel = "{name}.onnx"\nserve = {place * BLOCK_REGISTERS}\n'
        f'write = {{ device = "plc", address = {address} }}\n' + "second_block = true\n" * second_block
        for place, (name, address) in enumerate(addresses.items())
    )
    path = folder / "simulated-plant.toml"
    sections = [plc.site_sections(), "[server]\nport = 0\n", "[status]\nport = 0\n", *sensors]
    path.write_text("\n".join(sections), "utf-8")
    return path


def _conclude(
    console: Console, scene: Scene, tracks: list[Track], outlets: list[OutletLog], hours: float, path: Path
) -> None:
    echo("", _("Summary, until the failure. Every figure is simulated."), "")
    console.print(screen.tables(tracks, outlets, hours, console.encoding))
    console.print(f"\n{wording.shown(scene.legend)}")
    with replacing(path) as stream:
        stream.write(picture(outlets, hours).encode())
    echo(_("Picture: {path}", path=path.resolve()))
