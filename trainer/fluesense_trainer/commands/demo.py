"""`fluesense demo`: a simulated plant, training, the gateway and live values in one go."""

import logging
import signal
import tempfile
from contextlib import ExitStack
from pathlib import Path

import click

from fluesense.console import echo
from fluesense.errors import InputError
from fluesense.messages import _

MAX_SECONDS = 3600


@click.command()
@click.option(
    "--seconds",
    type=float,
    default=60.0,
    show_default=True,
    help="How long to run live, before an analyser fails.",
)
@click.option(
    "--picture",
    type=click.Path(dir_okay=False, path_type=Path),
    default="fluesense-demo.svg",
    show_default=True,
    help="Where to draw the outlet under either control.",
)
@click.option(
    "--keep",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep history, recipes, models and reports in this new folder.",
)
@click.option("--unit", is_flag=True, help="Show a whole unit: two SCR sides and their stack.")
@click.option("--absorber", is_flag=True, help="Show an FGD absorber: which pumps to run, at which pH.")
def demo(seconds: float, picture: Path, keep: Path | None, unit: bool, absorber: bool) -> None:
    """Train on a simulated plant, and watch the gateway run against it."""
    if not 0 <= seconds <= MAX_SECONDS:
        raise InputError(
            _("--seconds {seconds:g}: choose 0 to {max_seconds}", seconds=seconds, max_seconds=MAX_SECONDS)
        )
    if picture.suffix.lower() != ".svg" or not picture.parent.is_dir():
        raise InputError(_("--picture {picture}: name an .svg file in a folder that exists", picture=picture))
    if unit and absorber:
        raise InputError(_("--unit and --absorber are two plants; choose one"))
    if keep and keep.exists() and any(keep.iterdir()):
        raise InputError(_("--keep {keep}: this folder is not empty; name a new one", keep=keep))
    from fluesense_trainer.commands.progress import show_progress
    from fluesense_trainer.demo.absorber import show_absorber
    from fluesense_trainer.demo.run import run_live, train_models
    from fluesense_trainer.demo.scenes import REACTOR, UNIT

    echo(_("Fluesense demo. The plant is simulated, and so is every figure below."))
    show_progress()
    with ExitStack() as stack:
        stack.callback(
            signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler)
        )
        # The demo's own lines say enough.
        for name, level in (("fluesense_trainer", logging.WARNING), ("fluesense_trainer.demo", logging.INFO)):
            logging.getLogger(name).setLevel(level)
        if keep:
            keep.mkdir(parents=True, exist_ok=True)
        folder = keep or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fluesense-demo-")))
        if absorber:
            show_absorber(folder, seconds, picture)
        else:
            scene = UNIT if unit else REACTOR
            train_models(scene, folder)
            run_live(scene, folder, seconds, picture)
    if keep:
        echo(_("History, recipes, models, reports and the site file: {keep}", keep=keep.resolve()))
