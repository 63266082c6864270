"""Instruments that fail, and healthy plants that only look so: a seeded campaign in closed loop.

Each figure is the worst of its runs, with the median in brackets. The kiln's are scaled to a set point of 40.
"""

import argparse
import copy
from dataclasses import replace
from functools import cache, partial

import numpy as np

from benchmarks import campaign, rigs
from benchmarks.campaign import (
    DROPS,
    HOUR_S,
    PLCS,
    STEADY_S,
    SWINGS,
    USABLE,
    WARM_UP_S,
    ClosedLoop,
    Criterion,
    Runs,
    Scores,
    Trace,
    Trials,
    lasting_run,
    service,
)
from benchmarks.rigs import Rig
from fluesense._scan import Bit

PLANTS = ("scr1", "scr2", "scr3", "scr4", "ozone1", "kiln1")
TABLES = ("faults", "nuisances", "alarms", "shutdown", "estimates", "histories")
WRONG, MOVED = 15, 25  # mg/Nm3: an outlet's error, and an inlet estimate's distance from the healthy one
FAULT_S, AFTER_S = 3 * HOUR_S, HOUR_S + STEADY_S
ONSETS_APART_S = 2.3 * HOUR_S
NUISANCE_S = 18 * HOUR_S
ABRUPT, CREEPING = 3, 10  # minutes for which a fault may pass as good

# A case's fault, and the minutes that it may pass. Each begins at an onset and lasts three hours.
OUTLET_FAULTS = {
    "outlet stuck": ("stuck:{outlet}", CREEPING),
    "outlet frozen": ("frozen:{outlet}", CREEPING),
    "outlet near zero": ("zero:{outlet}", ABRUPT),
    "outlet in ppm": ("scaled:{outlet}", ABRUPT),
    "outlet high": ("scaled:{outlet},size=1.6", ABRUPT),
    "outlet on test gas": ("calibration:{outlet},for=20min", ABRUPT),
    "inlet stuck": ("stuck:{inlet}", CREEPING),
    "inlet 20% low": ("scaled:{inlet},size=0.8", ABRUPT),
    "inlet near zero": ("zero:{inlet}", ABRUPT),
    "inlet on test gas": ("calibration:{inlet},for=20min", ABRUPT),
    "meter stuck": ("stuck:{reagent}", CREEPING),
    "meter 30% low": ("scaled:{reagent},size=0.7", ABRUPT),
    "gas flow stuck": ("stuck:{gas}", CREEPING),
    "load stuck": ("stuck:{load}", CREEPING),
    "O2 stuck": ("stuck:{o2}", CREEPING),
    "fuel drifts 10%": ("drift:{fuel},size=1.1,over=2h,for=3h", CREEPING),
    "PLC stops": ("plc-stop", 1),
}
ESTIMATE_FAULTS = {
    "inlet": ("inlet stuck", "inlet 20% low", "inlet on test gas", "load stuck", "fuel drifts 10%"),
    "blind": ("load stuck", "O2 stuck", "fuel drifts 10%", "PLC stops"),
}
NUISANCES = {
    "none": [],
    "spikes in O2": ["spike:{o2}"],
    "spikes in load": ["spike:{load}"],
    "spikes in the inlet": ["spike:{inlet}"],
    "spikes in the outlet": ["spike:{outlet}"],
    "spikes in the meter": ["spike:{reagent}"],
    "lost polls": ["lost-polls"],
    "link drops": ["link-drop,at=2.5h"],
    "coarse damper": ["coarse:{damper}"],
    "slow inlet": ["slow:{inlet}"],
    "slow outlet": ["slow:{outlet}"],
    "smoothed analysers": ["smoothed:{inlet}", "smoothed:{outlet}"],
    "mill trips": ["mill-trip,at=2.5h"],
    "load 30% of its span below": ["load,size={low},at=3h,every=9h"],
    "load far below": ["load,size={far_low},at=3h,every=9h"],
    "scanning outlet": ["scanning:{outlet}"],
    "sticking valve": ["sticking"],
}
FAR_OUTSIDE, NO_BAR = ("load far below",), ("sticking valve",)
HISTORIES = {
    "one-minute means": ("averaged",),
    "daily calibrations": ("calibration:{outlet},at=10h", "calibration:{inlet},at=10.5h"),
    "a shutdown": ("shutdown,at=20h",),
    "a scanning outlet": ("scanning:{outlet}",),
    "six frozen hours": ("plc-stop,at=20h,for=6h",),
}
WRONG_MIN, NOTICED, BEYOND, BACK = "Good but wrong, min", "Noticed, min", "Outlet beyond PI's", "Back, min"


