"""What the history costs to record, and how soon the status page draws it."""

import argparse
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.harness import Comparison, options, show
from fluesense._scan import Bit, Grade
from fluesense.drivers.modbus.bank import RegisterBank
from fluesense.gateway.service import Gateway
from fluesense.site.schema import load_site
from fluesense.storage.layout import Layout, Scan
from fluesense.storage.recorder import Recorder
from tests.browser import chromium, visit
from tests.gateway.sites import floats, write_site
from tests.history.recorded import good_records, layout_of, record, scans_of
from tests.models import make_model

DAY_S, PERIOD_S, DRAWN_S = 86400, 10, 0.5
draw = np.random.default_rng(0)

# From setting the span until the answers to that are on the screen.
REDRAW = """async ([since, until]) => {
  const { setSpan, span } = await import("./span.js");
  const waiting = new Set(["trends", "events.json"]), started = performance.now();
  await new Promise((done) => {
    const watcher = new PerformanceObserver((list) => {
      for (const { name, startTime } of list.getEntries()) {
        if (startTime >= started) waiting.delete(new URL(name).pathname.slice(1));
      }
      if (!waiting.size) done(watcher.disconnect());
    });
    watcher.observe({ type: "resource" });
    setSpan(span.now - since, span.now - until);
  });
  for (const _ of [1, 2]) await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return (performance.now() - started) / 1000;
}"""


def plant_layout(sensors: int, period_s: float) -> Layout:
    details = {"feedback": True, "horizon_s": 7 * period_s}
    named = {f"s{n}": details | {"target": f"y{n}", "checked_tags": [f"y{n}"]} for n in range(sensors)}
    return layout_of(["a", *(f"y{n}" for n in range(sensors))], period_s, **named)


def noisy_scans(layout: Layout, count: int, start_s: float) -> list[Scan]:
    """Each sensor loses one scan in a thousand."""
    records = good_records(layout, count)
    truth = 40 + 8 * np.sin(start_s / 5000 + np.arange(count)[:, None] / 500 + draw.random(records.shape[1]))
    records["reading"] = truth + draw.normal(0, 2, records.shape)
    for name, more in ("value", 0), ("lower", -3), ("upper", 3):
        records[name] = truth + more
    lost = draw.random(records.shape) < 0.001
    records["grade"][lost], records["bits"][lost], records["fault_tag"][lost] = (
        Grade.BAD,
        Bit.INPUT_MISSING,
        0,
    )
    records["value"][lost] = np.nan
    return scans_of(layout, records, start_s)


def page_rows(folder: Path, days: int, sensors: int) -> Iterator[Comparison]:
    make_model(folder / "m.onnx", {"a": 1}, period_s=1)
    with RegisterBank() as plc:
        site = load_site(
            write_site(
                folder / "site.toml",
                status={"port": 0},
                storage={"history_limit": "4GB"},
                devices={"plc": {"tcp": f"127.0.0.1:{plc.port}"}},
                tags=floats(a=0, y=2),
                sensors={f"s{n}": {"model": "m.onnx", "serve": 16 * n} for n in range(sensors)},
                server={"port": 0},
            )
        )
        layout, start_s = plant_layout(sensors, PERIOD_S), time.time() // PERIOD_S * PERIOD_S - days * DAY_S
        for day in range(days):
            record(site.data_folder, noisy_scans(layout, DAY_S // PERIOD_S, start_s + day * DAY_S))
        # The longest that is still made from single scans is just under 300 steps of 256 s.
        spans_s = [600, 7200, 76000, DAY_S, 7 * DAY_S, 14 * DAY_S, 30 * DAY_S]
        with Gateway(site) as gateway, chromium() as browser, visit(browser, gateway.status_url) as page:
            page.set_viewport_size({"width": 1920, "height": 1080})
            page.locator("#sensor-3").scroll_into_view_if_needed()
            page.wait_for_selector('#sensor-3 .line-value[d*="L"]', state="attached")
            took_s = {
                span_s: min(page.evaluate(REDRAW, [span_s + ago_s, ago_s]) for ago_s in (60, 120, 180))
                for span_s in spans_s
            }
            late = max(publisher.overruns for publisher in gateway.engine.publishers.values())
    worst_s = max(took_s, key=took_s.__getitem__)
    note = f"{worst_s / 3600:.3g} h; the month {took_s[30 * DAY_S]:.2f} s; {late} late scans at 1 Hz"
    what = f"The page's slowest span, in {days} days of {sensors} sensors"
    yield Comparison(what, took_s[worst_s], DRAWN_S, "the limit", must=1, note=note)


def recording_row(folder: Path, seconds: int, sensors: int) -> Comparison:
    scans = noisy_scans(plant_layout(sensors, 1.0), seconds, 1.8e9)
    with closing(Recorder(folder / "many", 10**9)) as recorder:
        started = time.thread_time()
        for scan in scans:
            recorder.waiting.append(scan)
            recorder.flush()
        ours_s = time.thread_time() - started
    with closing(sqlite3.connect(folder / "plain.sqlite")) as plain:
        plain.executescript("""
            PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
            CREATE TABLE scans (time, sensor, value, lower, upper, advice, flow, reading, grade, bits);
            CREATE INDEX by_time ON scans (time);
        """)
        started = time.thread_time()
        for scan in scans:
            rows = enumerate(np.frombuffer(scan.outputs, scan.layout.record).tolist())
            with plain:
                query = "INSERT INTO scans VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
                plain.executemany(query, [(scan.time_s, n, *row[:7], row[9]) for n, row in rows])
        plain_s = time.thread_time() - started
    what = f"Recording a scan of {sensors:,} sensors, with summaries and events"
    return Comparison(
        what, ours_s / seconds, plain_s / seconds, "a plain row for each sensor", must=2, note="CPU"
    )


def comparisons(options: argparse.Namespace) -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as name:
        yield recording_row(Path(name), *((120, 100) if options.quick else (600, 1000)))
        yield from page_rows(Path(name), *((1, 8) if options.quick else (30, 64)))


if __name__ == "__main__":
    show(comparisons(options(__doc__).parse_args()))
