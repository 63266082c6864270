"""The scorecard's parts, and the plants on which each runs."""

import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from benchmarks.scorecard import absorbers, activity, control, diagnosis, pumps, reference, rivals, slip
from benchmarks.scorecard.cases import Case, cases_of
from benchmarks.scorecard.figures import Row
from benchmarks.scorecard.rigs import drawn_rig, numbered_rig
from fluesense_trainer.simulator.drawn import LAYOUTS
from fluesense_trainer.simulator.drawn import PARTS as SCR_LAYOUTS

CYCLE = 24  # drawn plants have every pairing of layout and reagent in so many
UREA = tuple(name for name in reference.NAMES if name.startswith("urea"))
DIAGNOSED = ("urea-hyd120", "urea-single")
SCRS = [place for place in range(CYCLE) if LAYOUTS[place % len(LAYOUTS)] in SCR_LAYOUTS]


@dataclass(frozen=True)
class Part:
    measure: Callable[..., Iterator[Row]]
    drawn: Collection[int] = range(CYCLE)  # the places in the cycle at which it can run
    named: Collection[str] = reference.NAMES  # the other plants on which it can
    sample: Collection[int | str] | None = None  # those of both that a whole scorecard affords; else all
    has_cases: bool = False

    def runs_on(self, plant: str, sampled: bool) -> bool:
        key = int(plant.removeprefix("drawn")) % CYCLE if plant.startswith("drawn") else plant
        return key in (self.sample if sampled and self.sample is not None else (*self.drawn, *self.named))


PARTS = {
    "control": Part(control.ordinary),
    "lengths": Part(control.lengths, sample=(1, 10, "urea-pyro180", "ozone-slow")),
    "misfit": Part(control.misfit, named=(), sample=(0, 2, 4, 6, 13, 15)),
    "left-out": Part(control.left_out, sample=(9, 18, "urea-hyd120")),
    "released": Part(control.against_release, (), control.RELEASED),
    "greybox": Part(rivals.at_equal_travel, sample=reference.NAMES),
    "diagnosis": Part(
        diagnosis.faults_and_events, sample=(*range(CYCLE), *DIAGNOSED, "ozone-boiler"), has_cases=True
    ),
    "parity": Part(rivals.parity_diagnosis, (), UREA, DIAGNOSED, has_cases=True),
    "week": Part(
        diagnosis.healthy_week, sample=(*range(CYCLE), *DIAGNOSED, "ozone-turndown", "ozone-sinter")
    ),
    "dirty": Part(diagnosis.dirty_months, SCRS, (), sample=(17,)),
    "slip": Part(slip.limited, SCRS, UREA, sample=(3, 4, 12, 14, "urea-aged", "urea-hyd120")),
    "activity": Part(activity.followed, SCRS, (), sample=(12,)),
    "pumps": Part(pumps.advised_weeks, (), (*absorbers.DRAWN, *absorbers.REFERENCE)),
}
NEED_SHARED = ("greybox", "parity")


def rig_of(name: str) -> Any:
    if name.startswith("absorber"):
        return absorbers.AbsorberRig(name)
    if name in reference.NAMES:
        return reference.reference_rig(name)
    kind, number = re.fullmatch(r"([a-z]+)(\d+)", name).groups()
    return drawn_rig(int(number)) if kind == "drawn" else numbered_rig(kind, int(number))


def chosen_cases(rig: Any, words: Sequence[str]) -> list[Case]:
    """Unless words choose, a drawn plant meets every second case, and the next of its layout the rest."""
    cases = cases_of(rig)
    if words or rig.name in reference.NAMES:
        return [
            case for case in cases if not words or any(word == "all" or word in case.name for word in words)
        ]
    return cases[(rig.number + rig.number // len(LAYOUTS)) % 2 :: 2]


@dataclass(frozen=True)
class Scored:
    plant: str
    about: str
    rows: dict[str, Row]  # by plant, part and case
    processor_s: float


def scored(plant: str, parts: Iterable[str], case_words: Sequence[str] = ()) -> Scored:
    start, rig, rows = time.process_time(), rig_of(plant), {}
    for name in parts:
        cases = [chosen_cases(rig, case_words)] if PARTS[name].has_cases else []
        rows |= {f"{plant} {name} {row.case}".strip(): row for row in PARTS[name].measure(rig, *cases)}
    return Scored(plant, rig.about, rows, time.process_time() - start)
