"""Times every feature beside its peer, and ranks the results by their distance from the goal."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from benchmarks.harness import options, print_head, print_row, show_part

SERVING = "scan unit gateway thousand drivers pages status"
TRAINING = "commands training kernels estimators reading workbench"
PARTS = {name: f"speed.{name}" for name in f"{SERVING} {TRAINING}".split()}
PARTS |= {"papers": "papers.__main__", "dirt": "accuracy.dirt", "drafts": "accuracy.drafts"}
SHOWN = 12


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--part", nargs="+", choices=PARTS, default=PARTS, help="only these")
    asked = parser.parse_args()
    # A process for each part, so that none inherits another's memory or thread pools.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        results = [
            each for name in asked.part for each in pool.submit(show_part, name, PARTS[name], asked).result()
        ]
    print("\n### Furthest from the goal\n")
    barred = [each for each in results if each.goal or each.must]
    print_head(["What", "Ratio", "Least allowed", "Goal"])
    for each in sorted(barred, key=lambda each: each.ratio / (each.goal or each.must))[:SHOWN]:
        print_row(
            [each.what, *(f"{ratio:.3g}×" if ratio else "" for ratio in (each.ratio, each.must, each.goal))]
        )


if __name__ == "__main__":
    main()
