"""Good rows after a cold start or an outage that differ from an unbroken replay by over its half width."""

import numpy as np

from benchmarks.harness import options, print_head, print_row
from benchmarks.scorecard.rigs import Rig, numbered_rig
from fluesense import Sensor
from fluesense._scan import Grade
from fluesense_trainer.pipeline.train import train
from fluesense_trainer.recipe import Recipe

PLANTS = (("scr", 1), ("scr", 2), ("ozone", 1))
HOURS = 60
FIRST_ROW, APART_ROWS, WATCHED_ROWS = 1000, 67, 500
OUTAGE_ROWS = (6, 60, 360)


def recipes(rig: Rig) -> dict[str, Recipe]:
    outlet, tag = rig.recipe_keys(), rig.sides[0].inlet
    inlet = outlet | {"target": tag, "inputs": [*rig.boiler, rig.gas_flow], "horizon": "60s", "dosing": None}
    inlet["tags"] = {tag: outlet["tags"][tag]}
    kinds = {
        "outlet, dosing": outlet,
        "inlet, feedback": inlet,
        "inlet, no feedback": inlet | {"feedback": False},
    }
    return {title: Recipe.model_validate(keys) for title, keys in kinds.items()}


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
    for rig in (numbered_rig(*each) for each in PLANTS[: 1 if quick else None]):
        history, table = rig.history(2 if quick else 7), rig.run(None, HOURS).table
        for title, recipe in recipes(rig).items():
            sensor = Sensor.from_bytes(train(recipe, history).content)
            print_row([f"{rig.name} {title}", *breaks(sensor, table.select(sensor.tags))])


if __name__ == "__main__":
    main()
