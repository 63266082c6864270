"""What the closed-loop campaigns share: a sensor driving a rig, the record of it, and the tables."""

import argparse
import copy
import logging
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from benchmarks import harness, rigs
from benchmarks.rigs import Rig, Running, rms
from fluesense import Sensor
from fluesense._scan import Bit, Fault, Grade, Output
from fluesense_trainer.data.table import Table
from fluesense_trainer.simulator.follower import Warnings
from fluesense_trainer.simulator.instruments import Instruments, Row

HOUR_S = 3600
WARM_UP_S = 2 * HOUR_S
USABLE, DROPS, SWINGS = "Advice usable", "Drop-outs a day", "Swings ÷ PI's"
STEADY_S = 600  # service that lasts this long has come back, and gaps closer than this are one alarm
PLCS = {
    "told": "does without the instrument that the sensor names as suspect",
    "block": "does without its outlet analyser on FeedbackSuspect, and its inlet analyser on InputSuspect",
    "untold": "goes on trusting every instrument",
    "healthy": "has healthy instruments of its own",
}


def episodes(flags: np.ndarray, apart_scans: int = 0) -> int:
    at = np.flatnonzero(flags)
    return int(np.sum(np.diff(at) > apart_scans + 1)) + bool(len(at))


@dataclass
class Trace:
    """Every scan of one run."""

    rig: Rig
    period_s: float
    start_s: float
    rows: list[Row] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)

    def __getitem__(self, name: str) -> np.ndarray:
        return np.array([row[name] for row in self.rows])

    def of(self, attribute: str) -> np.ndarray:
        return np.array([getattr(output, attribute) for output in self.outputs])

    def since(self, seconds: float) -> "Trace":
        scans = self.scans(seconds)
        return Trace(self.rig, self.period_s, self.start_s + seconds, self.rows[scans:], self.outputs[scans:])

    def scans(self, seconds: float) -> int:
        return round(seconds / self.period_s)

    def minutes(self, flags: np.ndarray) -> float:
        return float(np.sum(flags) * self.period_s / 60)

    def minutes_until(self, flags: np.ndarray) -> float:
        return float(np.argmax(flags) * self.period_s / 60) if flags.any() else math.inf

    @cached_property
    def good(self) -> np.ndarray:
        return self.of("grade") == Grade.GOOD

    @cached_property
    def serving(self) -> np.ndarray:
        """Good, and with usable advice for every reagent."""
        return self.good & [None not in output.advices.values() for output in self.outputs]

    @cached_property
    def faults(self) -> list[Fault | None]:
        """A flagged purge is none."""
        return [fault if (fault := each.fault) and fault.kind != "held" else None for each in self.outputs]

    @cached_property
    def outlet(self) -> np.ndarray:
        return self[f"{self.rig.tags['outlet']}_true"]

    def swings(self, outlet: np.ndarray | None = None) -> float:
        """The true outlet's RMS from the set point: its own, or another's over the same scans."""
        return rms((self.outlet if outlet is None else self.alongside(outlet)) - self.rig.setpoint)

    def alongside(self, from_the_start: np.ndarray) -> np.ndarray:
        return from_the_start[self.scans(self.start_s) :][: len(self.rows)]

    def means(self, values: np.ndarray, window_s: float) -> np.ndarray:
        """Over every window of that length."""
        sums, length = np.append(0, np.cumsum(values, dtype=float)), self.scans(window_s)
        return (sums[length:] - sums[:-length]) / length

    def minutes_to_service(self, from_s: float) -> float:
        return self.minutes_until(self.means(self.serving[self.scans(from_s) :], STEADY_S) == 1)

    def named(self, where: np.ndarray | slice = slice(None)) -> str:
        """The commonest fault among these scans."""
        scans = np.arange(len(self.outputs))[where]
        faults = Counter(filter(None, (self.faults[scan] for scan in scans)))
        if not faults:
            return ""
        tag, kind = faults.most_common(1)[0][0]
        roles = {name: role for role, name in reversed(self.rig.tags.items())}
        return f"{roles.get(tag, tag)} {kind}"

    def show(self, every: int, extra: Sequence[str] = ()) -> None:
        target, last = self.rig.tags["outlet"], None
        names = [
            target,
            f"{target}_unpurged",
            f"{target}_true",
            self.rig.tags["reagent"],
            *filter(None, extra),
        ]
        print("min", *dict.fromkeys(names), "| value lower upper advice quality reasons fault")
        for scan, (row, out) in enumerate(zip(self.rows, self.outputs, strict=True)):
            if (verdict := (out.grade, out.bits, out.fault)) != last or not scan % every:
                read = [f"{row[name]:7.1f}" for name in dict.fromkeys(names)]
                numbers = [out.value, out.lower, out.upper, *out.advices.values()]
                said = [f"{math.nan if each is None else each:6.1f}" for each in numbers]
                words = [out.quality, ",".join(out.reasons), " ".join(out.fault or ())]
                print(f"{scan * self.period_s / 60:6.1f}", *read, "|", *said, *words)
            last = verdict


