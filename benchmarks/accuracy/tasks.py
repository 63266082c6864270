"""The accuracy tasks: for each a recipe, its training and test rows, and how it is scored."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.ndimage import maximum_filter1d

from benchmarks.harness import DATA
from fluesense._scan import Grade
from fluesense.model.sensor import Sensor
from fluesense_trainer.data.read import read_table
from fluesense_trainer.data.table import Table
from fluesense_trainer.pipeline.train import Trained, train
from fluesense_trainer.prepare.problem import shifted
from fluesense_trainer.recipe import Recipe

BOILER = [
    *("load", "coal", "feeder_amps", "air", "flue_flow", "o2"),
    *("sofa", "top_mill", "gas_temp", "furnace_pa", "ambient"),
]
TURBINE = ["AT", "AP", "AH", "AFDP", "GTEP", "TIT", "TAT", "TEY", "CDP", "CO", "NOX"]
CONCRETE = ["cement", "slag", "fly_ash", "water", "plasticiser", "coarse", "fine", "age", "strength"]
YACHT = [
    "buoyancy",
    "prismatic",
    "length_displacement",
    "beam_draught",
    "length_beam",
    "froude",
    "resistance",
]
AIR = ["PT08.S1(CO)", "PT08.S2(NMHC)", "PT08.S3(NOx)", "PT08.S4(NO2)", "PT08.S5(O3)", "T", "RH", "AH"]
TOWER = """OC1 Temp11 Temp12 PressureC1 TempC1 Temp1 FlowC1 Temp2 Temp3 TempC2 TempC3 Temp4 Temp5 Temp6 Temp7
    Temp8 FlowC9 FlowC2 Temp9 Temp10 FlowC3 FlowC4"""
DIGESTER = """ChipRate BF-CMratio BlowFlow ChipLevel4 T-upperExt-2 T-lowerExt-2 UCZAA WhiteFlow-4 AA-Wood-4
    ChipMoisture-4 SteamFlow-4 Lower-HeatT-3 Upper-HeatT-3 ChipMass-4 WeakLiquorF BlackFlow-2 WeakWashF
    SteamHeatF-3 T-Top-Chips-4"""
SKIPPED_ROWS = 60
LEARNT_SHARE = 0.7


@dataclass(frozen=True)
class Holdout:
    train: Table
    test: Table  # replayed from its first row
    truths: dict[str, np.ndarray]  # by score: what each row of `test` should say, NaN where it is not scored


@dataclass(frozen=True)
class ScoredTask:
    name: str
    recipe: Recipe
    load: Callable[[Recipe, Path], Iterator[Holdout]]
    metric: str = "RMSE"

    def splits(self, data: Path = DATA) -> list[Holdout]:
        return list(self.load(self.recipe, data))

    def error(self, estimates: np.ndarray, truth: np.ndarray) -> float:
        errors = (estimates - truth).astype(float)
        return float(np.mean(np.abs(errors)) if self.metric == "MAE" else np.sqrt(np.mean(errors**2)))


def replayed(recipe: Recipe, split: Holdout) -> tuple[np.recarray, Trained]:
    """Trains, loads the exported file, and replays the test rows through it."""
    trained = train(recipe, split.train)
    sensor = Sensor.from_bytes(trained.content)
    return sensor.replay(split.test.select(sensor.tags)), trained


def shares(results: np.recarray, truth: np.ndarray) -> tuple[float, float, float]:
    """Of the scored rows, those with a value and the good ones; of those, the ones within the interval."""
    results, truth = results[np.isfinite(truth)].view(np.recarray), truth[np.isfinite(truth)]
    good, within = results.grade == Grade.GOOD, (results.lower <= truth) & (truth <= results.upper)
    return np.isfinite(results.value).mean(), good.mean(), within[good].mean() if good.any() else np.nan


def real_readings(recipe: Recipe, table: Table, name: str) -> np.ndarray:
    """A tag's readings, NaN while its flag is set and during its recovery."""
    tag = recipe.tag(name)
    if not tag.hold_when:
        return table[name]
    recovery = recipe.scans(tag.recovery)
    held = maximum_filter1d(table[tag.hold_when], recovery + 1, origin=recovery // 2)
    return np.where(held == 0, table[name], np.nan)


def _scr(recipe: Recipe, data: Path) -> Iterator[Holdout]:
    def read(file: str, names: list[str]) -> Table:
        return read_table([data / "scr-reference" / f"{file}.csv.gz"], recipe, recipe.columns_of(names))

    test, ahead = read("test", recipe.tag_names()), -recipe.horizon_scans
    real = real_readings(recipe, test, recipe.target)
    unpurged = read("test-unpurged", [f"{recipe.target}_unpurged"]).values[:, 0]
    truths = {
        "clear": np.where(np.isfinite(real), shifted(real, ahead), np.nan),
        "purge": np.where(np.isnan(real), shifted(unpurged, ahead), np.nan),
    }
    for truth in truths.values():
        truth[:SKIPPED_ROWS] = np.nan
    yield Holdout(read("train", recipe.tag_names()), test, truths)


def _numbers(path: Path, names: list[str], **layout: Any) -> Table:
    return Table(tuple(names), np.loadtxt(path, np.float32, **layout))


def cut(recipe: Recipe, table: Table, train_rows: int | None = None) -> Holdout:
    """The whole record is replayed, so that the delay buffers are full when the scored rows begin."""
    train_rows = train_rows or int(LEARNT_SHARE * len(table))
    truth = shifted(real_readings(recipe, table, recipe.target), -recipe.horizon_scans)
    truth[:train_rows] = np.nan
    return Holdout(table.rows(slice(train_rows)), table, {"": truth})


def _turbine(recipe: Recipe, data: Path) -> Iterator[Holdout]:
    years = [
        np.loadtxt(data / "gas-turbine" / f"gt_{year}.csv", np.float32, delimiter=",")
        for year in range(2011, 2016)
    ]
    yield cut(recipe, Table(tuple(TURBINE), np.vstack(years)), sum(map(len, years[:3])))


def _series(
    file: str, names: list[str], train_rows: int, recipe: Recipe, data: Path, **layout: Any
) -> Iterator[Holdout]:
    yield cut(recipe, _numbers(data / file, names, skiprows=1, **layout), train_rows)


def _numbered(file: str, recipe: Recipe, data: Path, **layout: Any) -> Iterator[Holdout]:
    """A record with no header, whose tags are c1, c2 and so on."""
    names = recipe.tag_names()
    yield cut(recipe, _numbers(data / file, names, usecols=[int(name[1:]) - 1 for name in names], **layout))


def _headed(file: str, recipe: Recipe, data: Path, missing: Sequence[float] = ()) -> Iterator[Holdout]:
    cells = pl.read_csv(data / file, infer_schema=False).rename(str.strip).filter(pl.first().is_not_null())
    names = recipe.tag_names()
    numbers = cells.select(pl.col(names).str.strip_chars().cast(pl.Float32, strict=False)).to_numpy(order="c")
    yield cut(recipe, Table(tuple(names), np.where(np.isin(numbers, missing), np.nan, numbers)))


def _cases(folder: str, recipe: Recipe, data: Path) -> Iterator[Holdout]:
    table = _numbers(data / folder / "data.txt", [*recipe.inputs, recipe.target])
    for rows in np.loadtxt(data / folder / "test_rows.txt", int):
        test = table.rows(rows)
        yield Holdout(table.rows(np.setdiff1d(np.arange(len(table)), rows)), test, {"": test[recipe.target]})


def _recipe(target: str, inputs: list[str], **keys: Any) -> Recipe:
    return Recipe.model_validate({"target": target, "inputs": inputs, **keys})


def _scr_recipe(target: str, inputs: list[str], horizon: str, **tags: dict[str, str]) -> Recipe:
    keys = {"time": "time", "period": "10s", "max_delay": "600s", "feedback": True}
    return _recipe(target, inputs, horizon=horizon, tags=tags, **keys)


_INLET = {"hold_when": "purge_in", "recovery": "60s"}
_OUTLET = {"hold_when": "purge_out", "recovery": "60s"}
_U = [f"u{number}" for number in range(1, 8)]
_ENGINE = ["c1", "c2", "c3", "c4", "c5"]
_engine = partial(_numbered, "engine-nox/gengine1-61.csv.gz", delimiter=",")
_air = partial(_headed, "air-nox/AirQualityUCI.csv", missing=[-200])
_RIVER = ["temp", "cond", "ph", "turb", "stage"]
_river = partial(_headed, "river/MainStreet2019.csv.gz", missing=[-9999, 7999])
_RECORDS = [
    ScoredTask("engine", _recipe("c10", _ENGINE, period="0.1s", max_delay="6s"), _engine),
    ScoredTask(
        "engine-ahead",
        _recipe("c10", _ENGINE, period="0.1s", max_delay="6s", horizon="2s", feedback=True),
        _engine,
    ),
    ScoredTask("air", _recipe("NOx(GT)", AIR, period="1h", max_delay="3h"), _air),
    ScoredTask("air-feedback", _recipe("NOx(GT)", AIR, period="1h", max_delay="24h", feedback=True), _air),
    ScoredTask(
        "glass-furnace",
        _recipe("c5", ["c2", "c3", "c4"], period="1min", max_delay="50min"),
        partial(_numbered, "glass-furnace/glassfurnace.dat"),
    ),
    ScoredTask(
        "tower", _recipe("VapourPressure", TOWER.split()), partial(_headed, "tower/dist_tower_na.csv")
    ),
    ScoredTask(
        "digester",
        _recipe("Y-Kappa", DIGESTER.split(), period="1h", max_delay="2h"),
        partial(_headed, "digester/kamyr-digester.csv"),
    ),
    ScoredTask(
        "heater-ahead",
        _recipe("T1", ["Q1"], period="1s", max_delay="60s", horizon="60s", feedback=True),
        partial(_headed, "heater/TCLab_train_data.txt"),
    ),
]
_OTHERS = [
    ScoredTask(
        "scr-inlet",
        _scr_recipe("nox_in", BOILER, "70s", nox_in=_INLET),
        _scr,
    ),
    ScoredTask(
        "scr-outlet",
        _scr_recipe(
            "nox_out",
            [*BOILER, "nox_in", "nh3"],
            "120s",
            nox_in=_INLET,
            nox_out=_OUTLET,
            nh3={"effect": "negative"},
        ),
        _scr,
    ),
    ScoredTask("turbine-static", _recipe("NOX", TURBINE[:9], period="1h", max_delay="0s"), _turbine, "MAE"),
    ScoredTask(
        "turbine-ahead",
        _recipe("NOX", TURBINE[:9], period="1h", horizon="1h", feedback=True),
        _turbine,
        "MAE",
    ),
    ScoredTask(
        "debutanizer",
        _recipe("y", _U, period="1min", horizon="4min", feedback=True),
        partial(_series, "debutanizer/Debutanizer_Column_Data.txt", [*_U, "y"], 1600),
    ),
    ScoredTask(
        "sru",
        _recipe("so2", _U[:5], period="1min"),
        partial(_series, "sru/SRU_data.txt", [*_U[:5], "h2s", "so2"], 8009),
    ),
    ScoredTask(
        "gas-furnace",
        _recipe("co2", ["gas_rate"], period="9s", horizon="9s", feedback=True),
        partial(_series, "gas-furnace/gas-furnace.csv", ["gas_rate", "co2"], 207, delimiter=","),
    ),
    ScoredTask("river", _recipe("do", _RIVER, period="15min"), _river),
    ScoredTask("concrete", _recipe(CONCRETE[-1], CONCRETE[:-1]), partial(_cases, "concrete")),
    ScoredTask("yacht", _recipe(YACHT[-1], YACHT[:-1]), partial(_cases, "yacht")),
]
RECORDS = [task.name for task in _RECORDS]  # as they were logged, with their gaps and drift
TASKS = {task.name: task for task in (*_RECORDS, *_OTHERS)}
