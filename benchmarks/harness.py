"""What every benchmark shares: its options, its clock and its table."""

import argparse
import importlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from fluesense.errors import EXIT_NOT_ACCEPTED

DATA = Path(__file__).parents[2] / "shared" / "data"
FLUESENSE = [sys.executable, "-m", "fluesense"]


@dataclass(frozen=True)
class Comparison:
    """Our cost beside a peer's or a stated limit, from one run. Less is better."""

    what: str
    ours: float
    peer: float
    against: str
    must: float | None = None  # the least that peer / ours may be
    goal: float | None = None
    unit: str = "s"
    note: str = ""

    @property
    def ratio(self) -> float:
        return self.peer / self.ours

    def cells(self) -> list[str]:
        def amount(number: float) -> str:
            if self.unit == "s" and number < 1:
                return f"{number * 1e6:.3g} µs" if number < 1e-3 else f"{number * 1e3:.3g} ms"
            return f"{number:.3g} {self.unit}"

        beside = f"{self.against}: {amount(self.peer)}"
        return [self.what, amount(self.ours), beside, f"{self.ratio:.3g}×", self.note]


def options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of data sets")
    parser.add_argument("--quick", action="store_true", help="small sizes, to check that it runs")
    return parser


def best_seconds(
    work: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = time.perf_counter
) -> float:
    """The least of several runs, since all that disturbs a run makes it slower."""
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def best_cpu_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """For work that this thread does alone, and in which it never waits."""
    return best_seconds(work, repeats, time.thread_time)


def measured(command: Iterable[object], folder: str | None = None) -> tuple[float, float]:
    """Seconds and peak gigabytes of a command, as a user runs it. Only its own process is counted."""
    start, peak_bytes = time.perf_counter(), 0
    with tempfile.TemporaryFile() as output:
        process = psutil.Popen(list(map(str, command)), cwd=folder, stdout=output, stderr=subprocess.STDOUT)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak_bytes = max(peak_bytes, process.memory_info().rss)
            time.sleep(0.005)
        if process.returncode not in (0, EXIT_NOT_ACCEPTED):
            output.seek(0)
            raise SystemExit(output.read().decode())
    return time.perf_counter() - start, peak_bytes / 1e9


def print_row(cells: Iterable[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_head(cells: list[str]) -> None:
    print_row(cells)
    print_row(["---"] * len(cells))


def show(comparisons: Iterable[Comparison]) -> list[Comparison]:
    print_head(["What", "Fluesense", "Beside", "Ratio", ""])
    shown = []
    for comparison in comparisons:
        print_row(comparison.cells())
        shown.append(comparison)
    return shown


def show_part(name: str, module: str, asked: argparse.Namespace) -> list[Comparison]:
    part = importlib.import_module(f"benchmarks.{module}")
    print(f"\n### {name}\n")
    return show(part.comparisons(asked))
