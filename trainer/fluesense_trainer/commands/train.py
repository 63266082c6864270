import gc
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fluesense.console import echo
from fluesense.errors import EXIT_BAD_INPUT, EXIT_NOT_ACCEPTED
from fluesense.messages import Template, _

if TYPE_CHECKING:
    from fluesense_trainer.pipeline.summary import Summary

ACCEPTED = Template("{out}: accepted; {family}")
NOT_ACCEPTED = Template("{out}: NOT accepted; {family}")


@click.command()
@click.argument("recipes", metavar="RECIPE...", type=Path, nargs=-1, required=True)
@click.option(
    "--data",
    type=Path,
    multiple=True,
    required=True,
    help="An export; repeat for more. {recipe} and {folder} stand for each recipe's name and folder.",
)
@click.option(
    "--out",
    type=Path,
    required=True,
    help="The model file, M.onnx; M.json and M.html go beside it. For several recipes, a folder.",
)
@click.option("--jobs", type=click.IntRange(min=1), help="Recipes to train at once.  [default: one a core]")
@click.option("--cluster", metavar="ADDRESS", help="Train on the workers of this Dask scheduler.")
def train(
    recipes: tuple[Path, ...],
    data: tuple[Path, ...],
    out: Path,
    jobs: int | None,
    cluster: str | None,
) -> None:
    """Fit a model to a historian export, for one recipe or a fleet of them."""
    gc.set_threshold(100_000)  # the libraries are many objects, and training makes few cycles
    from fluesense_trainer.commands.progress import show_progress
    from fluesense_trainer.job import check_destination, make_files, write_files
    from fluesense_trainer.recipe import load_recipe
    from fluesense_trainer.tools.fleet import plan_jobs, run_jobs

    show_progress()
    planned = plan_jobs(recipes, data, out)
    accepted, failed = 0, 0
    if len(planned) == 1 and not cluster:
        (job,) = planned
        check_destination(job.out, [job.recipe, *job.data])
        summary, files = make_files(load_recipe(job.recipe), job.data)
        write_files(job.out, files, summary.accepted)
        _show(job.out, summary)
        accepted += summary.accepted
    else:
        for outcome in run_jobs(planned, jobs, cluster):
            if not outcome.summary:
                cause = outcome.failure
                if not cause.startswith((f"{outcome.job.recipe}:", f"{outcome.job.recipe},")):
                    cause = _("{place}: {fault}", place=outcome.job.recipe, fault=cause)
                echo(_("Error: {cause}", cause=cause), err=True)
                failed += 1
            else:
                _show(outcome.job.out, outcome.summary)
                accepted += outcome.summary.accepted
        tally = _(
            "{accepted} accepted, {refused} not accepted, {failed} failed",
            accepted=accepted,
            refused=len(planned) - accepted - failed,
            failed=failed,
        )
        echo(tally)
    if accepted < len(planned):
        raise SystemExit(EXIT_BAD_INPUT if failed else EXIT_NOT_ACCEPTED)


def _show(out: Path, summary: "Summary") -> None:
    verdict = (ACCEPTED if summary.accepted else NOT_ACCEPTED)(out=out, family=summary.family)
    scores = (
        [
            _(
                "RMSE {rmse:.4g} on {rows:,} unseen rows, against {baseline_rmse:.4g} for {baseline}",
                **summary.scores,
            )
        ]
        if summary.scores["rows"]
        else []
    )
    dosing = summary.dosing
    advice = filter(None, (dosing.text, dosing.step_test, *dosing.slip)) if dosing else ()
    echo(verdict, *scores, *summary.objections, *summary.compression.cautions, *advice)
    if absorber := summary.absorber:
        echo(*(summary.effects[name].text for name in absorber.pumps), absorber.text, *absorber.remarks)
