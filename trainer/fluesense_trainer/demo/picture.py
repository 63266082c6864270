"""The outlet and its cost under either control, side by side, as an SVG picture."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fluesense.messages import _
from fluesense_trainer.demo.scores import LIMIT, OutletLog
from fluesense_trainer.demo.wording import shown

TITLE = _("One simulated SCR plant twice, under the same loads and coal")
OVER = _("above the limit")
WIDTH, MARGIN = 400, 50
NOX_TOP, NOX_HEIGHT, FLOW_TOP, FLOW_HEIGHT, HEIGHT = 112, 190, 340, 70, 445
MOST_POINTS = 600
COLOURS = ("#b3541e", "#1a6aa5")
HOUR_STEPS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 25, 50, 100, 250)


class Trace(NamedTuple):
    title: str
    values: list[float]


class Panel(NamedTuple):
    title: str
    remark: str
    outlet: Trace
    effort: Trace


def picture(outlets: Sequence[OutletLog], hours: float) -> str:
    panels = [
        Panel(
            outlet.title,
            _(
                "{rms:.1f} RMS from the set point of {setpoint:g}; {share:.1%} of the time above {limit:g}",
                rms=outlet.deviation,
                setpoint=outlet.setpoint,
                share=outlet.share_above_limit,
                limit=LIMIT,
            ),
            Trace(_("Outlet NOx, mg/Nm³"), outlet.nox),
            Trace(_("Ammonia, kg/h"), outlet.ammonia),
        )
        for outlet in outlets
    ]
    return side_by_side(TITLE, panels, hours, LIMIT, least=2 * outlets[0].setpoint - LIMIT, steps=(10, 20))


def side_by_side(
    heading: str, panels: Sequence[Panel], hours: float, limit: float, least: float, steps: tuple[int, int]
) -> str:
    """The outlet's axis reaches down to `least`, and `steps` part its grid and the effort's."""
    levels = _levels([least, limit + 1, *(x for panel in panels for x in panel.outlet.values)], steps[0])
    efforts = _levels([x for panel in panels for x in panel.effort.values], steps[1])
    width = len(panels) * (WIDTH + MARGIN) + MARGIN // 2
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {HEIGHT}" '
        'font-family="sans-serif" font-size="12" fill="#444">',
        f'<rect width="{width}" height="{HEIGHT}" fill="white"/>',
        f'<text x="{MARGIN}" y="28" font-size="16" fill="#111">{shown(heading)}</text>',
    ]
    for place, (panel, colour) in enumerate(zip(panels, COLOURS, strict=True)):
        lines += [
            f'<g transform="translate({MARGIN + place * (WIDTH + MARGIN)})" color="{colour}">',
            f'<text y="58" font-size="15" font-weight="bold" fill="{colour}">'
            f"{shown(panel.title).capitalize()}</text>",
            f'<text y="76" font-size="13" fill="{colour}">{shown(panel.remark)}</text>',
            *_chart(*panel.outlet, levels, NOX_TOP, NOX_HEIGHT, limit),
            *_chart(*panel.effort, [efforts[0], efforts[-1]], FLOW_TOP, FLOW_HEIGHT),
            *_hours(hours),
            "</g>",
        ]
    return "\n".join([*lines, "</svg>\n"])


def _levels(values: Sequence[float], step: int) -> range:
    return range(step * math.floor(min(values) / step), step * math.floor(max(values) / step + 2), step)


def _chart(
    title: str, values: list[float], levels: Sequence[int], top: int, height: int, limit: float = math.inf
) -> Iterator[str]:
    def y(value: float) -> str:
        return f"{top + height * (levels[-1] - value) / (levels[-1] - levels[0]):.1f}"

    yield f'<text y="{top - 7}">{shown(title)}</text>'
    for level in levels:
        yield f'<path d="M0 {y(level)}H{WIDTH}" stroke="#ddd"/>'
        yield f'<text x="-6" y="{y(level)}" dy="4" text-anchor="end">{level}</text>'
    if limit in levels:
        yield f'<path d="M0 {top}H{WIDTH}V{y(limit)}H0" fill="#c00" opacity="0.07"/>'
        yield f'<text x="{WIDTH - 4}" y="{top + 14}" text-anchor="end" fill="#a00">{shown(OVER)}</text>'
    thinned = values[:: math.ceil(len(values) / MOST_POINTS)]
    points = (
        f"{x:.1f},{y(each)}" for x, each in zip(np.linspace(0, WIDTH, len(thinned)), thinned, strict=True)
    )
    yield f'<polyline points="{" ".join(points)}" fill="none" stroke="currentColor" stroke-width="1.5"/>'


def _hours(hours: float) -> Iterator[str]:
    step = next(step for step in HOUR_STEPS if hours < 5 * step)
    for hour in np.arange(0, hours, step):
        yield f'<text x="{WIDTH * hour / hours:.0f}" y="{HEIGHT - 17}" text-anchor="middle">{hour:g} h</text>'
