"""The measures reached, one line for each run, so that any choice of plants can be held to them."""

import json
from collections.abc import Mapping
from pathlib import Path

from benchmarks.scorecard.figures import FIGURES, Figure, Measures

RECORDED = Path(__file__).with_name("recorded.json")

Record = Mapping[str, Measures]


def read(path: Path = RECORDED) -> Record:
    return json.loads(path.read_text("utf-8")) if path.exists() else {}


def write(record: Record, path: Path = RECORDED) -> None:
    times = {figure.measure for figure in FIGURES if figure.is_time}

    def line(run: str) -> str:
        kept = {name: round(float(value), 4) for name, value in record[run].items() if name not in times}
        return f"{json.dumps(run)}: {json.dumps(kept)}"

    path.write_text("{\n" + ",\n".join(map(line, sorted(record))) + "\n}\n", "utf-8")


def compared(figure: Figure, now: Record, recorded: Record) -> tuple[float | None, bool]:
    """The recorded figure, and whether it has become worse, over the runs that both have."""
    both = now.keys() & recorded.keys()
    before, after = (figure.value(record[run] for run in both) for record in (recorded, now))
    return before, before is not None and after is not None and figure.is_worse(after, before)
