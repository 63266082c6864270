"""Two weeks of an absorber under advice, beside its operators and the adviser that knows it."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from benchmarks import cache
from benchmarks.scorecard.absorbers import DAYS, LIMIT, PERIOD_S, AbsorberRig, Adviser
from benchmarks.scorecard.figures import Row
from fluesense import Sensor
from fluesense_trainer.pipeline.train import train
from fluesense_trainer.recipe import Recipe

HISTORY_SEED, RUN_SEED = 21, 22
HOUR, ASK_EVERY = 3600 // PERIOD_S, 97  # scans


@dataclass(frozen=True)
class Outcome:
    """After the first two hours."""

    kw: np.ndarray
    hours: np.ndarray  # the true outlet's means

    @property
    def over(self) -> int:
        return int((self.hours > LIMIT).sum())


@dataclass
class Watched:
    """A sensor as an adviser, whose advice and what-ifs are held against the plant."""

    sensor: Sensor
    plant: object
    advises_ph: bool = False
    breaches: int = 0
    scans: int = 0
    served: int = 0
    processor_s: float = 0.0
    asked: list[tuple[float, ...]] = field(default_factory=list)

    def __call__(self, row: dict[str, float]) -> dict[str, float | None]:
        plant, start = self.plant, time.process_time()
        advices = self.sensor.step(row).advices
        self.processor_s += time.process_time() - start
        self.scans += 1
        if advices["ph"] is not None:
            self.served += 1
            forbidden = any(advices[name] != row[name] and not plant.may_switch(name) for name in plant.kw)
            self.breaches += forbidden or sum(advices[name] for name in plant.kw) < 2
        running = [name for name in plant.kw if row[name]]
        if not self.scans % ASK_EVERY and len(running) > 2:
            now = plant.settled_outlet({}), self.sensor.what_if({}).value
            for name in running:
                said, true = self.sensor.what_if({name: 0}), plant.settled_outlet({name: 0})
                self.asked.append((*now, true, said.value, said.lower, said.upper, said.quality == "good"))
        return advices if self.advises_ph else advices | {"ph": None}


def outcome(plant: object, adviser: Adviser) -> Outcome:
    row, rows = plant.step({}), []
    for __ in range(DAYS * 24 * HOUR - 1):
        row = plant.step(adviser(row))
        rows.append((sum(kw * row[name] for name, kw in plant.kw.items()), row["so2_out_true"]))
    kw, outlet = np.transpose(rows[2 * HOUR - 1 :])
    return Outcome(kw, outlet.reshape(-1, HOUR).mean(axis=1))


def advised_weeks(rig: AbsorberRig) -> Iterator[Row]:
    def peers() -> tuple[Outcome, Outcome]:
        known = rig.plant(RUN_SEED)
        return outcome(rig.plant(RUN_SEED), lambda row: {}), outcome(known, known.knowing_adviser())

    history = cache.cached(
        f"history {rig.name} {HISTORY_SEED}", rig.sources, lambda: rig.history(HISTORY_SEED)
    )
    operators, knowing = cache.cached(f"peers {rig.name} {RUN_SEED}", rig.sources, peers)
    start = time.process_time()
    trained = train(Recipe.model_validate(rig.recipe_keys()), history)
    training_s = time.process_time() - start
    watched = Watched(Sensor.from_bytes(trained.content), rig.plant(RUN_SEED))
    ours = outcome(watched.plant, watched)

    def saving(scans: int | None = None) -> float:
        return float((operators.kw - ours.kw)[:scans].sum() / (operators.kw - knowing.kw)[:scans].sum())

    true_now, now, true, value, lower, upper, good = np.transpose(watched.asked)
    low, high = np.quantile(((value - now) / (true - true_now))[good == 1], [0.1, 0.9])
    measures = {
        "saving": saving(),
        "absorber_hours_over": 1000 * ours.over / len(ours.hours),
        "motor_breaches": watched.breaches,
        "pump_service": watched.served / watched.scans,
        "what_if_low": low,
        "what_if_high": high,
        "what_if_covered": np.mean(((lower <= true) & (true <= upper))[good == 1]),
        "unsafe_stops": np.mean(upper[true > LIMIT] < LIMIT),
        "absorber_training_s": training_s,
        "absorber_scan_us": 1e6 * watched.processor_s / watched.scans,
    }
    if rig.fixed_order:
        measures |= {"habit_hours_over": ours.over - operators.over, "habit_saving": saving(7 * 24 * HOUR)}
    note = (
        f"saves {1 - ours.kw.mean() / operators.kw.mean():.1%}; hours over: {ours.over}, the operators "
        f"{operators.over}, the knowing adviser {knowing.over}; worst hour {ours.hours.max():.1f}"
    )
    yield Row(
        "", {name: float(each) for name, each in measures.items()}, " ".join([note, *trained.objections])
    )
