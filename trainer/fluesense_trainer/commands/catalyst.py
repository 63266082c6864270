from pathlib import Path

import click

from fluesense.console import echo


@click.command()
@click.argument("table", type=Path)
@click.argument("duty", metavar="[NAME=VALUE]...", nargs=-1)
@click.option("--volume", metavar="COLUMN", help="The catalyst volume's column, if it is not found.")
@click.option("--gas", metavar="COLUMN", help="The flue gas flow's column, if it is not found.")
@click.option("--efficiency", metavar="COLUMN", help="The design efficiency's column, if it is not found.")
@click.option("--sheet", help="The one sheet of a workbook to read.")
@click.option("--decimal", type=click.Choice([".", ","]), help="If the table's numbers do not show it.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def catalyst(
    table: Path,
    duty: tuple[str, ...],
    sheet: str | None,
    decimal: str | None,
    as_json: bool,
    **columns: str | None,
) -> None:
    """Estimate the catalyst volume for a new duty from a table of past designs.

    The duty is the gas flow, the efficiency and any other of the table's columns, in the table's units:

    \b
      fluesense catalyst designs.csv gas=1200000 efficiency=85 temp_c=370
    """
    from pydantic_core import to_json

    from fluesense_trainer.commands.progress import show_progress
    from fluesense_trainer.data.reading import Reading
    from fluesense_trainer.tools.catalyst.answer import answer, as_text
    from fluesense_trainer.tools.catalyst.designs import read_designs, read_duty

    show_progress()
    reading = Reading.model_validate({"sheet": sheet, "decimal": decimal})
    designs = read_designs(table, reading, {role: name for role, name in columns.items() if name})
    facts = answer(designs, read_duty(duty, designs) if duty else {})
    if as_json:
        click.echo(to_json(facts, indent=2))
    else:
        echo(*as_text(facts))
