from pathlib import Path

import click

from fluesense.console import echo, language
from fluesense.errors import InputError
from fluesense.messages import _
from fluesense_trainer.commands.options import good_flags_option


@click.command()
@click.argument("files", type=Path, nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print the profile and the recipe as JSON.")
@click.option("--out", type=Path, help="Write the drafted recipe to this new file.")
@click.option("--target", help="The tag to estimate, for the drafted recipe.")
@click.option("--time", help="The time column, if it is not found.")
@click.option("--period", help="Such as 10s.  [default: the usual step of the rows]")
@click.option(
    "--date-order",
    "--date_order",
    metavar="day_first|month_first|year_first",
    callback=lambda _context, _option, order: order and order.replace("-", "_"),
    help="For dates such as 01/02/2026.",
)
@click.option("--time-zone", help="Such as Europe/Berlin, where the clocks change.")
@click.option("--encoding", help="Such as big5, if names come out garbled.")
@click.option("--decimal", metavar=".|,", help="The decimal mark, if the numbers do not show it.")
@click.option("--sheet", help="The one sheet of a workbook to read.")
@good_flags_option
@click.option("--max-age", help="How long a tag's last value stands, such as 8h.")
@click.option(
    "--exclude",
    nargs=2,
    multiple=True,
    metavar="FROM TO",
    help="A period to leave out, year first. It may be repeated.",
)
def inspect(
    files: tuple[Path, ...],
    as_json: bool,
    out: Path | None,
    target: str | None,
    exclude: tuple[tuple[str, str], ...],
    **keys: str | None,
) -> None:
    """Profile a historian export and draft a recipe for it."""
    import json
    from dataclasses import asdict

    from pydantic import ValidationError

    from fluesense.config import describe
    from fluesense.files import replacing
    from fluesense_trainer.data.reading import Reading
    from fluesense_trainer.drafting import show
    from fluesense_trainer.drafting.draft import draft_of
    from fluesense_trainer.drafting.profile import profile_of
    from fluesense_trainer.drafting.survey import survey
    from fluesense_trainer.drafting.text import recipe_text
    from fluesense_trainer.recipe import Exclusions

    if out and out.exists():
        raise InputError(
            _("--out {out}: exists, and may hold your own changes; remove it or choose another name", out=out)
        )
    try:
        stated = Reading.model_validate({key: value for key, value in keys.items() if value})
        struck_out = Exclusions.model_validate({"exclude": exclude}).exclude
    except ValidationError as error:
        raise InputError(describe(error)) from error
    export = survey(files, stated)
    if struck_out and export.table.time is None:
        raise InputError(_("--exclude: the export has no times; remove those rows from it"))
    target = export.find(target) if target else None
    profile = profile_of(export, target, struck_out)
    draft = draft_of(export, profile, target)
    recipe = recipe_text(export, profile, draft, language())
    if out:
        with replacing(out) as stream:
            stream.write(recipe.encode())
    if as_json:
        english = recipe_text(export, profile, draft, "en")
        click.echo(json.dumps(asdict(profile) | {"draft": asdict(draft), "recipe": english}, indent=2))
    elif out:
        echo(*show.describe(profile, language()), "", _("Drafted {out}", out=out))
    else:
        # As comments, so that all that is printed can be saved as the recipe.
        facts = (f"# {line}".rstrip() for line in show.describe(profile, language()))
        click.echo("\n".join([*facts, "", recipe]), nl=False)