@dataclass
class ClosedLoop:
    """`plc` is what the plant's own control knows of faults, as in PLCS."""

    rig: Rig
    plant: Running
    sensor: Sensor
    plc: str = "told"
    advices: dict[str, float | None] = field(default_factory=dict)
    only_ours: Instruments | None = None  # faults that the plant's own control is spared

    def run(self, seconds: float) -> Trace:
        plant, sensor = self.plant, self.sensor
        trace = Trace(self.rig, plant.period_s, plant.time_s)
        for _ in range(trace.scans(seconds)):
            row = plant.step(**self.advices)
            if self.only_ours:
                self.only_ours.read(row, plant.time_s - plant.period_s)
                self.only_ours.poll(row, plant.time_s - plant.period_s)
            output = sensor.step(row)
            self.advices = output.advices
            plant.suspects = self._suspects(output) if output.bits & Bit.INSTRUMENT_SUSPECT else ()
            trace.rows.append(row)
            trace.outputs.append(output)
        return trace

    def branch(self, fault: str, seconds: float) -> Trace:
        """Runs a copy, in which the fault's times count from now."""
        state, upset = self.sensor.state(), self.rig.upset(fault)
        other = ClosedLoop(self.rig, copy.deepcopy(self.plant), self.sensor, self.plc, self.advices)
        if self.plc == "healthy":
            other.only_ours = copy.deepcopy(self.plant.instruments)
        layer = other.plant.instruments if other.only_ours is None else other.only_ours
        layer.add(replace(upset, at_s=upset.at_s + self.plant.time_s))
        trace = other.run(seconds)
        self.sensor.restore(state)
        return trace

    def _suspects(self, output: Output) -> list[str]:
        if self.plc == "block":
            warnings = Warnings.of(output.bits)
            return [tag for reagent in output.advices for tag in self.plant.warned_of(reagent, warnings)]
        return [output.fault.tag] if self.plc == "told" and output.fault else []


@dataclass(frozen=True)
class Criterion:
    """A column of a table, and what its worst value must reach."""

    must: float | None = None
    form: str = ".3g"
    more_is_better: bool = False

    def worst(self, values: Sequence[float]) -> float:
        return min(values) if self.more_is_better else max(values)

    def is_met(self, values: Sequence[float]) -> bool:
        return self.must is None or math.isclose(self.worst([*values, self.must]), self.must, rel_tol=1e-5)

    def cell(self, values: Sequence[float]) -> str:
        median = f" ({np.median(values):{self.form}})" * (len(values) > 1)
        return f"{self.worst(values):{self.form}}{median}" + " MISSED" * (not self.is_met(values))


Scores = dict[str, float | str]  # by column; words are counted, and numbers summed up by their Criterion
Runs = Iterable[tuple[str, Scores, Trace]]


@dataclass(frozen=True)
class Trials:
    """One line of a table: `runs` gives a label, the scores and the trace of each run."""

    name: str
    runs: Callable[[], Runs]
    criteria: dict[str, Criterion]
    shown_tag: str = ""


