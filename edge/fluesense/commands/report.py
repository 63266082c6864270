from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fluesense.console import echo
from fluesense.errors import InputError
from fluesense.messages import _, joined

if TYPE_CHECKING:
    from fluesense.performance.facts import Report


@click.command()
@click.argument("site_file", metavar="SITE", type=click.Path(path_type=Path))
@click.option(
    "--since", help='A time such as "2027-03-01 08:00", or a span before the latest scan such as 30d.'
)
@click.option("--until", help="Likewise.")
@click.option("--out", type=click.Path(path_type=Path), help="The printable page to write, R.html.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@click.option("--sensor", "sensors", multiple=True, metavar="NAME", help="Only this one; repeat for more.")
@click.option("--limit", type=float, help="The limit on an hour's mean.  [default: the recipe's]")
@click.option("--inlet", metavar="TAG", help="The inlet's analyser.  [default: the recipe's]")
@click.option("--load", metavar="TAG", help="The gas flow or load.  [default: the recipe's]")
def report(
    site_file: Path, since: str | None, until: str | None, out: Path | None, as_json: bool, **asked: Any
) -> None:
    """How the site did: whether the limit was kept, what was saved, and what needs doing."""
    from pydantic_core import to_json

    from fluesense.files import replacing
    from fluesense.performance.facts import report_of
    from fluesense.performance.page import render
    from fluesense.performance.roles import Asked
    from fluesense.performance.summary import summary_of
    from fluesense.site.schema import load_site

    if not isfinite(asked["limit"] or 0):
        raise InputError(_("{option}: write a number", option="--limit"))
    site = load_site(site_file)
    if out:
        site.refuse_own_file(out)
        if out.suffix.lower() not in ("", ".html", ".htm"):
            raise InputError(
                _(
                    "--out {out}: the report is a web page, so write {page}. For a PDF, open that in a "
                    "browser and print it; for the figures, use --json",
                    out=out,
                    page=out.with_suffix(".html"),
                )
            )
    found = report_of(site, since, until, Asked(**asked))
    if out:
        with replacing(out) as stream:
            stream.write(render(found, click.get_current_context().meta.get("language")).encode())
        echo(_("wrote {out}", out=out), err=True)
    if as_json:
        figures = found.as_json() | {"summary": summary_of(found)._asdict()}
        click.echo(to_json(figures, indent=2, inf_nan_mode="null"))
    elif not out:
        _show(found)


def _show(found: "Report") -> None:
    from fluesense.console import as_table
    from fluesense.figures.numbers import length, moment, share
    from fluesense.performance.summary import summary_of

    rows: list[list[str]] = [[_("sensor"), _("time good"), _("service factor"), _("greatest loss")]]
    for name, facts in found.sensors.items():
        loss = joined(
            _("{what}: {cause}", what=length(each.seconds), cause=facts.cause(each))
            for each in facts.losses[:1]
        )
        rows.append([name, share(facts.good_share), share(facts.service_factor), loss])
    echo(
        _("{first} to {last}", first=moment(found.period.since_s), last=moment(found.period.until_s)),
        *found.period.notes,
        "",
        *(sentence for part in summary_of(found) for sentence in part),
        "",
        as_table(rows),
        "",
        _("--out R.html writes the whole report"),
    )
