"""`fluesense simulate`: plant history, or the plant as a PLC, on Modbus or OPC UA."""

import math
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fluesense.console import echo
from fluesense.durations import parse_duration
from fluesense.errors import InputError
from fluesense.messages import _

if TYPE_CHECKING:
    from fluesense_trainer.simulator.plant import Plant
    from fluesense_trainer.simulator.pumped import AbsorberPlant

MAX_DAYS = 1100
MAX_ROWS = 20_000_000
PERIODS_S = (0.1, 3600.0)
LEAST_WALL_PERIOD_S = 0.001
WHOLE = click.IntRange(0)


@click.command()
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), help="Write history to this CSV file."
)
@click.option("--days", type=click.FloatRange(0, MAX_DAYS, min_open=True), default=7.0, show_default=True)
@click.option("--start", type=click.DateTime(["%Y-%m-%d"]), help="The first day.  [default: 2026-01-01]")
@click.option("--truth", is_flag=True, help="Add the columns that no real plant could record.")
@click.option("--catalysts", type=click.IntRange(1, 10**6), metavar="ROWS", help="Write catalyst designs.")
@click.option("--serve", type=click.IntRange(0, 65535), metavar="PORT", help="Be a PLC; 0 takes a free port.")
@click.option("--opcua", is_flag=True, help="Serve OPC UA in place of Modbus.")
@click.option("--speed", type=click.FloatRange(0.001), default=1.0, help="Serve this many times faster.")
@click.option("--seconds", type=click.FloatRange(0), default=math.inf, help="Stop serving after this long.")
@click.option("--period", type=parse_duration, default="10s", show_default=True, metavar="DURATION")
@click.option("--plant", "number", type=WHOLE, default=0, help="Another number, other delays and gains.")
@click.option("--draw", is_flag=True, help="Draw the plant's structure too, and compress its history.")
@click.option("--seed", type=WHOLE, default=0, help="Another seed, other loads, coal and noise.")
@click.option(
    "--part",
    "parts",
    type=click.Choice(["scr", "unit", "ozone", "fgd", "absorber"]),
    multiple=True,
    help="A unit is an SCR with two sides and a stack; an absorber has pumps.  [default: scr, ozone, fgd]",
)
@click.option("--step-tests/--no-step-tests", default=True, help="Step the reagents every four hours.")
@click.option("--ageing", is_flag=True, help="Age the catalyst, and change the coal now and then.")
@click.option(
    "--fault",
    "faults",
    multiple=True,
    metavar="KIND[:TAG][,at=2h][,for=3h][,every=1d][,over=1h][,size=N]",
    help="Such as stuck:nox_out or mill-trip; may be repeated. `--fault list` shows the kinds.",
)
@click.option("--dirty", is_flag=True, help="Add the faults and nuisances of an SCR's ordinary bad week.")
def simulate(
    out: Path | None,
    days: float,
    start: datetime | None,
    truth: bool,
    catalysts: int | None,
    serve: int | None,
    opcua: bool,
    speed: float,
    seconds: float,
    period: float,
    number: int,
    draw: bool,
    seed: int,
    parts: tuple[str, ...],
    step_tests: bool,
    ageing: bool,
    faults: tuple[str, ...],
    dirty: bool,
) -> None:
    """Write a simulated plant's history, or serve the plant as a PLC, on Modbus or OPC UA."""
    from fluesense_trainer.simulator import drawn, export
    from fluesense_trainer.simulator.catalysts import catalyst_designs
    from fluesense_trainer.simulator.historian import compressed
    from fluesense_trainer.simulator.plant import PARTS, Plant
    from fluesense_trainer.simulator.pumped import AbsorberPlant
    from fluesense_trainer.simulator.signals import DAY_S
    from fluesense_trainer.simulator.upsets import KINDS, dirt

    if "list" in faults:
        echo(_("Unless shown, a fault has at=2h,for=3h,size=1 and comes once."))
        for name, kind in KINDS.items():
            echo(f"{name + ':TAG' * (kind.place == 'instrument'):24} {kind.place:11} {kind.usual}".rstrip())
        return
    if not out and (serve is None or catalysts):
        raise InputError(_("give --out FILE.csv to write history, or --serve PORT to be a Modbus PLC"))
    if out and out.suffix.lower() != ".csv":
        raise InputError(
            _("--out {out}: history is written as CSV; name it {stem}.csv", out=out, stem=out.stem)
        )
    if not PERIODS_S[0] <= period <= PERIODS_S[1]:
        raise InputError(_("--period {period:g}s: choose one from 100ms to 1h", period=period))
    if out and not 1 <= days * DAY_S / period <= MAX_ROWS:
        raise InputError(
            _(
                "--days {days:g} at --period {period:g}s: choose 1 to {max_rows:,} rows",
                days=days,
                period=period,
                max_rows=MAX_ROWS,
            )
        )
    if not speed <= period / LEAST_WALL_PERIOD_S:
        raise InputError(
            _(
                "--speed {speed:g}: use at most {most:g} at this period",
                speed=speed,
                most=period / LEAST_WALL_PERIOD_S,
            )
        )
    if "absorber" in parts and len(set(parts)) > 1:
        raise InputError(_("--part absorber stands alone"))
    if draw and parts:
        raise InputError(_("--draw chooses the part; leave out --part, and try another --plant"))
    chosen = drawn.draw(number) if draw else None
    if chosen:
        parts = (chosen.part,)
        echo(_("plant {number}: {structure}", number=number, structure=chosen.structure), err=True)
    if dirty and parts and not {"scr", "unit", "fgd"} & set(parts):
        raise InputError(_("--dirty is for the parts scr and unit; give this plant's faults with --fault"))
    faults += tuple(dirt("unit" in parts) if dirty else ())
    design, parts = chosen.design if chosen else number, parts or PARTS
    plant = (
        AbsorberPlant(number, seed, period, faults=faults)
        if "absorber" in parts
        else Plant(design, seed, period, parts=parts, step_tests=step_tests, ageing=ageing, faults=faults)
    )
    if out:
        history = (
            compressed(each, chosen.compression) if chosen else each for each in export.in_pieces(plant, days)
        )
        tables = (
            [catalyst_designs(catalysts, seed)]
            if catalysts
            else (export.dated(each, start) for each in history)
        )
        echo(
            _("{out}: {rows:,} simulated rows", out=out, rows=export.write_csv(out, tables, truth)),
            err=True,
        )
    if serve is not None:
        _serve(plant, serve, opcua, speed, seconds)


def _serve(plant: "Plant | AbsorberPlant", port: int, opcua: bool, speed: float, seconds: float) -> None:
    from fluesense.drivers.opcua.driver import needing_asyncua
    from fluesense.gateway.supervisor import stop_signals
    from fluesense_trainer.simulator.plc import Plc

    server: type[Plc] = Plc
    if opcua:
        with needing_asyncua():
            from fluesense_trainer.simulator.dcs import Dcs
        server = Dcs

    try:
        plc = server(plant, port)
    except OSError as error:
        raise InputError(
            _("--serve {port}: this port is taken or not allowed; use 0 for a free one", port=port)
        ) from error
    with plc, stop_signals() as caught:
        echo(plc.site_sections())
        echo(_("a simulated PLC is on 127.0.0.1:{port}; Ctrl-C stops it", port=plc.server.port), err=True)
        for __ in plc.ticks(speed, lambda elapsed_s: bool(caught) or elapsed_s >= seconds):
            plc.scan()
