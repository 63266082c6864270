from pathlib import Path

import click

from fluesense.commands.deploy import refusing_a_worse_model, shared_option
from fluesense.console import echo
from fluesense.errors import EXIT_NOT_ACCEPTED
from fluesense.messages import _


@click.command()
@click.argument("site_file", metavar="SITE", type=click.Path(path_type=Path))
@click.argument("sensor", required=False)
@click.option(
    "--since", help='A time such as "2027-03-01 08:00", or a span before the latest scan.  [default: 30d]'
)
@click.option("--deploy", is_flag=True, help="Put it in place if it is better.")
@click.option("--out", type=Path, help="Also write it, as M.onnx with M.json and M.html.")
@shared_option
def retrain(
    site_file: Path, sensor: str | None, since: str | None, deploy: bool, out: Path | None, shared: bool
) -> None:
    """Train a challenger on the gateway's history. Exits with 0 if it is better, and 3 if not."""
    from fluesense.commissioning import deploy as deploying
    from fluesense.commissioning.compare import describe
    from fluesense.site.schema import load_site
    from fluesense_trainer.commands.progress import show_progress
    from fluesense_trainer.job import check_destination, write_files
    from fluesense_trainer.tools.retrain import challenge, challenger_path

    show_progress()
    site = load_site(site_file)
    name = site.sensor_named(sensor)
    if deploy:
        deploying.sensors_sharing(site, name, shared)
    if out:
        site.refuse_own_file(out)
        check_destination(out, [site_file])
    summary, files, comparison, objections, formula = challenge(site, name, since)
    if out:
        write_files(out, files, summary.accepted)
    if objections:
        echo(describe(comparison), _("{name}: the model in place stays.", name=name), *objections)
        raise SystemExit(EXIT_NOT_ACCEPTED)
    if not deploy:
        echo(
            describe(comparison), _("{name}: the challenger is better; --deploy puts it in place", name=name)
        )
        return
    (path := challenger_path(site, name)).parent.mkdir(exist_ok=True)
    write_files(path, files, summary.accepted)
    with refusing_a_worse_model():
        echo(deploying.deploy(site, name, path, shared, reason="retrain found it better", formula=formula))
