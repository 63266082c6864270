from pathlib import Path

import click


@click.command()
@click.argument("table", type=Path)
@click.argument("duty", metavar="[NAME=VALUE]...", nargs=-1)
def catalyst(table: Path, duty: tuple[str, ...]) -> None:
    """Estimate the catalyst volume for a new duty from a table of past designs."""
    from fluesense_trainer.catalyst import answer

    click.echo(answer(table, duty))
