"""`fluesense simulate`: plant history, or the plant as a Modbus PLC."""

from pathlib import Path

import click

from fluesense.durations import parse_duration
from fluesense.errors import InputError

MAX_DAYS = 1100
PERIODS_S = (0.1, 3600.0)


@click.command()
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="The CSV file to write.")
@click.option("--days", type=click.FloatRange(0, MAX_DAYS, min_open=True), default=7.0, show_default=True)
@click.option("--period", type=parse_duration, default="10s", show_default=True, metavar="DURATION")
@click.option(
    "--plant", "number", type=click.IntRange(0), default=0, help="Other numbers, other delays and gains."
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Other seeds, other loads, coal and noise.")
@click.option(
    "--part", "parts", type=click.Choice(["scr", "ozone", "fgd"]), multiple=True, help="[default: all]"
)
@click.option("--step-tests/--no-step-tests", default=True, help="Step the reagent flow every four hours.")
@click.option("--ageing", is_flag=True, help="Age the catalyst, and change the coal now and then.")
@click.option("--truth", is_flag=True, help="Add the columns that no real plant could record.")
@click.option(
    "--catalysts", type=click.IntRange(1, 10**6), metavar="ROWS", help="Write catalyst designs instead."
)
def simulate(
    out: Path | None,
    days: float,
    period: float,
    number: int,
    seed: int,
    parts: tuple[str, ...],
    step_tests: bool,
    ageing: bool,
    truth: bool,
    catalysts: int | None,
) -> None:
    """Write a simulated plant's history, or serve the plant as a Modbus PLC."""
    from fluesense_trainer.plant import export
    from fluesense_trainer.plant.catalysts import catalyst_designs
    from fluesense_trainer.plant.plant import PARTS, Plant

    if not PERIODS_S[0] <= period <= PERIODS_S[1]:
        raise InputError(f"--period {period:g}s: choose one from 100ms to 1h")
    if not out:
        raise InputError("give --out FILE.csv to write history")
    plant = Plant(number, seed, period, parts=parts or PARTS, step_tests=step_tests, ageing=ageing)
    tables = [catalyst_designs(catalysts, seed)] if catalysts else export.in_pieces(plant, days)
    click.echo(f"{out}: {export.write_csv(out, tables, truth):,} simulated rows", err=True)
