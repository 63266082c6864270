"""The validation of formats 1 and 2, as parity residuals.

Those files say how far each reading strayed from its witness, and not how one instrument's error shows in the
others. So a jump or a stuck reading is still named, and any other step of an outlet is unexplained.
"""

from typing import Any

import numpy as np

from fluesense._scan import ALARM_DEVIATIONS, MEAN_TICKS, MOST_MODEL_ERROR, TICK_S

RELEASED_TERMS = 4  # for each witness; the first two are the expected reading and its scale
SCALES = 3  # a stray was learnt over no longer times
REST_PATIENCES = 10
NEVER = 1e30


def migrated_validation(fields: dict[str, Any]) -> dict[str, Any] | None:
    """From a manifest's fields."""
    if not (old := fields.get("validation")) or not old["witnesses"]:
        return None
    places: dict[str, int] = {}
    for place, witness in enumerate(old["witnesses"]):  # a meter's second witness was the advice
        places.setdefault(witness["tag"], place)
    witnesses, program = [old["witnesses"][place] for place in places.values()], old["program"]
    zero, units = len(program["steps"]), np.eye(len(witnesses)).tolist()
    said = [
        [*program["outputs"][RELEASED_TERMS * place :][:2], zero, zero, zero] for place in places.values()
    ]
    ticks = min((fields["period_s"] or 1) / TICK_S, 1)
    strays = [
        [np.interp(span / ticks, each["spans"], each["strays"]) for each in witnesses]
        for span in MEAN_TICKS[2:][:SCALES]
    ]
    new = [_witness(each, unit, fields["target"], ticks) for each, unit in zip(witnesses, units, strict=True)]
    return {
        "witnesses": new,
        "program": program
        | {"steps": [*program["steps"], {"op": "sum", "numbers": [0]}], "outputs": np.ravel(said).tolist()},
        "covariances": [np.diag((np.array(each) / ALARM_DEVIATIONS) ** 2).tolist() for each in strays],
        "model_errors": [[MOST_MODEL_ERROR] * len(witnesses)] * SCALES,
        "changes": [unit for unit, each in zip(units, new, strict=True) if each["analyser"] or each["vital"]],
        "holds_falls": bool(fields.get("advice")),
        "fills_gaps": old.get("fills_gaps", False),
    }


def _witness(old: dict[str, Any], signature: list[float], target: str, ticks: float) -> dict[str, Any]:
    analyser, vital, jumps = old.get("analyser", False), old.get("vital", False), old.get("jumps", True)
    rest_scans = REST_PATIENCES * old["patience_scans"] if jumps else old["strays"][0] / old["noise"]
    return {
        "tag": old["tag"],
        "form": "change",
        "signature": signature,
        "noise": old["noise"],
        "residual_noise": old["strays"][0] / ALARM_DEVIATIONS,
        "threshold": ALARM_DEVIATIONS**2 / 2 if jumps else NEVER,
        "least": 0 if analyser else NEVER,
        "rest_ticks": rest_scans * ticks if analyser or not jumps else None,
        "jumps": jumps,
        "analyser": analyser,
        "may_scan": old.get("may_scan", False),
        "vital": vital,
        "outlet": old["tag"] == target or (vital and analyser),
    }
