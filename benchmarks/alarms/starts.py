"""Good rows after a cold start or an outage that differ from an unbroken replay by over its half width."""

import numpy as np

from benchmarks import rigs
from benchmarks.harness import options, print_head, print_row
from fluesense import Sensor
from fluesense._scan import Grade

PLANTS = ("scr1", "ozone1", "kiln1")
KINDS = {"outlet": "outlet, dosing", "inlet": "inlet, feedback", "blind": "inlet, no feedback"}
HOURS = 60
FIRST_ROW, APART_ROWS, WATCHED_ROWS = 1000, 67, 500
OUTAGE_ROWS = (6, 60, 360)


def cells(after: list[tuple[np.recarray, np.recarray]]) -> list[str]:
    """From the rows after each break, and the same rows of the unbroken replay."""
    good = np.array([broken.grade == Grade.GOOD for broken, _ in after])
    apart = np.array(
        [abs(broken.value - whole.value) / (whole.upper - whole.value) for broken, whole in after]
    )
    waits = np.where(good.any(axis=1), good.argmax(axis=1), WATCHED_ROWS)
    return [f"{np.sum(apart[good] > 1)} of {good.sum():,}", f"{np.median(waits):.0f}"]


def breaks(sensor: Sensor, rows: np.ndarray) -> list[str]:
    def replay(readings: np.ndarray) -> np.recarray:
        sensor.reset()
        return sensor.replay(readings)

    whole, apart = replay(rows), max(OUTAGE_ROWS) + WATCHED_ROWS
    watched = [
        slice(row, row + WATCHED_ROWS) for row in range(FIRST_ROW, len(rows) - WATCHED_ROWS, APART_ROWS)
    ]
    starts, outages = [(replay(rows[each]), whole[each]) for each in watched], []
    for length in OUTAGE_ROWS:
        ends, spoilt = range(FIRST_ROW + length, len(rows) - WATCHED_ROWS, apart), rows.copy()
        for end in ends:
            spoilt[end - length : end] = np.nan
        broken = replay(spoilt)
        outages += [(broken[end:][:WATCHED_ROWS], whole[end:][:WATCHED_ROWS]) for end in ends]
    return [*cells(starts), *cells(outages)]


def main() -> None:
    quick = options(__doc__).parse_args().quick
    print_head(["Simulated plant", "After starts", "Scans until good", "After outages", "Scans until good"])
    for rig in (rigs.rig(name, days=2 if quick else 7) for name in PLANTS[: 1 if quick else None]):
        table = rig.unaided(HOURS)
        for kind, title in KINDS.items():
            sensor = rig.sensor(kind)
            print_row([f"{rig.name} {title}", *breaks(sensor, table.select(sensor.tags))])


if __name__ == "__main__":
    main()
