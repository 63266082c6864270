"""What the report costs, beside the usual way to make it."""

import argparse
from collections.abc import Iterator

from benchmarks.harness import Comparison, best_seconds, options, show
from fluesense_trainer.pipeline.summary import summarise
from fluesense_trainer.pipeline.train import Trained, train
from fluesense_trainer.recipe import Recipe
from fluesense_trainer.report.page import render_report
from fluesense_trainer.simulator import Plant

RECIPE = {
    "target": "nox_in",
    "inputs": ["load", "o2", "sofa", "top_mill"],
    "time": "time",
    "period": "10s",
    "horizon": "70s",
    "feedback": True,
    "method": "linear",
    "tags": {"nox_in": {"hold_when": "purge_in", "recovery": "60s"}},
}


def plain_report(trained: Trained) -> str:
    """Only the chart over time, of every unseen row, by plotly's graph objects."""
    import plotly.graph_objects as go

    trial = trained.trial
    lines = [trial.results.lower, trial.results.upper, trial.results.value, trial.truth]
    return go.Figure([go.Scatter(x=trial.table.time, y=line) for line in lines]).to_html()


def report_rows(days: float) -> Iterator[Comparison]:
    trained = train(Recipe.model_validate(RECIPE), Plant(parts=["scr"]).history(days))
    summary, against = summarise(trained), "its first chart alone by plotly's objects"
    ours, plain = render_report(trained, summary), plain_report(trained)
    seconds = (
        best_seconds(lambda: render_report(trained, summary)),
        best_seconds(lambda: plain_report(trained)),
    )
    yield Comparison(f"The whole report, {days:g} days", *seconds, against)
    yield Comparison(
        "Its size", len(ours) / 1e6, len(plain) / 1e6, against, unit="MB", note="4.7 MB is plotly.js"
    )


def comparisons(options: argparse.Namespace) -> Iterator[Comparison]:
    for days in (1,) if options.quick else (7, 365):
        yield from report_rows(days)


if __name__ == "__main__":
    show(comparisons(options(__doc__).parse_args()))
