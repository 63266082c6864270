"""`auto` on simulated plants with other delays and seeds: a healthy week, and three months of ageing."""

import numpy as np

from benchmarks.accuracy.tasks import TASKS
from benchmarks.harness import options
from fluesense._scan import Bit, Grade
from fluesense.model.sensor import Sensor
from fluesense_trainer.pipeline.summary import summarise
from fluesense_trainer.pipeline.train import Trained, train
from fluesense_trainer.pipeline.trial import Trial, run_trial
from fluesense_trainer.prepare.problem import shifted
from fluesense_trainer.recipe import Recipe
from fluesense_trainer.simulator import Plant

RECIPES = {"inlet NOx": TASKS["scr-inlet"].recipe, "outlet NOx": TASKS["scr-outlet"].recipe}
WEEK_ROWS = 60_480
WARM_UP_ROWS = 60


def tried(plant: Plant, recipe: Recipe, days: float) -> tuple[Trained, Trial, np.ndarray, float]:
    """Trains on a week and replays the days after it. Also gives the unpurged readings and the true gain."""
    history, later = plant.history(7), plant.history(days)
    trained = train(recipe, history)
    trial = run_trial(Sensor.from_bytes(trained.content), trained.fitted.assembly.problem.on(later))
    unpurged = shifted(later[f"{recipe.target}_unpurged"], -recipe.horizon_scans)
    return trained, trial.rows(slice(WARM_UP_ROWS, None)), unpurged[WARM_UP_ROWS:], plant.true_gain(history)


def healthy_week(number: int, name: str) -> list[str]:
    trained, trial, unpurged, true_gain = tried(Plant(number, number, parts=("scr",)), RECIPES[name], 7)
    clear, gain = trial.rows(~trial.held).scores(), summarise(trained).gains.get("nh3")
    ours, naive = (
        np.nanmean((each - unpurged)[trial.held] ** 2) ** 0.5
        for each in (trial.results.value, trial.baseline)
    )
    return [
        f"{clear['rmse']:.2f} ({clear['baseline_rmse']:.2f})",
        f"{ours:.2f} ({naive:.2f})",
        f"{trial.scores()['coverage']:.1%}",
        f"{np.mean(trial.results.grade == Grade.GOOD):.2%}",
        f"{gain:.2f} ({true_gain:.2f})" if gain else "",
    ]


def ageing(number: int, name: str) -> list[str]:
    _, trial, _, _ = tried(Plant(number, number, parts=("scr",), ageing=True), RECIPES[name], 91)
    weeks = [trial.rows(rows) for rows in (slice(WEEK_ROWS), slice(-WEEK_ROWS, None))]
    first, last = (week.rows(~week.held).scores()["rmse"] for week in weeks)
    due = np.flatnonzero(trial.results.bits & Bit.RETRAINING_DUE)
    return [f"{last / first:.2f}×", f"day {due[0] * 7 // WEEK_ROWS + 1}" if len(due) else "never"]


if __name__ == "__main__":
    quick = options(__doc__).parse_args().quick
    heads = ["Plant", "Target", "RMSE (last reading)", "In purges", "Coverage", "Good", "Ammonia gain (true)"]
    heads += ["Ageing: week 13 over week 1", "Retraining due"]
    print("| " + " | ".join(heads) + " |\n" + "| --- " * len(heads) + "|")
    for number in range(1, 2 if quick else 6):
        for name in RECIPES:
            cells = [str(number), name, *healthy_week(number, name), *ageing(number, name)]
            print("| " + " | ".join(cells) + " |", flush=True)
