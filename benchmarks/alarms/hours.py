"""How often the status page warns of an hour that ends over its limit, and of one that ends well under it."""

from collections.abc import Iterator

import numpy as np

from benchmarks.harness import options, print_head, print_row
from benchmarks.scorecard.rigs import LIMIT, drawn_rig, purge_flag
from fluesense.figures.outlook import HourWatch, Outlook
from fluesense.local_time import HOUR_S, hour_start_s
from fluesense.status.dosing import WARNINGS

PLANTS, HOURS, PERIOD_S = 8, 100, 10.0
SETPOINTS = (42, 48)
MINUTES = (15, 30, 45)
WELL_UNDER = 0.9 * LIMIT


def hours_of(plant: int, setpoint: float, hours: int) -> Iterator[list[Outlook]]:
    """Under the plant's own control, and with no estimate in a purge."""
    rig = drawn_rig(plant).with_setpoint(setpoint)
    table, watch, start_s = rig.run(None, hours).table, HourWatch(), hour_start_s(1.8e9)
    readings = np.where(table[purge_flag(rig.target)], np.nan, table[rig.target]).tolist()
    seen = [
        watch.note(start_s + row * PERIOD_S, PERIOD_S, LIMIT, each, np.nan)
        for row, each in enumerate(readings)
    ]
    scans = round(HOUR_S / PERIOD_S)
    return (seen[first : first + scans] for first in range(0, len(seen) - scans + 1, scans))


def cells(hours: list[list[Outlook]]) -> Iterator[str]:
    for minute in MINUTES:
        then = [hour[round(60 * minute / PERIOD_S)] for hour in hours]
        warned = np.mean([each.verdict in WARNINGS for each in then])
        yield f"{warned:.0%} ({np.mean([each.hour.mean > LIMIT for each in then]):.0%})"


if __name__ == "__main__":
    quick = options(__doc__).parse_args().quick
    runs = (hours_of(plant, each, HOURS) for plant in range(1 if quick else PLANTS) for each in SETPOINTS)
    judged = [hour for run in runs for hour in run if hour[-1].hour.judged]
    kinds = {
        f"over {LIMIT:g}": [hour for hour in judged if hour[-1].hour.mean > LIMIT],
        f"between {WELL_UNDER:g} and {LIMIT:g}": [
            hour for hour in judged if WELL_UNDER <= hour[-1].hour.mean <= LIMIT
        ],
        f"under {WELL_UNDER:g}": [hour for hour in judged if hour[-1].hour.mean < WELL_UNDER],
    }
    print_head(["The hour ended", "Hours", *(f"Warned at minute {minute}" for minute in MINUTES)])
    for title, hours in kinds.items():
        print_row([title, str(len(hours)), *cells(hours)])
