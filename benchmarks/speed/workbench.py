"""The workbench's trends in a real browser, on a simulated year at 10 s with 50 tags."""

import re
import subprocess
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks.harness import FLUESENSE, Comparison, best_seconds, options, show
from benchmarks.speed.reading import load, write_export
from tests.browser import chromium

LIMIT_S = 0.2
SHOWN = 4
TURNS = 3
# From letting go of the mouse until the frame after the new points were drawn.
STOPWATCH = """
addEventListener("mouseup", () => (window.released = performance.now()), true);
window.waits = [];
addEventListener("drawn", () =>
  requestAnimationFrame(() => setTimeout(() => waits.push(performance.now() - (window.released ?? 0)))));
"""


@contextmanager
def served(folder: Path) -> Iterator[str]:
    command = [*FLUESENSE, "workbench", str(folder), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http\S+", server.stdout.readline())[0]
        finally:
            server.terminate()


def drag(page, start: int, end: int) -> float:
    time.sleep(0.4)  # or this drag is a double click
    count = page.evaluate("waits.length")
    page.mouse.move(start, 300)
    page.mouse.down()
    page.mouse.move(end, 300, steps=2)
    page.mouse.up()
    page.wait_for_function("(count) => waits.length > count", arg=count)
    return page.evaluate("waits.at(-1)") / 1000


def first_trend(browser, address: str):
    """From the click on Open, in a browser that has never seen the workbench."""
    page = browser.new_page(viewport={"width": 1366, "height": 768}, bypass_csp=True)
    page.set_default_timeout(600_000)
    page.add_init_script(STOPWATCH)
    page.goto(address)
    start = time.perf_counter()
    page.click("form[action='/open'] button")
    page.wait_for_function("() => waits.length")
    return page, time.perf_counter() - start


def pans_and_zooms(page, data: Path, tags: list[str]) -> list[float]:
    page.check(f"#tags [value={tags[0]}]")  # beside the three analysers that are shown at first
    page.wait_for_function(f"() => document.querySelectorAll('#chart .annotation').length === {SHOWN}")
    drawn = np.float32(page.evaluate("chart.data.at(-1).y"))
    waits = []
    for _ in "while the server looks for dirt", "with the dirt drawn":
        for end in 1250, 600, 500, 500, 500:  # from most of the year down to single rows
            page.check("#drag [value=zoom]")
            waits.append(drag(page, 450, end))
            page.check("#drag [value=pan]")
            waits.append(drag(page, 700, 720))
        page.wait_for_selector("#found .chip")
        page.click("#whole")
    column = load(data)[:, 0]
    assert (np.nanmin(drawn), np.nanmax(drawn)) == (np.nanmin(column), np.nanmax(column))
    return waits


def comparisons(asked: Namespace) -> Iterator[Comparison]:
    days = 20 if asked.quick else 365
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        tags = write_export(data := Path(name) / "history.csv", days)
        loads, firsts = [], []
        # In turns, so that a slow spell of the machine falls on both alike.
        for turn in range(TURNS):
            loads.append(best_seconds(lambda: load(data), 1))
            with served(data.parent) as address:
                page, seconds = first_trend(browser, address)
                firsts.append(seconds)
                waits = pans_and_zooms(page, data, tags) if turn == TURNS - 1 else []
                page.close()
    span = f"{days} days of {len(tags)} tags"
    yield Comparison(
        f"Workbench: first trend, {span}", min(firsts), min(loads), "loading the file", must=1 / 1.5
    )
    yield Comparison(
        f"Workbench: slowest of {len(waits)} pans and zooms, {SHOWN} trends",
        max(waits),
        LIMIT_S,
        "the limit",
        must=1,
        note=f"median {np.median(waits) * 1000:.0f} ms",
    )


if __name__ == "__main__":
    show(comparisons(options(__doc__).parse_args()))
