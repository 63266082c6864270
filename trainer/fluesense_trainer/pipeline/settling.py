"""How long the start matters, from starts staged on the rows that were learnt."""

import math

import numpy as np

from fluesense_trainer.pipeline.assemble import Assembly
from fluesense_trainer.pipeline.bench import Bench
from fluesense_trainer.signals import reach

STARTS = 24  # spread evenly, and as many again where the estimate was moving most
STARTS_SHARE = 0.7  # of the half width: room for starts that are worse than any of those
MARGIN = 1.15


def settling_scans(assembly: Assembly, bench: Bench, half_width: float) -> int:
    """`half_width` is in units of the design's `spread`."""
    problem = assembly.problem
    longest = min(2 * reach(assembly.design.features) + 2 * problem.lead * problem.recipe.feedback, 3000)
    if not longest:
        return 0
    readings, _, unbroken = bench.unbroken
    count, window = len(unbroken), max(problem.max_delay // 4, 1)
    if count <= 2 * longest:
        return min(reach(assembly.design.features), problem.max_delay)
    moves = np.nan_to_num(np.abs(unbroken.value - np.roll(unbroken.value, window)))
    parts = np.array_split(np.arange(longest, count - longest // 2), STARTS)
    starts = {row for part in parts if len(part) for row in (part[0], part[moves[part].argmax()])}
    allowed, rows, last = (
        STARTS_SHARE * half_width * (unbroken.upper - unbroken.value),
        bench.rows(readings),
        0,
    )
    for start in starts:
        bench.sensor.reset()
        stretch = slice(start, start + longest)
        apart = np.abs(bench.sensor.replay(rows[stretch]).value - unbroken.value[stretch]) > allowed[stretch]
        # A hold or a gap that comes later has a width of its own.
        whole = np.logical_and.accumulate(np.isfinite(rows[stretch]).all(axis=1))
        last = max(last, np.flatnonzero(apart & whole).max(initial=-1) + 1)
    return max(math.ceil(MARGIN * last), 1)
