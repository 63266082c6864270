"""The plan of docs/equations.md by do-mpc, with IPOPT: the same model, spans, cost and range."""

import time
import warnings
from types import SimpleNamespace

import numpy as np

from benchmarks.harness import Comparison
from benchmarks.scorecard.rigs import Rig
from benchmarks.scorecard.runs import Run
from fluesense._scan import planned
from fluesense.model.advice import Control
from fluesense.model.manifest import Manifest
from tests.core.dosing_oracle import balance, scheduled

with warnings.catch_warnings(action="ignore"):  # of its optional parts
    import do_mpc

SCANS = 60
STATES = ("stored", "flow", "grid", "last")
GIVEN = ("scans", "price", "inlet", "gas")  # for each span


def after_span(control: Control, now: SimpleNamespace) -> tuple[dict, object]:
    """The states, and the outlet. `now` has numbers or casadi's symbols."""

    def lagged(level: object, goal: object, rate: float) -> tuple[object, object]:
        left = (1 - rate) ** now.scans
        return goal + (level - goal) * left, goal + (level - goal) * (1 - rate) * (1 - left) / (
            rate * now.scans
        )

    reactor, at = control.reactor, scheduled(control.reactor, now.inlet, now.gas, 0)
    flow, mean_flow = lagged(now.flow, now.demand, control.supply_rate)
    grid, fed = lagged(now.grid, mean_flow, reactor.grid_rate)
    outlet, _, _, waste, stiffness = balance(reactor, at, now.stored, 0)
    lags = now.scans * stiffness / at.capacity
    stored = now.stored + (1 - 1 / (1 + lags + lags**2 / 2)) / stiffness * (
        at.feed * fed - at.inlet + outlet - waste
    )
    return dict(zip(STATES, (stored, flow, grid, now.demand), strict=True)), balance(reactor, at, stored, 0)[
        0
    ]


def planner(control: Control, aim: float, forecast: np.ndarray) -> do_mpc.controller.MPC:
    """It reads `forecast`, each span's inlet and gas flow, anew in each step."""
    model, spans = do_mpc.model.Model("discrete"), np.array(control.spans)
    kinds = dict.fromkeys(STATES, "_x") | {"demand": "_u"} | dict.fromkeys(GIVEN, "_tvp")
    now = SimpleNamespace(**{name: model.set_variable(kind, name) for name, kind in kinds.items()})
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # casadi's, of NumPy's functions
        states, outlet = after_span(control, now)
    for name, state in states.items():
        model.set_rhs(name, state)
    model.set_expression("cost", now.scans * (outlet - aim) ** 2 + now.price * (now.demand - now.last) ** 2)
    model.setup()

    mpc = do_mpc.controller.MPC(model)
    mpc.settings.n_horizon, mpc.settings.t_step = len(spans), 1
    mpc.settings.supress_ipopt_output()
    mpc.set_objective(mterm=0 * model.x["last"], lterm=model.aux["cost"])
    mpc.set_rterm(demand=0)
    mpc.bounds["lower", "_u", "demand"], mpc.bounds["upper", "_u", "demand"] = control.range
    mpc.bounds["lower", "_x", "stored"] = 0.005
    given, prices = mpc.get_tvp_template(), control.price / np.append(1, (spans[:-1] + spans[1:]) / 2)

    def over_spans(_: float) -> object:
        rows = np.column_stack([spans, prices, forecast])
        given.master[:] = np.vstack([rows, rows[-1]]).ravel()
        return given

    mpc.set_tvp_fun(over_spans)
    mpc.setup()
    return mpc


def side_seconds(control: Control, aim: float, gases: np.ndarray) -> tuple[float, float]:
    """Of the median plan, in closed loop on the model; and the median share by which our demand differs."""
    reactor, starts = control.reactor, np.cumsum([0, *control.spans[:-1]])
    flow = (reactor.inlet - aim + reactor.waste) / reactor.feed
    state, forecast = dict(zip(STATES, [reactor.stored, flow, flow, flow], strict=True)), gases[starts]
    mpc, seconds, gaps = planner(control, aim, forecast), [], []
    mpc.x0, mpc.u0 = np.array([*state.values()]), np.array([flow])
    mpc.set_initial_guess()
    for scan in range(SCANS):
        forecast[:], start = gases[scan + starts], time.thread_time()
        demand = mpc.make_step(np.array([*state.values()])).item()
        seconds.append(time.thread_time() - start)
        outset = state | {"reactor": {"stored": state["stored"], "strength": 0, "activity": 0}, "aim": aim}
        outset |= {"probe_error": 0, "heat": 0, "max_step": np.inf}
        outset["low"], outset["high"] = control.range
        gaps.append(abs(planned(control, outset, np.float32(forecast), 5)[0] / demand - 1))
        inlet, gas = forecast[0]
        state = after_span(control, SimpleNamespace(**state, demand=demand, scans=1, inlet=inlet, gas=gas))[0]
    return float(np.median(seconds)), float(np.median(gaps))


def beside_do_mpc(scan_s: float, manifest: Manifest, rig: Rig, run: Run) -> Comparison:
    """Our whole scan, beside its plans alone: it has no forecast, filter or diagnosis to run."""
    gas = run.table[rig.gas_flow] / np.median(run.table[rig.gas_flow])
    sides = [
        side_seconds(each.control, rig.setpoint, np.column_stack([run.table[each.inlet], gas]).astype(float))
        for each in manifest.advice.reagents
    ]
    seconds, gaps = np.transpose(sides)
    note = f"its demands and ours differ by {gaps.max():.2%}"
    return Comparison("The same", scan_s, seconds.sum(), "do-mpc's plans alone", 50, 300, note=note)
