"""The demo's tables, for a terminal or a log."""

import math
from collections.abc import Sequence

import numpy as np
from rich import box
from rich.console import Group
from rich.table import Table

from fluesense.messages import _, joined
from fluesense_trainer.demo.scores import LIMIT, SLIP_LIMIT, OutletLog, Track
from fluesense_trainer.demo.wording import QUALITIES, shown

BARS = "▁▂▃▄▅▆▇█"
PLAIN_BARS = "_.-=*#"  # for a console that cannot show the others
BAR_COUNT = 60


def number(value: float, decimals: int = 1) -> str:
    return f"{value:.{decimals}f}" if math.isfinite(value) else "-"


def _table(title: str, first: str, *headings: str) -> Table:
    table = Table(first, title=shown(title), title_justify="left", box=box.SIMPLE_HEAD)
    for heading in headings:
        table.add_column(shown(heading), justify="right")
    return table


def line(tracks: Sequence[Track], outlets: Sequence[OutletLog], hours: float) -> str:
    estimates = (
        _(
            "{title} {value} (truth {truth}, {quality})",
            title=t.title,
            value=number(t.foretold),
            truth=number(t.truths[-1]),
            quality=QUALITIES.get(t.quality, t.quality),
        )
        for t in tracks
    )
    swings = joined(outlet.title + f" {number(outlet.nox[-1])}" for outlet in outlets)
    return shown(
        _(
            "{hours:4.2f} h  {estimates}  outlet: {swings}",
            hours=hours,
            estimates=joined(estimates, "  "),
            swings=swings,
        )
    )


def tables(tracks: Sequence[Track], outlets: Sequence[OutletLog], hours: float, encoding: str) -> Group:
    estimates = _table(
        _("Read back from the PLC's registers, over {hours:.2f} simulated hours", hours=hours),
        *("", _("Predicted"), _("Truth"), _("Quality"), "RMSE", _("Naive RMSE")),
    )
    for track in tracks:
        now = (
            number(track.foretold),
            number(track.truths[-1]),
            shown(QUALITIES.get(track.quality, track.quality)),
        )
        estimates.add_row(
            f"{shown(track.title)}, {track.unit}", *now, *(number(each, 2) for each in track.errors())
        )
    control = _table(
        _("Outlet NOx of two identical simulated plants, mg/Nm3"),
        *("", _("Now"), _("RMS from set point"), _("Above {limit:g}", limit=LIMIT), _("Ammonia, kg/h")),
        *"AB"[: len(outlets[0].side_tags)],
    )
    trends = Table.grid(padding=(0, 2), pad_edge=True)
    bars = BARS if encoding.startswith("utf") else PLAIN_BARS
    nox = np.array([outlet.nox for outlet in outlets])
    levels = np.linspace(nox.min(), nox.max(), len(bars) + 1)[1:-1]
    for outlet in outlets:
        figures = number(outlet.nox[-1]), number(outlet.deviation, 2), f"{outlet.share_above_limit:.1%}"
        control.add_row(
            shown(outlet.title),
            *figures,
            *map(number, [float(np.mean(outlet.ammonia)), *np.mean(outlet.sides, axis=0)]),
        )
        thinned = outlet.nox[:: math.ceil(len(outlet.nox) / BAR_COUNT)]
        trends.add_row(shown(outlet.title), "".join(bars[level] for level in np.digitize(thinned, levels)))
    return Group(estimates, control, *[_slips(outlets)] if outlets[0].slip_tags else [], trends)


def _slips(outlets: Sequence[OutletLog]) -> Table:
    table = _table(
        _("Slip on the worse side, ppm"), "", _("Now"), _("Mean slip"), _("Above {limit:g}", limit=SLIP_LIMIT)
    )
    for outlet in outlets:
        slips = outlet.slips[-1], float(np.mean(outlet.slips))
        table.add_row(shown(outlet.title), *map(number, slips), f"{outlet.share_above_slip_limit:.1%}")
    return table
