"""What a method found on its way, in a form that the report can draw. Every text is a message."""

from dataclasses import dataclass

from fluesense.messages import Template

INPUT = Template("Input", key="finding.input")
RMSE_LABEL = Template("RMSE in validation {unit}", key="finding.rmse")


@dataclass(frozen=True)
class Bar:
    name: str | float  # a tag, a message or a setting
    value: float | None
    chosen: bool = False
    remark: str = ""


@dataclass(frozen=True)
class Chart:
    """One bar for each candidate."""

    names: str  # what the candidates are, with their unit
    measure: str  # what the bars show, with its unit
    bars: list[Bar]


@dataclass(frozen=True)
class Finding:
    title: str
    reason: str  # what was chosen, and why
    charts: tuple[Chart, ...] = ()
