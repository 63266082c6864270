"""Every accuracy task by `method = "auto"`, beside the naive baseline and the usual libraries."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.stats import gmean

from benchmarks.accuracy import peers
from benchmarks.accuracy.tasks import RECORDS, TASKS, Holdout, ScoredTask, replayed, shares
from benchmarks.harness import options, print_head, print_row

OURS, NAIVE, PLAIN = "Fluesense", "Naive", "Plain ridge"
QUICK_TASKS = ["gas-furnace", "yacht"]
QUICK_SPLITS = 2


@dataclass(frozen=True)
class TaskScores:
    title: str
    errors: dict[str, float]  # by model, on the rows in which ours gave a value
    shares: np.ndarray  # with a value, good, and covered

    @property
    def ratio(self) -> float:
        """To the best of the others, chosen after the test: that favours them."""
        return self.errors[OURS] / min(error for name, error in self.errors.items() if name != OURS)


def scores(task: ScoredTask, splits: list[Holdout], rivals: list[str]) -> Iterator[TaskScores]:
    """One for each way in which the task is scored, as the mean over its splits."""
    runs = []
    for split in splits:
        results = replayed(task.recipe, split)[0]
        estimates = {NAIVE: peers.naive(task.recipe, split, split.test), OURS: results.value}
        for name in (name for name in rivals if name in peers.peers_for(task.recipe)):
            estimates[name] = peers.searched(task.recipe, split, name)[1]
        if rivals:  # where a record drifts, a search can do harm
            plain = peers.PeerSplit(task.recipe, split).fit_once("Ridge")
            estimates[PLAIN] = plain(split.test, np.arange(len(split.test)))
        runs.append((split.truths, results, estimates))
    for kind in splits[0].truths:
        errors, counted = [], []
        for truths, results, estimates in runs:
            truth, rows = truths[kind], np.isfinite(truths[kind] + results.value)
            errors.append([task.error(values[rows], truth[rows]) for values in estimates.values()])
            counted.append(shares(results, truth))
        parts = [
            task.name,
            kind,
            f"{len(runs)} splits" * (len(runs) > 1),
            task.metric * (task.metric != "RMSE"),
        ]
        by_model = dict(zip(estimates, np.mean(errors, axis=0), strict=True))
        yield TaskScores(", ".join(filter(None, parts)), by_model, np.mean(counted, axis=0))


def print_table(names: list[str], data: Path, rivals: list[str], most_splits: int | None) -> None:
    models, ratios = [NAIVE, *[PLAIN] * bool(rivals), *rivals, OURS], {}
    print_head(["Task", *models, "÷ best other", "With a value", "Good", "Covered"])
    for name in names:
        for each in scores(TASKS[name], TASKS[name].splits(data)[:most_splits], rivals):
            errors = [
                f"{each.errors[model]:#.3g}".rstrip(".") if model in each.errors else "" for model in models
            ]
            percentages = [f"{share:.0%}" if np.isfinite(share) else "" for share in each.shares]
            print_row([each.title, *errors, f"{each.ratio:.2f}", *percentages])
            ratios[name] = each.ratio
    if set(RECORDS) <= set(names):
        print(f"\nThe records' geometric mean: {gmean([ratios[name] for name in RECORDS]):.2f}")


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--task", nargs="+", action="extend", choices=TASKS, help="only these tasks")
    parser.add_argument(
        "--records", action="store_const", dest="task", const=RECORDS, help="only the records"
    )
    parser.add_argument("--no-peers", action="store_true", help="only the naive baseline beside ours")
    asked = parser.parse_args()
    if not asked.data.is_dir():
        parser.error(f"{asked.data} is no folder; give the data sets' folder with --data")
    names = asked.task or (QUICK_TASKS if asked.quick else list(TASKS))
    rivals = [] if asked.no_peers else list(peers.PEERS)
    print_table(names, asked.data, rivals, QUICK_SPLITS if asked.quick else None)


if __name__ == "__main__":
    main()
