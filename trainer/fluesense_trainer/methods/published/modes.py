"""Causal VMD: each tag's telling modes join the features as FIR filters over its recent past."""

from dataclasses import replace

import numpy as np

from fluesense.messages import Template, joined
from fluesense_trainer.methods.findings import Bar, Chart, Finding
from fluesense_trainer.methods.published.algorithms.selectors import beyond_chance
from fluesense_trainer.methods.published.algorithms.vmd import causal_taps, decompose_by_snr
from fluesense_trainer.methods.published.dataset import Dataset, Feature
from fluesense_trainer.methods.published.selection import LEAST_ROWS, TOO_FEW_ROWS, evidence_of
from fluesense_trainer.signals import fir, reach
from fluesense_trainer.threads import in_threads

MOST_POINTS = 3600
LONGEST_WINDOW = 48  # scans; at α = 2000 the slowest mode forgets by e in seven
SHORTEST_WINDOW = 4
LEAST_SHARE_OF_BEST = 0.5

TITLE = Template("Modes (VMD)", key="vmd.title")
REASON = Template(
    "Each tag was split into the fewest bands that set its noise apart. A band became an input if it tells "
    "of the target beyond chance, and half as much as the tag's best. {left}",
    key="vmd.reason",
)
NO_ROOM = Template("For {tags}, max_delay leaves no room for a window after the delay.", key="vmd.no_room")
BANDS = Template("Bands of {tag}, by period (signal to noise {snr:.0f} dB)", key="vmd.bands")
INFORMATION = Template("Mutual information with the target, nats", key="vmd.information")
TREND = Template("trend", key="vmd.trend")


def add_modes(dataset: Dataset) -> Dataset:
    problem = dataset.problem
    sources: dict[str, tuple[int, int]] = {}  # by tag: its first feature, and the scans left of max_delay
    for place, each in enumerate(dataset.features):
        sources.setdefault(
            each.tag, (place, min(problem.max_delay + 1 - reach([each.signal]), LONGEST_WINDOW))
        )
    cramped = [name for name, (_, window) in sources.items() if window < SHORTEST_WINDOW]
    sources = {name: source for name, source in sources.items() if name not in cramped}
    recent = dataset.x_at(dataset.rows[-MOST_POINTS:])
    found = in_threads(decompose_by_snr, [recent[:, place] for place, _ in sources.values()])
    kept, charts = list(dataset.features), []
    for (name, (place, window)), decomposition in zip(sources.items(), found, strict=True):
        centres = np.sort(decomposition.centres)
        modes = [
            Feature(name, fir(dataset.features[place].signal, taps))
            for taps in causal_taps(centres, window).tolist()
        ]
        if not (evidence := evidence_of(replace(dataset, features=tuple(modes)))):
            return dataset.noting(modes=Finding(TITLE(), TOO_FEW_ROWS(rows=LEAST_ROWS)))
        nats = evidence.relevance
        telling = (nats >= LEAST_SHARE_OF_BEST * nats.max()) & beyond_chance(evidence.alone)
        kept += [mode for mode, keep in zip(modes, telling, strict=True) if keep]
        bars = [
            Bar(
                f"{(problem.recipe.period or 1) / centre:,.0f} s" if centre else TREND(),
                max(value, 0.0),
                bool(keep),
            )
            for centre, value, keep in zip(centres, nats, telling, strict=True)
        ]
        charts.append(Chart(BANDS(tag=name, snr=decomposition.snr_db), INFORMATION(), bars))
    reason = REASON(left=NO_ROOM(tags=joined(cramped)) if cramped else "")
    return replace(dataset, features=tuple(kept)).noting(modes=Finding(TITLE(), reason, tuple(charts)))
