"""The report's charts. Only the bars stretch with the page, so that the scales can be read at any width."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime, timedelta
from math import ceil, floor, log10

from fluesense.local_time import HOUR_S
from fluesense.messages import _
from fluesense.performance.compliance import Compliance
from fluesense.performance.markup import Html, tag

MOST_TICKS = 5  # so many dates fit side by side on a phone
MOST_TIMES_LIMIT = 3  # a higher bar is cut off, so that the rest can still be read
WIDE_BARS = 200  # up to so many stand apart
_TICK_HOURS = (1, 2, 3, 6, 12, *(24 * days for days in (1, 2, 4, 7, 14, 30, 90, 365, 3650, 36500)))


def hourly_means(kept: Compliance, unit: str) -> Html:
    spans = [(each.start_s, each.end_s) for each in kept.judged]
    spans += [(each.start_s, each.start_s + each.hours * HOUR_S) for each in kept.unjudged]
    since_s, until_s = min(spans)[0], max(spans)[1]
    highest = min(max([0, *(each.mean for each in kept.judged)]), MOST_TIMES_LIMIT * kept.limit)
    levels = _levels(max(highest, 1.15 * kept.limit))
    top, width = levels[-1], (until_s - since_s) / HOUR_S

    def bars(over: bool) -> Iterator[tuple[float, float, float]]:
        for hour in kept.judged:
            if hour.is_over(kept.limit) == over:
                yield (hour.start_s - since_s) / HOUR_S, 1, hour.mean / top

    unjudged = (((each.start_s - since_s) / HOUR_S, each.hours, 1.0) for each in kept.unjudged)
    shapes = [
        _bars("unjudged", unjudged, width),
        _bars("kept", bars(False), width),
        _bars("over", bars(True), width),
    ]
    shapes.append(tag("path", kind="limit", d=f"M0 {1 - kept.limit / top:.4f}H{width:g}"))
    keys = [
        tag("span", _("Within the limit"), kind="key kept"),
        tag("span", _("Over the limit"), kind="key over"),
        tag("span", _("Not judged"), kind="key unjudged"),
        tag("span", _("Limit {limit}", limit=f"{kept.limit:g} {unit}".strip()), kind="key limit"),
    ]
    scale = {level / top: f"{level:g}" for level in levels}
    return _chart("hours", width, shapes, scale, _time_ticks(since_s, until_s), keys)


def daily_shares(days: Mapping[str, float]) -> Html:
    first = date.fromisoformat(min(days))
    bars = [((date.fromisoformat(day) - first).days, 1, height) for day, height in days.items()]
    width = bars[-1][0] + 1
    places = range(0, width, ceil(width / MOST_TICKS))
    ticks = {(place + 0.5) / width: f"{first + timedelta(place):%m-%d}" for place in places}
    return _chart("days", width, [_bars("kept", bars, width)], {0: "0%", 0.5: "50%", 1: "100%"}, ticks)


def _bars(kind: str, bars: Iterable[tuple[float, float, float]], chart_width: float) -> Html:
    """Each is its place, its width, and its share of the chart's height."""
    gap = 0.08 * (chart_width <= WIDE_BARS)
    parts = (
        f"M{place + gap:.2f} 1V{1 - min(max(height, 0), 1):.4f}h{width - 2 * gap:g}V1Z"
        for place, width, height in bars
    )
    return tag("path", kind=kind, d="".join(parts))


def _chart(
    kind: str,
    width: float,
    shapes: list[Html],
    levels: Mapping[float, str],
    ticks: Mapping[float, str],
    keys: Iterable[Html] = (),
) -> Html:
    """Levels and ticks go by their share of the height and of the width."""
    grid = tag("path", kind="grid", d="".join(f"M0 {1 - at:.4f}H{width:g}" for at in levels))
    drawing = tag("svg", grid, *shapes, viewBox=f"0 0 {width:g} 1", preserveAspectRatio="none", role="img")
    labels = [tag("span", text, kind="level", style=f"bottom:{at:.1%}") for at, text in levels.items()]
    labels += [tag("span", text, kind="tick", style=f"left:{at:.2%}") for at, text in ticks.items()]
    return tag("figure", tag("div", drawing, *labels, kind=f"plot {kind}"), tag("figcaption", *keys))


def _levels(most: float) -> list[float]:
    """Round numbers from 0 to `most` or just beyond."""
    most = most if most > 0 else 1
    power = 10.0 ** floor(log10(most / 7))
    step = next(power * factor for factor in (1, 2, 5, 10) if most / (power * factor) <= 7)
    return [step * count for count in range(ceil(most / step) + 1)]


def _time_ticks(since_s: float, until_s: float) -> dict[float, str]:
    """On the local clock, from a midnight."""
    hours = next(each for each in _TICK_HOURS if until_s - since_s <= MOST_TICKS * each * HOUR_S)
    midnight, ticks = datetime.fromtimestamp(since_s).replace(hour=0, minute=0, second=0), {}
    for count in range(24 + MOST_TICKS):
        time = midnight + timedelta(hours=count * hours)
        if since_s <= time.timestamp() < until_s:
            form = "%H:%M" if time.hour else "%m-%d" if hours < 24 * 90 else "%Y-%m"
            ticks[(time.timestamp() - since_s) / (until_s - since_s)] = time.strftime(form)
    return ticks