def service(trace: Trace, tuned: Table) -> Scores:
    days = len(trace.rows) * trace.period_s / (24 * HOUR_S)
    return {
        USABLE: float(trace.serving.mean()),
        DROPS: episodes(~trace.serving) / days,
        SWINGS: trace.swings() / trace.swings(tuned[f"{trace.rig.tags['outlet']}_true"]),
        "Named while out": trace.named(~trace.serving),
    }


def lasting_run(rig: Rig, faults: list[str], seconds: float) -> tuple[Trace, Table]:
    """After the warm-up. Also gives the plant under its tuned control, from the start."""
    hours = (WARM_UP_S + seconds) / HOUR_S
    loop = ClosedLoop(rig, rig.plant(hours, faults), rig.sensor())
    loop.run(WARM_UP_S)
    return loop.run(seconds), rig.baseline(hours, faults)


def cell(criterion: Criterion | None, scores: list[Scores], column: str) -> str:
    values = [each[column] for each in scores if column in each]
    if values and not isinstance(values[0], str):
        return (criterion or Criterion()).cell(values)
    return ", ".join(f"{word} ×{count}" for word, count in Counter(filter(None, values)).most_common(3))


def report(title: str, lines: Iterable[Trials], options: argparse.Namespace) -> None:
    """The worst of each line's runs, and the median in brackets."""
    columns: list[str] = []
    for line in lines:
        if not any(part in line.name for part in options.case):
            continue
        labelled = []
        for label, scores, trace in line.runs():
            labelled.append((label, scores))
            if options.trace:
                print(f"\n{line.name}, {label}")
                trace.show(options.trace, [line.shown_tag.format(**trace.rig.tags)])
        everything = [scores for _, scores in labelled]
        wanted = list(dict.fromkeys([*line.criteria, *(column for each in everything for column in each)]))
        if everything and wanted != columns:
            print(f"\n{title}\n" * (not columns))
            columns = wanted
            print(f"| Case | Runs | {' | '.join(columns)} |\n" + "| --- " * (len(columns) + 2) + "|")
        groups = [(f"{line.name}, {label}", [scores]) for label, scores in labelled]
        for name, group in groups if options.each else [(line.name, everything)] * bool(everything):
            cells = [cell(line.criteria.get(column), group, column) for column in columns]
            print(f"| {name} | {len(group)} | {' | '.join(cells)} |", flush=True)


def report_all(tables: dict[str, tuple[str, list[Trials]]], options: argparse.Namespace) -> None:
    if unknown := set(options.tables) - {*tables, "all"}:
        raise SystemExit(f"{min(unknown)}: choose tables from {', '.join(tables)}, or all")
    logging.disable(logging.WARNING)  # training's remarks would break up the tables
    print("Every figure is simulated: the worst run, and the median in brackets.")
    for name in tables if "all" in options.tables else options.tables:
        report(*tables[name], options)


def parser(description: str | None, tables: Sequence[str], usual: int) -> argparse.ArgumentParser:
    parser = harness.options(description)
    named = f"{', '.join(tables)}, or all; by default the first {usual}"
    parser.add_argument("tables", nargs="*", metavar="TABLE", default=tables[:usual], help=named)
    parser.add_argument("--plant", nargs="+", help="such as scr3, ozone1, kiln2 or unit1; any number will do")
    parser.add_argument("--case", nargs="+", default=[""], help="only those whose name contains one of these")
    parser.add_argument("--days", type=float, default=7, help="of history to train on")
    parser.add_argument("--method", default="auto")
    parser.add_argument(
        "--stale", action="store_true", help="take cached models although the code has changed"
    )
    parser.add_argument(
        "--each", action="store_true", help="a line for each run, not the worst and the median"
    )
    parser.add_argument(
        "--trace", type=int, metavar="N", help="print every Nth scan, and each change of verdict"
    )
    return parser


def chosen(options: argparse.Namespace, usual: Sequence[str], **settings: object) -> list[Rig]:
    settings = {
        "days": 2 if options.quick else options.days,
        "method": options.method,
        "stale": options.stale,
    } | settings
    return [rigs.rig(name, **settings) for name in options.plant or usual[: 1 if options.quick else None]]
