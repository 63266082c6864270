"""The two plants that the demo can show."""

from dataclasses import dataclass, field, replace

from fluesense._scan import BLOCK_REGISTERS
from fluesense.messages import _
from fluesense_trainer.simulator.design import PlantDesign, SlipAnalyser, design
from fluesense_trainer.simulator.plc import ADVICE_ADDRESSES

FREE_ADDRESS = max(ADVICE_ADDRESSES.values()) + BLOCK_REGISTERS
AGED = 0.72  # side A's activity, over a fresh catalyst's


@dataclass(frozen=True)
class Shown:
    """A sensor, whose recipe has its name."""

    title: str
    address: int  # of its block in the PLC
    truth: str


@dataclass(frozen=True)
class Scene:
    plant: str
    parts: tuple[str, ...]
    sensors: dict[str, Shown]
    doser: str  # the sensor whose advice the PLC follows
    outlet: str
    failing: str  # the analyser that will read half
    legend: str
    sides: tuple[str, ...] = ()  # their true outlets
    slips: dict[str, Shown] = field(default_factory=dict)  # by analyser, in the doser's second blocks
    design: PlantDesign = field(default_factory=design)


def _aged_unit() -> PlantDesign:
    """Each side has a slip analyser."""
    fresh, laser = design(), SlipAnalyser(noise=0.2, wander=0.1, dropped_share=0.02)
    a, b = (replace(side, line=replace(side.line, slip=laser)) for side in fresh.sides)
    return replace(fresh, sides=(replace(a, reactivity=AGED * a.reactivity), b))


REACTOR = Scene(
    _("a boiler with SCR, and of an ozone reactor"),
    ("scr", "ozone"),
    {
        "inlet": Shown(_("Inlet NOx"), FREE_ADDRESS, "nox_in_unpurged"),
        "outlet": Shown(_("Outlet NOx"), ADVICE_ADDRESSES["nh3"], "nox_out_unpurged"),
        "ozone": Shown(_("Ozone flow"), FREE_ADDRESS + BLOCK_REGISTERS, "ozone"),
    },
    doser="outlet",
    outlet="nox_out_true",
    failing="nox_out",
    legend=_(
        "Predicted is what the PLC held for this moment, 60 s ago for the inlet and 120 s for the outlet. "
        "Naive repeats the analyser's last reading, or for ozone the mean. Own control is the plant's PI "
        "with feed-forward, as found. `fluesense demo --unit` shows two sides and their stack."
    ),
)
UNIT = Scene(
    _("a unit with two SCR sides and a stack"),
    ("unit",),
    {"unit": Shown(_("Stack NOx"), ADVICE_ADDRESSES["nh3_a"], "nox_stack_unpurged")},
    doser="unit",
    outlet="nox_stack_true",
    failing="nox_out_a",
    legend=_(
        "Predicted is what the PLC held for this moment, 120 s ago. Naive repeats the analyser's last "
        "reading. Own control is the plant's cascade, as found. A and B are the sides' true means, which "
        "their probes misread. The catalyst of A is aged, so duty moves to B where A would slip too much."
    ),
    sides=("nox_out_a_true", "nox_out_b_true"),
    slips={
        "slip_a": Shown(_("Slip of A"), FREE_ADDRESS, "slip_a_true"),
        "slip_b": Shown(_("Slip of B"), FREE_ADDRESS + BLOCK_REGISTERS, "slip_b_true"),
    },
    design=_aged_unit(),
)
