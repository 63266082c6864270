"""The scorecard's figures: how each comes from the plants' measures, and what it must reach."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

Measures = Mapping[str, float]
# Another processor rounds differently, and a closed loop makes the most of that. So a figure may move by
# this share of itself, and one that is near zero by so much in its own unit.
SLACK = 0.03
NOISE = {"offset": 0.1, "slip_fresh_shift": 0.1, "worst_hour": 1.0, "service": 0.001, "week_service": 0.001}
NOISE |= dict.fromkeys(["detect_min", "trust_min", "event_wrong_min", "fault_wrong_min"], 0.5)


class Row(NamedTuple):
    """What one run on one plant measured."""

    case: str
    measures: Measures
    note: str = ""


@dataclass(frozen=True)
class Figure:
    title: str
    measure: str
    over: Literal["worst", "median", "mean"]
    must: float | None = None
    form: str = ".2f"
    more_is_better: bool = False
    is_time: bool = False  # it depends on the machine, so it is shown and never recorded

    def value(self, rows: Iterable[Measures]) -> float | None:
        values = [row[self.measure] for row in rows if self.measure in row]
        worst = np.min if self.more_is_better else np.max
        return (
            float({"worst": worst, "median": np.median, "mean": np.mean}[self.over](values))
            if values
            else None
        )

    def text(self, value: float | None) -> str:
        return "" if value is None else format(value, self.form)

    def shortfall(self, value: float, bar: float) -> float:
        return bar - value if self.more_is_better else value - bar

    def is_worse(self, value: float, recorded: float) -> bool:
        """By more than the slack, and by enough to show. A share counts by what it lacks."""
        size = 1 - recorded if self.more_is_better else abs(recorded)
        slack = max(SLACK * size, NOISE.get(self.measure, 0))
        return not self.shortfall(value, recorded) <= slack and self.text(value) != self.text(recorded)


def share(title: str, measure: str, over: Literal["worst", "mean"], must: float | None = None) -> Figure:
    return Figure(title, measure, over, must, ".1%", more_is_better=True)


CONTROL = (
    Figure("RMS ÷ the tuned PID's", "rms", "median", 0.60),
    Figure("RMS ÷ the tuned PID's", "rms", "worst", 0.75),
    Figure("... where the reagent cannot go lower", "rms_at_least_output", "worst"),
    Figure("Travel ÷ the PID's", "travel", "median"),
    Figure("Travel ÷ the PID's", "travel", "worst", 1.3),
    Figure("RMS ÷ greybox.py's at equal travel", "against_greybox", "median", 0.95),
    Figure("RMS ÷ greybox.py's at equal travel", "against_greybox", "worst"),
    Figure("Mean offset, mg/Nm³", "offset", "median"),
    Figure("Mean offset, mg/Nm³", "offset", "worst", 0.4),
    Figure("Hours over the limit, less the PID's", "hours_over", "worst", 0, ".0f"),
    Figure("Plants refused", "refused", "mean", 0.05, ".0%"),
    share("Advice usable", "service", "mean", 0.99),
    share("Advice usable", "service", "worst", 0.99),
    Figure("From 4, 8, 10 and 14 days: the worst RMS ÷ the best", "lengths", "worst", 1.15),
    Figure("Delivered RMS ÷ the report's promise", "promise", "median"),
    Figure("Delivered RMS ÷ the report's promise", "promise", "worst", 1.25),
    Figure("On a plant that the model does not fit, RMS ÷ the PID's", "misfit", "worst", 1.1),
    Figure("With one role left out, RMS ÷ the PID's", "left_out", "worst", 1.0),
    Figure("Numbered plants: RMS ÷ that of 0.2.0", "released_rms", "worst", 1.15),
    Figure("... with travel ÷ that of 0.2.0", "released_travel", "worst"),
    Figure("A unit's scan, µs of the processor", "scan_us", "worst", 100, ".0f", is_time=True),
    Figure(
        "Training a unit, seconds of the processor for a week",
        "training_s",
        "median",
        15,
        ".1f",
        is_time=True,
    ),
)
DIAGNOSIS = (
    share("Time with the right tag named: two sides", "right_tag_two_sides", "mean", 0.85),
    share("... diagnosis.py", "rival_right_tag_two_sides", "mean"),
    share("Time with the right tag named: one reactor, two analysers", "right_tag_one_side", "mean", 0.70),
    share("... diagnosis.py", "rival_right_tag_one_side", "mean"),
    share("Time with the right tag named: a lone analyser", "right_tag_lone", "mean"),
    Figure("Time with a wrong tag named", "wrong_tag", "mean", 0.03, ".1%"),
    Figure("... diagnosis.py", "rival_wrong_tag", "mean", None, ".1%"),
    Figure("Minutes that an analyser is blamed in a real event", "event_blame_min", "worst", 5, ".0f"),
    Figure("... diagnosis.py", "rival_event_blame_min", "worst", None, ".0f"),
    Figure("Minutes good but wrong: a real event", "event_wrong_min", "worst", 2, ".1f"),
    Figure("Minutes good but wrong: a separable fault", "fault_wrong_min", "worst", 10, ".0f"),
    Figure("Minutes good but wrong: any other fault", "other_wrong_min", "worst", None, ".0f"),
    Figure("False alarms a week", "false_alarms", "median", 0.5, ".1f"),
    Figure("False alarms a week", "false_alarms", "worst", 1, ".0f"),
    share("Advice usable in that week", "week_service", "worst"),
    Figure("Minutes to detect", "detect_min", "median", 6, ".1f"),
    Figure("... diagnosis.py", "rival_detect_min", "median", None, ".1f"),
    Figure("Minutes to trust again", "trust_min", "median", 8, ".1f"),
    Figure("... diagnosis.py", "rival_trust_min", "median", None, ".1f"),
    Figure(
        "The worst hour beyond the set point and the PLC's alone, mg/Nm³", "worst_hour", "worst", 3, ".1f"
    ),
    share("90 dirty days: advice usable", "dirty_service", "worst", 0.98),
    Figure(
        "90 dirty days: hours over the limit, less the PLC's alone", "dirty_hours_over", "worst", 0, ".0f"
    ),
)
SLIP = (
    Figure("Slip beyond its limit ÷ the PID's", "slip", "median"),
    Figure("Slip beyond its limit ÷ the PID's", "slip", "worst", 0.5),
    Figure("... ÷ that of a PID whose set point is 4 higher", "slip_raised", "worst", 1),
    Figure("Hours over the emission limit, less the PID's", "slip_hours_over", "worst", 0, ".0f"),
    Figure("On a fresh catalyst, slip_limit moves the mean by", "slip_fresh_shift", "worst", 0.5),
    Figure("The estimate's RMS error ÷ the mean slip", "slip_error", "worst", 0.25),
    Figure("... on the side that slips more", "slip_error_of_larger", "worst", 0.25),
    share("Its 90% interval covers, at least", "slip_covered", "worst", 0.85),
    Figure("... and at most", "slip_covered", "worst", 0.95, ".1%"),
    Figure("The error of a fall in activity over 90 days, in points", "activity_error", "worst", 5, ".1f"),
    Figure(
        "Sides with a fall that is missed, or found where there is none",
        "activity_misjudged",
        "worst",
        0,
        ".0f",
    ),
    Figure("From five tests by hand: slip beyond its limit ÷ the PID's", "by_hand_slip", "worst"),
    Figure("... the estimate's RMS error ÷ the mean slip", "by_hand_error", "worst"),
    share("... its 90% interval covers", "by_hand_covered", "worst"),
    Figure("A slip analyser's fault of 12 hours: minutes not named", "slip_unnamed_min", "worst", form=".0f"),
    Figure(
        "... minutes of advice lost, or with a bit of suspicion", "slip_fault_lost_min", "worst", 0, ".0f"
    ),
)
ABSORBER = (
    Figure("Saving ÷ that of the adviser that knows the plant", "saving", "worst", 0.8, more_is_better=True),
    Figure("Hours over the limit, in 1,000", "absorber_hours_over", "mean", 2, ".1f"),
    Figure("Advice that breaks a motor's limits", "motor_breaches", "worst", 0, ".0f"),
    Figure(
        "From a fixed order of pumps: hours over, less the operators'", "habit_hours_over", "worst", 0, ".0f"
    ),
    share("... and the first week's saving ÷ that adviser's", "habit_saving", "worst", 0),
    share("Advice usable", "pump_service", "worst"),
    Figure("What-if ÷ true, 10th percentile", "what_if_low", "worst", 0.85, more_is_better=True),
    Figure("What-if ÷ true, 90th percentile", "what_if_high", "worst", 1.15),
    share("Its 90% interval covers", "what_if_covered", "worst", 0.85),
    Figure("Unsafe stops that are called safe", "unsafe_stops", "mean", 0.01, ".1%"),
    Figure("Training, seconds of the processor", "absorber_training_s", "worst", 10, ".1f", is_time=True),
    Figure("A scan, µs of the processor", "absorber_scan_us", "worst", 100, ".0f", is_time=True),
)
TABLES = {"Control": CONTROL, "Diagnosis": DIAGNOSIS, "Slip": SLIP, "The absorber": ABSORBER}
FIGURES = [figure for table in TABLES.values() for figure in table]
