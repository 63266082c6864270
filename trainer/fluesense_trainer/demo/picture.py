"""The outlet under either control, side by side, as an SVG picture."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from fluesense_trainer.demo.scores import LIMIT, Outlet

WIDTH, HEIGHT, MARGIN, TOP = 440, 260, 45, 70
MOST_POINTS = 2000
COLOURS = ("#b3541e", "#1a6aa5")


def picture(outlets: Sequence[Outlet], hours: float) -> str:
    low = 10 * math.floor(min(min(*outlet.nox, outlet.setpoint - 5) for outlet in outlets) / 10)
    high = 10 * math.ceil(max(max(*outlet.nox, LIMIT + 5) for outlet in outlets) / 10)
    width, height = len(outlets) * (WIDTH + MARGIN) + MARGIN // 2, TOP + HEIGHT + MARGIN
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
            'font-family="sans-serif" font-size="13">',
            f'<rect width="{width}" height="{height}" fill="white"/>',
            f'<text x="{MARGIN}" y="26" font-size="17">Outlet NOx of a simulated plant, mg/Nm³</text>',
            *(line for place, each in enumerate(outlets) for line in _panel(each, place, low, high, hours)),
            "</svg>\n",
        ]
    )


def _panel(outlet: Outlet, place: int, low: int, high: int, hours: float) -> Iterator[str]:
    def y(nox: float) -> str:
        return f"{HEIGHT * (high - nox) / (high - low):.1f}"

    yield f'<g transform="translate({MARGIN + place * (WIDTH + MARGIN)} {TOP})">'
    yield (
        f'<text y="-14" fill="{COLOURS[place]}">{outlet.title.capitalize()}: {outlet.deviation:.1f} RMS from '
        f"the set point, {outlet.share_above_limit:.1%} above the limit</text>"
    )
    for level in range(low, high + 1, 10):
        stroke = 'stroke="#c00" stroke-dasharray="5 4"' if level == LIMIT else 'stroke="#ddd"'
        yield f'<path d="M0 {y(level)}H{WIDTH}" {stroke}/>'
        yield f'<text x="-6" y="{y(level)}" dy="4" text-anchor="end">{level}</text>'
    for share, anchor in ((0, "start"), (0.5, "middle"), (1, "end")):
        yield f'<text x="{share * WIDTH}" y="{HEIGHT + 20}" text-anchor="{anchor}">{share * hours:.2g} h</text>'
    shown = outlet.nox[:: math.ceil(len(outlet.nox) / MOST_POINTS)]
    points = " ".join(
        f"{x:.1f},{y(nox)}" for x, nox in zip(np.linspace(0, WIDTH, len(shown)), shown, strict=True)
    )
    yield f'<polyline points="{points}" fill="none" stroke="{COLOURS[place]}" stroke-width="1.5"/></g>'
