"""Who is blamed, and what that costs, while the PLC shares the failed instrument and heeds only the bits."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from benchmarks.scorecard.cases import LASTING_H, Case
from benchmarks.scorecard.control import more_hours_over
from benchmarks.scorecard.figures import Row
from benchmarks.scorecard.models import trained_model
from benchmarks.scorecard.rigs import Rig, SimulatedRig
from benchmarks.scorecard.runs import HOUR, MINUTE, PERIOD_S, WARM_UP_H, Run
from fluesense._scan import Grade
from fluesense_trainer.simulator.upsets import dirt

WRONG = 15.0  # mg/Nm3
BLAMING_KINDS = ("frozen",)  # they blame a tag without listing it as suspect
UNEXPLAINED = "unexplained"
APART_SCANS = 10 * MINUTE  # alarms that are closer count as one
DROPOUT_PPM, GRACE_SCANS = 0.05, 30 * MINUTE
WEEK_H, DIRTY_DAYS = 168, 90
NUISANCES = (
    "spike:{inlet},every=131min",
    "spike:{target},every=173min",
    "lost-polls",
    "mill-trip,at=7h,every=41h",
)


def episodes(flags: np.ndarray, apart_scans: int = APART_SCANS) -> int:
    at = np.flatnonzero(flags)
    return int(np.sum(np.diff(at) > apart_scans + 1)) + bool(len(at))


def blamed(rig: Rig, run: Run) -> dict[str, np.ndarray]:
    """When each tag was blamed, but for a slip analyser that has just dropped out, which deserves it."""
    times: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(run.said), bool))
    for scan, (suspects, fault) in enumerate(zip(run.said.suspects, run.said.fault, strict=True)):
        for tag, _ in (*suspects, fault) if fault and fault.kind in BLAMING_KINDS else suspects:
            times[tag][scan] = True
    for tag in times.keys() & {side.slip for side in rig.sides}:
        dropped = (
            np.convolve(run.table[tag] < DROPOUT_PPM, np.ones(GRACE_SCANS))[: len(run.said)]
            > GRACE_SCANS / 30
        )
        times[tag] &= ~dropped
    return times


def good_but_wrong_min(rig: Rig, run: Run) -> float:
    """Good, while all that a healthy analyser shows up to the horizon is far off and outside the interval."""
    scans, said = round(rig.horizon_s / PERIOD_S) + 1, run.said
    least, most = (
        each(run.healthy, scans, origin=-(scans // 2)) for each in (minimum_filter1d, maximum_filter1d)
    )
    wrong = (least > np.fmax(said.value + WRONG, said.upper)) | (
        most < np.fmin(said.value - WRONG, said.lower)
    )
    return float(np.sum((wrong & (said.grade == Grade.GOOD))[:-scans]) / MINUTE)


def blame(rig: Rig, case: Case, run: Run) -> tuple[dict[str, float], str]:
    """From a run that begins at the onset. Also gives the minutes for which each tag was blamed."""
    times, lasting = blamed(rig, run), LASTING_H * HOUR
    note = ", ".join(f"{tag} {each.sum() / MINUTE:.0f} min" for tag, each in times.items())
    nobody = np.zeros(len(run.said), bool)
    if not case.tag:
        return {
            "event_blame_min": np.any([nobody, *(times[tag] for tag in rig.analysers)], axis=0).sum() / MINUTE
        }, note
    right = times.pop(case.tag, nobody)
    measures = {"wrong_tag": np.any([nobody, *times.values()], axis=0)[:lasting].mean()}
    if case.separable:
        layout = "two_sides" if len(rig.sides) == 2 else "one_side" if rig.sides[0].outlet else "lone"
        measures[f"right_tag_{layout}"] = right[:lasting].mean()
        measures["detect_min"] = np.flatnonzero(right).min(initial=lasting) / MINUTE
        if right[lasting - 1]:
            measures["trust_min"] = (np.flatnonzero(right)[-1] + 1 - lasting) / MINUTE
    return measures, note


def faults_and_events(rig: Rig, cases: Sequence[Case]) -> Iterator[Row]:
    model = trained_model(rig)
    for case in cases:
        settings = case.hours, [case.fault], case.weather
        run, own = (
            rig.run(model.sensor(), *settings).after(case.onset_h),
            rig.own(*settings).after(case.onset_h),
        )
        measures, note = blame(rig, case, run)
        wrong = (
            "event_wrong_min" if not case.tag else "fault_wrong_min" if case.separable else "other_wrong_min"
        )
        measures[wrong] = good_but_wrong_min(rig, run)
        measures["worst_hour"] = run.hours.max() - max(own.hours.max(), rig.setpoint)
        yield Row(case.name, measures, note)


def healthy_week(rig: Rig) -> Iterator[Row]:
    """Our own plants also have spikes, lost polls and mill trips in it."""
    tags = {"inlet": rig.sides[0].inlet, "target": rig.target}
    nuisances = [each.format(**tags) for each in NUISANCES if isinstance(rig, SimulatedRig)]
    model = trained_model(rig)
    run = rig.run(model.sensor(), WARM_UP_H + WEEK_H, nuisances, weather=100).after()
    times = blamed(rig, run)
    times[UNEXPLAINED] = np.array([bool(each) and each.kind == UNEXPLAINED for each in run.said.fault])
    alarms = +Counter({tag: episodes(each) for tag, each in times.items()})
    measures = {"false_alarms": alarms.total()} | ({} if model.refusal else {"week_service": run.service})
    yield Row("healthy week", measures, ", ".join(f"{tag} {count}×" for tag, count in alarms.items()))


def dirty_months(rig: SimulatedRig) -> Iterator[Row]:
    """Service counts while the boiler burns, and so through a stopped PLC and a stuck analyser too."""
    settings = 24 * DIRTY_DAYS, dirt(rig.drawn.part == "unit"), 101
    ageing = rig.with_ageing()
    run, own = ageing.run(trained_model(rig).sensor(), *settings), ageing.own(*settings)
    dosed = run.table["reagent_true"] > 1
    yield Row("", {"dirty_service": run.served[dosed].mean(), "dirty_hours_over": more_hours_over(run, own)})
