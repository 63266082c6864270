from pathlib import Path

import click

from fluesense.errors import EXIT_NOT_ACCEPTED


@click.command()
@click.argument("recipe", type=Path)
@click.option("--data", type=Path, multiple=True, required=True, help="A historian export; repeat for more.")
@click.option(
    "--out", type=Path, required=True, help="The model file, M.onnx; M.json and M.html go beside it."
)
def train(recipe: Path, data: tuple[Path, ...], out: Path) -> None:
    """Fit a model to a historian export."""
    from fluesense_trainer.commands.progress import show_progress
    from fluesense_trainer.pipeline.job import check_destination, make_files, write_files
    from fluesense_trainer.recipe import load_recipe

    show_progress()
    check_destination(out, [recipe, *data])
    summary, files = make_files(load_recipe(recipe), data)
    write_files(out, files, summary["accepted"])
    scores = summary["scores"]
    click.echo(f"{out}: {'accepted' if summary['accepted'] else 'NOT accepted'}; {summary['family']}")
    if scores["rows"]:
        click.echo(
            f"RMSE {scores['rmse']:.4g} on {scores['rows']:,} unseen rows, "
            f"against {scores['baseline_rmse']:.4g} for {scores['baseline']}"
        )
    for objection in summary["objections"]:
        click.echo(objection)
    if not summary["accepted"]:
        raise SystemExit(EXIT_NOT_ACCEPTED)