@cache
def onsets(rig: Rig, kind: str, count: int, plc: str) -> list[tuple[str, ClosedLoop, Trace]]:
    """Copies of a healthy loop, each with how it would go on. Of every four, two are inside a purge."""
    hours = 12 + 7 * count
    loop, found = ClosedLoop(rig, rig.plant(hours), rig.sensor(kind), plc), []
    loop.run(WARM_UP_S)
    for place in range(count):
        row = loop.run(ONSETS_APART_S).rows[-1]
        hold = {1: "outlet_hold", 3: "inlet_hold"}.get(place % 4)
        while hold and not row[rig.tags[hold]]:
            row = loop.run(60).rows[-1]
        branch = replace(loop, plant=copy.deepcopy(loop.plant), sensor=rig.sensor(kind))
        branch.sensor.restore(loop.sensor.state())
        healthy = branch.branch("lost-polls,size=0", FAULT_S + AFTER_S) if kind != "outlet" else None
        found.append((f"{rig.name} onset {place}" + f" ({hold})" * bool(hold), branch, healthy))
    return found


@cache
def healthy_outlet(rig: Rig, count: int) -> np.ndarray:
    return rig.baseline(12 + 7 * count)[f"{rig.tags['outlet']}_true"]


def wrong_outlet(trace: Trace, horizon_scans: int) -> np.ndarray:
    """Against what a healthy analyser would have read."""
    truth = trace[f"{trace.rig.tags['outlet']}_unpurged"][horizon_scans:]
    errors = np.abs(trace.of("value")[: len(truth)] - truth) * trace.rig.scale
    return trace.good[: len(truth)] & (errors > WRONG)


def fault_runs(plants: list[Rig], fault: str, kind: str, options: argparse.Namespace) -> Runs:
    for rig in plants:
        upset = rig.upset(fault)
        for place, (label, loop, healthy) in enumerate(onsets(rig, kind, options.onsets, options.plc)):
            if upset.tag not in ("", *loop.sensor.tags) or options.onset not in (None, place):
                continue
            trace = loop.branch(f"{fault},at=0", upset.for_s + AFTER_S)
            during = slice(trace.scans(upset.for_s))
            named = np.array([bool(each) and each.tag == upset.tag for each in trace.faults])
            scores: Scores = {
                NOTICED: trace.minutes_until((named | ~trace.good)[during]),
                BACK: trace.minutes_to_service(upset.for_s),
                "Serving meanwhile": float(trace.serving[during].mean()),
                "Named": trace.named(during) or "nothing",
            }
            if healthy is None:
                tuned = trace.alongside(healthy_outlet(rig, options.onsets))
                ours, theirs = (trace.means(each, 600).max() for each in (trace.outlet, tuned))
                scores[BEYOND] = (ours - theirs) * rig.scale
                wrong = wrong_outlet(trace, loop.sensor.manifest.horizon_scans)
            else:
                moved = np.abs(trace.of("value") - healthy.of("value")[: len(trace.rows)])
                wrong = trace.good & (moved > MOVED * rig.inlet_level / Rig.inlet_level)
            yield label, scores | {WRONG_MIN: trace.minutes(wrong)}, trace


def fault_trials(plants: list[Rig], name: str, kind: str, options: argparse.Namespace) -> Trials:
    fault, minutes = OUTLET_FAULTS[name]
    criteria = {
        WRONG_MIN: Criterion(minutes),
        NOTICED: Criterion(1 if fault == "plc-stop" else None),
        BACK: Criterion(30),
    }
    criteria |= {BEYOND: Criterion(8, "+.1f")} if kind == "outlet" else {}
    criteria["Serving meanwhile"] = Criterion(None, ".0%", True)
    title = {"outlet": "", "inlet": "inlet model: ", "blind": "no feedback: "}[kind] + name
    tag = fault.partition(":")[2].partition(",")[0]
    return Trials(title, partial(fault_runs, plants, fault, kind, options), criteria, tag)


def nuisance_runs(plants: list[Rig], faults: list[str], seconds: float = NUISANCE_S) -> Runs:
    for rig in plants:
        trace, tuned = lasting_run(rig, faults, seconds)
        yield rig.name, service(trace, tuned), trace


def nuisance_criteria(name: str) -> dict[str, Criterion]:
    usable, swings = (None, 1.1) if name in FAR_OUTSIDE else (None, None) if name in NO_BAR else (0.98, 0.55)
    return {USABLE: Criterion(usable, ".1%", True), DROPS: Criterion(), SWINGS: Criterion(swings, ".2f")}


