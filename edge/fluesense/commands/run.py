import gc
import math
from pathlib import Path

import click

from fluesense.errors import InputError
from fluesense.messages import _


@click.command()
@click.argument("site_file", metavar="SITE", type=click.Path(path_type=Path))
@click.option(
    "--speed",
    type=click.FloatRange(0.001, 1e9),
    default=1.0,
    help="Run the schedule this many times faster, against a simulated plant on this machine.",
)
@click.option("--seconds", type=click.FloatRange(0), default=math.inf, help="Stop cleanly after this long.")
def run(site_file: Path, speed: float, seconds: float) -> None:
    """Run the gateway until it is stopped."""
    from time import monotonic

    from fluesense.gateway.service import Gateway
    from fluesense.gateway.supervisor import logging_to_stderr, stop_signals, supervise
    from fluesense.gateway.windows import awake_until_closed
    from fluesense.site.schema import load_site

    if math.isnan(speed):
        raise InputError(_("{option}: write a number", option="--speed"))
    with (
        logging_to_stderr(),
        stop_signals() as caught,
        awake_until_closed(caught.append),
        Gateway(load_site(site_file), speed) as gateway,
    ):
        gc.freeze()  # or each full collection would hold up the scans while it walks through every model
        end = monotonic() + seconds
        stopped = supervise(gateway.fault, lambda: bool(caught) or monotonic() > end)
    if not stopped:
        raise SystemExit(1)
