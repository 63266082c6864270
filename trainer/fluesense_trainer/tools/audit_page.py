"""An audit as one page that stands alone, for someone who has neither the data nor Fluesense."""

import hashlib
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np

from fluesense.model.sensor import Sensor
from fluesense_trainer.data.table import Table
from fluesense_trainer.report.figures import ANALYSER, DATE_AXIS, ESTIMATE, Figure
from fluesense_trainer.report.page import charts_json, plotly_script, template
from fluesense_trainer.tools.audit import Audit, Period, extent, listed, verdict

MOST_POINTS, MOST_CLOSE_UPS = 1500, 12
MARKED = "#c2261f26"


def audit_page(sensor: Sensor, table: Table, found: Audit, files: Sequence[Path]) -> str:
    heading, reservations = verdict(sensor, table, found)
    whole = Period(0, len(table) - 1, np.nan, np.nan)
    charts = {"all": _chart(table, found, 0, len(table))}
    for period in sorted(found.periods, key=lambda each: each.first - each.last)[:MOST_CLOSE_UPS]:
        around = max(period.last - period.first, 20)
        rows = max(period.first - around, 0), min(period.last + around, len(table))
        charts[str(found.periods.index(period) + 1)] = _chart(table, found, *rows)
    page = template().environment.get_template("audit.html")
    return page.render(
        sensor=sensor,
        manifest=sensor.manifest,
        heading=heading,
        reservations=reservations,
        periods=listed(found.periods, table),
        whole=listed([whole], table)[0],
        extent=extent(found, sensor.manifest.unit),
        inputs=[
            tag.name
            for tag in sensor.manifest.tags
            if not tag.optional and tag.name != sensor.manifest.target
        ],
        notes=table.notes,
        files=[(path.name, _digest(path)) for path in files if path.is_file()],
        version=version("fluesense"),
        charts=charts,
        charts_json=charts_json(charts),
        plotly=plotly_script(),
    )


def _digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _chart(table: Table, found: Audit, first: int, end: int) -> Figure:
    """Of a long stretch, each point is the mean of some rows."""

    def places(rows: Sequence[int] | np.ndarray) -> list[str] | list[int]:
        return (
            np.add(rows, 1) if table.time is None else table.time[rows].astype("M8[s]").astype(str)
        ).tolist()

    starts = np.arange(first, end, -((first - end) // MOST_POINTS))

    def line(values: np.ndarray, colour: str) -> Figure:
        known = np.isfinite(values[:end])
        counts = np.add.reduceat(known.astype(int), starts)
        means = np.add.reduceat(np.where(known, values[:end], 0), starts) / np.where(counts, counts, np.nan)
        y = [float(f"{each:.5g}") for each in means]
        return {
            "x": places(starts),
            "y": y,
            "mode": "lines",
            "name": "",
            "line": {"color": colour, "width": 1.3},
        }

    marked = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "fillcolor": MARKED, "line": {"width": 0}}
    spans = [(max(each.first, first), min(each.last, end - 1)) for each in found.periods]
    return {
        "data": [line(found.expected, ESTIMATE), line(found.reported, ANALYSER)],
        "layout": {
            "xaxis": {} if table.time is None else DATE_AXIS,
            "shapes": [
                marked | dict(zip(("x0", "x1"), places([a, b]), strict=True)) for a, b in spans if a <= b
            ],
        },
    }
