"""The validation of formats 1 and 2, as parity residuals.

Those files say how far each reading strayed from its witness, and not how one instrument's error shows in the
others. So a jump or a stuck reading is still named, and any other step of an outlet is unexplained.
"""

from typing import Any

import numpy as np

from fluesense._scan import ALARM_DEVIATIONS, MEAN_TICKS, MOST_MODEL_ERROR, TICK_S

RELEASED_TERMS = 4  # for each witness; the first two are the expected reading and its scale
SCALES = 3  # a stray was learnt over no longer times
ALARM_STRAYS = 2  # a stray is about the most that a healthy history showed, and an alarm must be rarer
VALUE_STRAYS = {1: 7.0, 30: 11.0}  # of a reading from the published value, in mean errors; by scans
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
    steps = [*program["steps"], {"op": "sum", "numbers": [0]}]
    said = [
        [*program["outputs"][RELEASED_TERMS * place :][:2], zero, zero, zero] for place in places.values()
    ]
    if _reads_value(program, fields):
        place = list(places).index(fields["target"])
        steps += _steps_from_value(fields, len(steps))
        said[place][:2] = len(steps) - 1, zero
        strays = [fields["expected_error"] * each for each in VALUE_STRAYS.values()]
        witnesses[place] = witnesses[place] | {"spans": list(VALUE_STRAYS), "strays": strays}
    ticks = min((fields["period_s"] or 1) / TICK_S, 1)
    strays = [
        [np.interp(span / ticks, each["spans"], each["strays"]) for each in witnesses]
        for span in MEAN_TICKS[2:][:SCALES]
    ]
    medians = {tag["name"]: tag.get("median", 0.0) for tag in _checked_tags(fields)}
    new = [
        _witness(each, unit, fields["target"], ticks) | {"median": medians.get(each["tag"], 0.0)}
        for each, unit in zip(witnesses, units, strict=True)
    ]
    return {
        "witnesses": new,
        "program": program | {"steps": steps, "outputs": np.ravel(said).tolist()},
        "covariances": [
            np.diag((ALARM_STRAYS * np.array(each) / ALARM_DEVIATIONS) ** 2).tolist() for each in strays
        ],
        "model_errors": [[MOST_MODEL_ERROR] * len(witnesses)] * SCALES,
        "changes": [unit for unit, each in zip(units, new, strict=True) if each["analyser"] or each["vital"]],
        "holds_falls": bool(fields.get("advice")),
        "fills_gaps": old.get("fills_gaps", False),
    }


def _checked_tags(fields: dict[str, Any]) -> list[dict[str, Any]]:
    return [*fields["tags"], *fields.get("derived", ())]


def _reads_value(program: dict[str, Any], fields: dict[str, Any]) -> bool:
    """Then the target's analyser has no witness but the published value."""
    value = [fields["correction"]["width"]]
    return any(step["op"] == "input" and list(step["numbers"]) == value for step in program["steps"])


def _steps_from_value(fields: dict[str, Any], first: int) -> list[dict[str, Any]]:
    """The value that is now due, and the reading's last distance from it."""
    place = [tag["name"] for tag in _checked_tags(fields)].index(fields["target"])
    (reading, value, distance, held), lead = range(first, first + 4), max(fields["horizon_scans"], 1)
    return [
        {"op": "input", "numbers": [place]},
        {"op": "input", "numbers": [fields["correction"]["width"]]},
        {"op": "sum", "sources": [reading, value], "delays": [0, lead], "numbers": [1, -1, 0]},
        {"op": "lag", "sources": [distance], "delays": [0], "numbers": [1]},
        {"op": "sum", "sources": [value, held], "delays": [lead, 1], "numbers": [1, 1, 0]},
    ]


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
