"""A simulated export as a plant would hand it over: 300 tags, dirt, followers and leaks, in no helpful order.

python -m benchmarks.accuracy.raw_export export.csv
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from scipy.signal import lfilter

from fluesense_trainer.data.table import Table
from fluesense_trainer.simulator.plant import Plant

PERIOD_S = 10.0
DIRT = (
    "calibration:nox_out,at=10h",
    "calibration:nox_in,at=10.5h",
    "plc-stop,at=21h,for=6h",
    "shutdown,at=38h,for=12h",
)
# The simulator's name: KKS code, description and unit.
TAGS = {
    "load": ("10MKA10CE001", "机组负荷", "MW"),
    "coal": ("10HFB00CF901", "总给煤量", "t/h"),
    "feeder_amps": ("10HFB10CE001", "给煤机电流", "A"),
    "air": ("10HLA00CF901", "总风量", "t/h"),
    "flue_flow": ("10HNA10CF001", "烟气流量", "kNm3/h"),
    "o2": ("10HNA10CQ101", "省煤器出口氧量", "%"),
    "o2_scr": ("10HSA10CQ102", "SCR入口氧量", "%"),
    "sofa": ("10HHL50CG001", "燃尽风门开度", "%"),
    "top_mill": ("10HFC60AJ001", "F磨运行", "-"),
    "gas_temp": ("10HSA10CT001", "SCR入口烟温", "℃"),
    "furnace_pa": ("10HBK10CP001", "炉膛负压", "Pa"),
    "ambient": ("10UHA00CT001", "环境温度", "℃"),
    "nox_in": ("10HSA10CQ001", "SCR入口NOx浓度", "mg/Nm3"),
    "nox_out": ("10HSA20CQ001", "SCR出口NOx浓度", "mg/Nm3"),
    "purge_in": ("10HSA10CQ001XB01", "入口CEMS反吹", "-"),
    "purge_out": ("10HSA20CQ001XB01", "出口CEMS反吹", "-"),
    "setpoint": ("10HSA20DQ001", "出口NOx设定值", "mg/Nm3"),
    "nh3": ("10HSJ30CF001", "喷氨流量", "kg/h"),
    "nh3_valve": ("10HSJ30CG001", "喷氨调节阀开度", "%"),
    "deviation": ("10HSA20FQ901", "出口NOx偏差", "mg/Nm3"),
    "efficiency": ("10HSA20FQ902", "脱硝效率", "%"),
    "corrected": ("10HSA20FQ903", "出口NOx折算浓度", "mg/Nm3"),
    "mean": ("10HSA20FQ904", "出口NOx五分钟均值", "mg/Nm3"),
    "stack": ("10HNE10CQ001", "烟囱NOx浓度", "mg/Nm3"),
    "slip": ("10HSA20CQ002", "氨逃逸", "ppm"),
}
LEAKS = ("deviation", "efficiency", "corrected", "mean")


@dataclass(frozen=True)
class RawExport:
    table: Table  # under the simulator's names, with the bystanders first
    headers: dict[str, tuple[str, str, str]]

    def write(self, path: Path, style: str = "both") -> dict[str, str]:
        """With KKS codes over descriptions and units, or only `kks` or `chinese`. Gives each tag's name."""
        code, description, unit = zip(("时间", "描述", "单位"), *self.headers.values(), strict=True)
        chinese = ("时间", *description[1:])
        rows = {"both": [code, description, unit], "kks": [code], "chinese": [chinese]}[style]
        frame = pl.from_numpy(self.table.values, orient="row").fill_nan(None)
        with path.open("wb") as stream:
            stream.write("".join(",".join(row) + "\n" for row in rows).encode("gb18030"))
            stream.flush()
            frame.insert_column(0, pl.Series("time", self.table.time)).write_csv(
                stream, include_header=False, float_precision=2, datetime_format="%Y-%m-%d %H:%M:%S"
            )
        return dict(zip(self.table.names, rows[0][1:], strict=True))


def raw_export(
    number: int = 1, seed: int = 1, days: float = 7, tags: int = 300, faults: Sequence[str] = DIRT
) -> RawExport:
    """The bystanders' make-up depends on the plant's `number`, so another `seed` is its later history."""
    history = Plant(number, seed, PERIOD_S, parts=["scr"], step_tests=False, faults=faults).history(days)
    make_up, random = np.random.default_rng(number), np.random.default_rng([number, seed])
    rows = len(history)

    def lagged(values: np.ndarray, lag_s: float) -> np.ndarray:
        keep = np.exp(-PERIOD_S / lag_s)
        return values[0] + lfilter([1 - keep], [1, -keep], values - values[0])

    def wander(time_s: float) -> np.ndarray:
        keep = np.exp(-PERIOD_S / time_s)
        return lfilter([np.sqrt(1 - keep**2)], [1, -keep], random.normal(size=rows))

    columns, headers = {}, {}
    share = np.nan_to_num(history["load"], nan=500) / 660
    for index in range(tags - len(TAGS)):
        if index % 10 == 9:  # a drive that follows nothing
            values = (
                make_up.uniform(20, 90) + 3 * wander(make_up.uniform(300, 9000)) + random.normal(0, 0.3, rows)
            )
            header = f"10LAC{index:03}CE001", f"辅机电流{index}", "A"
        else:
            heat = lagged(np.minimum(4 * share, 0.85 + 0.15 * share), make_up.uniform(200, 2400))
            values = make_up.uniform(380, 590) * heat + 3 * wander(5000) + random.normal(0, 0.2, rows)
            header = f"10HAH{index:03}CT001", f"过热器壁温{index}", "℃"
        columns[f"bystander_{index}"], headers[f"bystander_{index}"] = values.round(1), header

    outlet = history["nox_out"].astype(float)
    stack = lagged(np.roll(history["nox_out_true"].astype(float), 20), 60) + random.normal(0, 0.4, rows)
    with np.errstate(all="ignore"):
        derived = {
            "deviation": outlet - history["setpoint"],
            "efficiency": (100 * (1 - outlet / history["nox_in"])).clip(-100, 100),
            "corrected": (outlet * 15 / (21 - history["o2_scr"])).clip(0, 1000),
            "mean": np.convolve(outlet, np.ones(30) / 30)[:rows],
            "stack": stack,
            "slip": lagged(history["slip_true"].astype(float), 120) + random.normal(0, 0.1, rows),
        }
    for name in make_up.permutation(list(TAGS)).tolist():
        columns[name], headers[name] = derived[name] if name in derived else history[name], TAGS[name]
    values = np.column_stack(list(columns.values())).astype(np.float32)
    # While the PLC is stopped, the historian repeats every tag.
    stopped = np.append(False, (np.diff(history.select(["load", "coal", "air"]), axis=0) == 0).all(axis=1))
    values = values[np.maximum.accumulate(np.where(stopped, 0, np.arange(rows)))]
    return RawExport(Table(tuple(columns), values, history.time), headers)


if __name__ == "__main__":
    raw_export().write(Path(sys.argv[1]))
