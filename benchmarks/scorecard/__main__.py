"""Draws plants, trains on their histories, closes the loop, and holds each figure to the one recorded.

It exits with 1 if a figure is worse than recorded. All of it is simulated.
"""

import argparse
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.harness import print_head, print_row
from benchmarks.scorecard import absorbers, record, reference
from benchmarks.scorecard.figures import FIGURES, TABLES, Figure
from benchmarks.scorecard.parts import CYCLE, NEED_SHARED, PARTS, Scored, scored

SECOND_RANGE = 50 * CYCLE


def parser() -> argparse.ArgumentParser:
    asked = argparse.ArgumentParser(prog="python -m benchmarks.scorecard", description=__doc__)
    asked.add_argument("plant", nargs="*", help="only these, such as 3 (a drawn plant), urea-aged or scr1")
    asked.add_argument("--plants", type=int, default=CYCLE, help="how many to draw; a full run has 100")
    asked.add_argument("--second-range", action="store_true", help="plants that nothing was developed on")
    asked.add_argument(
        "--part", nargs="+", choices=PARTS, help="only these, each on every plant that it suits"
    )
    asked.add_argument(
        "--case", nargs="+", default=(), metavar="WORD", help="cases with this in their names, or all"
    )
    asked.add_argument(
        "--drawn-only", action="store_true", help="leave out the reference and numbered plants"
    )
    asked.add_argument("--jobs", type=int, default=2, help="processes")
    asked.add_argument("--record", action="store_true", help="keep these figures as the ones reached")
    asked.add_argument(
        "--recorded", type=Path, default=record.RECORDED, metavar="FILE", help="where they are kept"
    )
    return asked


def work(asked: argparse.Namespace) -> dict[str, list[str]]:
    """The parts to run, by plant."""
    first = SECOND_RANGE if asked.second_range else 0
    others = dict.fromkeys(name for part in PARTS.values() for name in part.named)
    absent = () if reference.is_present() else (*reference.NAMES, *absorbers.REFERENCE)
    others = [name for name in others if name not in absent]
    plants = [f"drawn{each}" if each.isdigit() else each for each in asked.plant]
    if unknown := [
        each for each in plants if each not in others and not each.removeprefix("drawn").isdigit()
    ]:
        raise SystemExit(f"{unknown[0]}: a plant is a drawn plant's number, or one of {', '.join(others)}")
    plants = plants or [
        *(f"drawn{first + each}" for each in range(asked.plants)),
        *others * (not asked.drawn_only),
    ]
    parts = [each for each in asked.part or PARTS if reference.is_present() or each not in NEED_SHARED]
    by_plant = {
        plant: [each for each in parts if PARTS[each].runs_on(plant, not asked.part)] for plant in plants
    }
    if not any(by_plant.values()):
        raise SystemExit("none of these parts runs on these plants")
    return {plant: parts for plant, parts in by_plant.items() if parts}


def results(asked: argparse.Namespace) -> Iterator[Scored]:
    by_plant = work(asked)
    arguments = by_plant, by_plant.values(), [asked.case] * len(by_plant)
    if asked.jobs == 1:
        yield from map(scored, *arguments)
    else:
        with ProcessPoolExecutor(asked.jobs, get_context("spawn")) as pool:
            yield from pool.map(scored, *arguments)


def show_plant(result: Scored) -> None:
    print(f"\n{result.plant} ({result.about}), in {result.processor_s:.0f} s of the processor")
    figures = {figure.measure: figure for figure in FIGURES}
    for run, row in result.rows.items():
        cells = [
            f"{name} {figures[name].text(value)}" for name, value in row.measures.items() if name in figures
        ]
        note = f"  [{row.note}]" if row.note else ""
        print(f"  {run.removeprefix(result.plant + ' '):30} {', '.join(cells)}{note}", flush=True)


def show_figure(figure: Figure, now: record.Record, recorded: record.Record) -> bool:
    """Gives whether it has become worse."""
    value, (before, worse) = figure.value(now.values()), record.compared(figure, now, recorded)
    if value is None and figure.must is None:
        return False
    missed = value is not None and figure.must is not None and figure.shortfall(value, figure.must) > 0
    where = [
        run for run, row in now.items() if figure.over == "worst" and row.get(figure.measure, "") == value
    ]
    cells = [figure.text(value) or "not run", figure.text(figure.must), figure.text(before)]
    verdict = " ".join(["missed"] * missed + ["WORSE"] * worse)
    print_row([f"{figure.title}: {figure.over}", *cells, verdict, *(where[:1] or [""])])
    return worse


def main(arguments: list[str] | None = None) -> int:
    asked, now = parser().parse_args(arguments), {}
    for result in results(asked):
        show_plant(result)
        now |= {run: row.measures for run, row in result.rows.items()}
    if not now:
        raise SystemExit(f"no case of these plants has {' or '.join(asked.case)} in its name")
    recorded, worse = record.read(asked.recorded), 0
    for title, figures in TABLES.items():
        if not asked.part or any(figure.value(now.values()) is not None for figure in figures):
            print(f"\n### {title} (simulated)\n")
            print_head(["Figure", "Now", "Must", "Recorded", "", "Worst run"])
            worse += sum(show_figure(figure, now, recorded) for figure in figures)
    if asked.record:
        record.write({**recorded, **now}, asked.recorded)
        return 0
    print(
        f"\n{worse} figures are worse than recorded; {len(now.keys() - recorded.keys())} runs have no record."
    )
    return int(worse > 0)


if __name__ == "__main__":
    raise SystemExit(main())