def alarm_runs(plants: list[Rig], faults: list[str], days: float) -> Runs:
    for rig in plants:
        trace, _ = lasting_run(rig, faults, days * 24 * HOUR_S)
        alarmed = ~trace.serving | (trace.of("bits") & Bit.INSTRUMENT_SUSPECT > 0)
        scores = {
            "A week": campaign.episodes(alarmed, trace.scans(STEADY_S)) * 7 / days,
            USABLE: float(trace.serving.mean()),
        }
        yield rig.name, scores | {"Named": trace.named(alarmed)}, trace


def shutdown_runs(plants: list[Rig]) -> Runs:
    """Six hours from the order to stop. The plant has restarted once its reagent flows again."""
    for rig in plants:
        trace, tuned = lasting_run(rig, ["shutdown,at=3h,for=6h"], 14 * HOUR_S)
        flow = trace[rig.tags["flow_true"]]
        stopped = flow < 0.01 * flow[0]
        restart = int(np.flatnonzero(stopped)[-1])
        later = slice(restart + trace.scans(HOUR_S), None)
        ours, theirs = (
            rigs.rms(each[later] - rig.setpoint)
            for each in (trace.outlet, trace.alongside(tuned[f"{rig.tags['outlet']}_true"]))
        )
        scores = {
            "Good while stopped, min": trace.minutes(trace.good & stopped),
            WRONG_MIN: trace.minutes(wrong_outlet(trace, rig.sensor().manifest.horizon_scans)),
            BACK: trace.minutes_to_service(restart * trace.period_s),
            "Swings from an hour after ÷ PI's": ours / theirs,
            "Retraining due, min": trace.minutes(trace.of("bits") & Bit.RETRAINING_DUE > 0),
        }
        yield rig.name, scores, trace


def tables(plants: list[Rig], options: argparse.Namespace) -> dict[str, tuple[str, list[Trials]]]:
    days = 1 if options.quick else options.healthy_days
    alarm_criteria = {"A week": Criterion(1), USABLE: Criterion(0.98, ".2%", True)}
    shutdown_criteria = {
        "Good while stopped, min": Criterion(ABRUPT),
        WRONG_MIN: Criterion(ABRUPT),
        BACK: Criterion(),
    }
    shutdown_criteria |= {
        "Swings from an hour after ÷ PI's": Criterion(0.55, ".2f"),
        "Retraining due, min": Criterion(0),
    }
    return {
        "faults": (
            f"Faults under advice. When it takes over, the PLC {PLCS[options.plc]}.",
            [fault_trials(plants, name, "outlet", options) for name in OUTLET_FAULTS],
        ),
        "nuisances": (
            "Healthy plants. The PI that they are set beside has clean readings.",
            [
                Trials(name, partial(nuisance_runs, plants, faults), nuisance_criteria(name))
                for name, faults in NUISANCES.items()
            ],
        ),
        "alarms": (
            "False alarms: advice lost, or an instrument called suspect",
            [
                Trials(name, partial(alarm_runs, plants, faults, days), alarm_criteria)
                for name, faults in (("healthy", []), ("steady load", ["load,size=0.85,at=0,for=ever"]))
            ],
        ),
        "shutdown": (
            "A shutdown, with no `run_when`",
            [Trials("shutdown", partial(shutdown_runs, plants), shutdown_criteria)],
        ),
        "estimates": (
            "Faults under a model of the inlet",
            [
                fault_trials(plants, name, kind, options)
                for kind, names in ESTIMATE_FAULTS.items()
                for name in names
            ],
        ),
        "histories": (
            "Trained on a dirty history, and run on clean readings",
            [
                Trials(
                    name,
                    partial(nuisance_runs, [replace(rig, dirt=dirt) for rig in plants], []),
                    nuisance_criteria(name),
                )
                for name, dirt in HISTORIES.items()
            ],
        ),
    }


def parser() -> argparse.ArgumentParser:
    parser = campaign.parser(__doc__, TABLES, 4)
    parser.add_argument(
        "--plc", choices=PLCS, default="told", help="what it knows of faults when it takes over"
    )
    parser.add_argument("--onsets", type=int, default=4, help="of each fault on each plant")
    parser.add_argument("--onset", type=int, help="only this one, from 0")
    parser.add_argument("--healthy-days", type=float, default=7)
    parser.add_argument("--roles", action="store_true", help="name inlet and gas_flow in the recipe")
    parser.add_argument("--history", choices=HISTORIES, help="train every model on this")
    return parser


def main() -> None:
    options = parser().parse_args()
    plants = campaign.chosen(options, PLANTS, roles=options.roles, dirt=HISTORIES.get(options.history, ()))
    campaign.report_all(tables(plants, options), options)


if __name__ == "__main__":
    main()
