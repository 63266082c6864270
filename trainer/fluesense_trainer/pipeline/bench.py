"""A design on the test bench: the same core and network, with no checks and no limit on holds."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from fluesense.model.manifest import Tag
from fluesense.model.sensor import Sensor
from fluesense_trainer.pipeline.assemble import Assembly
from fluesense_trainer.regression.scaling import covering
from fluesense_trainer.signals import tags_of

FOREVER_SCANS = 10**8
UNBROKEN_ROWS = 30_000


class Bench:
    """An analyser that reads NaN is held. The half width is the design's `spread`."""

    def __init__(self, assembly: Assembly) -> None:
        self.problem = problem = assembly.problem
        needed = assembly.used or {problem.inputs[0]}
        peers = tags_of(
            [
                assembly.design.spread,
                *(fill for name, fill in assembly.design.fills.items() if name in needed),
            ]
        )
        while more := tags_of(fill for name, fill in assembly.design.fills.items() if name in peers) - peers:
            peers |= more
        used = [tag for tag in problem.tags if tag.name in needed | peers]
        self.names = [tag.name for tag in used]
        self.analysers = [tag.name for tag in used if tag.max_hold_scans]
        flags = {name: f"\0{name}" for name in self.analysers}
        tags = [
            Tag(
                name=tag.name,
                late=tag.late,
                hold_when=(flags[tag.name],) if tag.name in flags else (),
                max_hold_scans=FOREVER_SCANS if tag.name in flags else 0,
                substituted=tag.name in assembly.design.fills,
                optional=tag.name not in needed,
            )
            for tag in used
        ]
        tags += [Tag(name=flag) for flag in flags.values()]
        manifest = assembly.manifest(tags, assembly.design.spread, live=False)
        self.sensor = Sensor(manifest, assembly.network.twin())  # it may run beside others

    def recent(self, most_rows: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The last real readings that were learnt from, and the labels of those with no analyser held."""
        problem = self.problem
        rows = slice(max(problem.rows[-1] - most_rows, 0), problem.rows[-1] + 1)
        readings = {name: problem.readings(name)[rows] for name in self.names}
        return readings, np.where(problem.clear, problem.labels, np.nan)[rows]

    @cached_property
    def unbroken(self) -> tuple[dict[str, np.ndarray], np.ndarray, np.recarray]:
        """Recent readings and labels as they were, and their results, beside which faults are staged."""
        readings, labels = self.recent(UNBROKEN_ROWS)
        return readings, labels, self.replay(readings)

    @cached_property
    def clear_width(self) -> float:
        """The half width that covers those results' errors."""
        _, labels, results = self.unbroken
        return covering(labels - results.value)

    def rows(self, readings: Mapping[str, np.ndarray]) -> np.ndarray:
        flags = [np.isnan(readings[name]) for name in self.analysers]
        return np.column_stack([*(readings[name] for name in self.names), *flags])

    def replay(self, readings: Mapping[str, np.ndarray]) -> np.recarray:
        self.sensor.reset()
        return self.sensor.replay(self.rows(readings))
