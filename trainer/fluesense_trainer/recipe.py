"""The recipe: what to predict, from what, and how."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from fluesense.config import Range, Seconds, Section, load_toml
from fluesense.durations import format_duration
from fluesense.errors import nearest
from fluesense_trainer.data.reading import Reading

MAX_INPUTS = 500
MAX_DELAY_PERIODS = 5_000
DEFAULT_DELAY_PERIODS = 60

EFFECT_SIGNS = {"positive": 1, "negative": -1}

Method = Literal["auto", "linear", "lm_net", "miv_lm", "sampled_lm", "narx_mlp", "vmd_rbf"]


class TagRecipe(Section):
    column: str | None = None
    unit: str = ""
    range: Range | None = None
    hold_when: str | None = None
    recovery: Seconds = 0.0
    max_hold: Seconds = 900.0
    effect: Literal["positive", "negative"] | None = None


class Dosing(Section):
    input: str
    setpoint: float | str = Field(union_mode="left_to_right")  # a number, or the tag that holds it
    range: Range
    max_step: Annotated[float, Field(gt=0)]
    ceiling: Annotated[float, Field(gt=0)] = 1.2


class Stages(Section):
    """Replaces single stages of the method's preset."""

    cleaning: Literal["none", "isolated", "voting"] | None = None
    delays: Literal["none", "response", "mi", "lags"] | None = None
    selection: Literal["none", "miv", "knn_mi", "mrmr", "forest"] | None = None
    decomposition: Literal["none", "vmd"] | None = None
    sampling: Literal["none", "typical"] | None = None
    model: Literal["linear", "lm_net", "relu_net", "rbf"] | None = None
    search: Literal["none", "grid", "beetle_swarm", "bas", "pso"] | None = None


class Recipe(Reading):
    target: str
    inputs: Annotated[list[str], Field(min_length=1, max_length=MAX_INPUTS)]
    horizon: Seconds = 0.0
    max_delay: Seconds | None = None
    feedback: bool = False
    method: Method = "auto"
    stages: Stages = Stages()
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    run_when: dict[str, Range] = {}
    tags: dict[str, TagRecipe] = {}
    dosing: Dosing | None = None

    def tag(self, name: str) -> TagRecipe:
        return self.tags.get(name) or TagRecipe()

    def tag_names(self) -> list[str]:
        """Every tag that training reads."""
        names = [*self.inputs, self.target, *self.run_when]
        if self.dosing and isinstance(self.dosing.setpoint, str):
            names.append(self.dosing.setpoint)
        flags = [flag for name in names if (flag := self.tag(name).hold_when)]
        return list(dict.fromkeys(names + flags))

    def columns_of(self, names: list[str] | tuple[str, ...]) -> dict[str, str]:
        return {name: self.tag(name).column or name for name in names}

    def scans(self, seconds: float) -> int:
        return round(seconds / self.period) if self.period else 0

    @property
    def horizon_scans(self) -> int:
        return self.scans(self.horizon)

    @property
    def max_delay_scans(self) -> int:
        if not self.period:
            return 0
        return DEFAULT_DELAY_PERIODS if self.max_delay is None else int(self.max_delay / self.period + 1e-9)

    @field_validator("inputs")
    @classmethod
    def _without_target(cls, inputs: list[str], info: ValidationInfo) -> list[str]:
        # A drafted recipe lists every tag; only `feedback` lets a model see its target.
        if not (others := [name for name in inputs if name != info.data.get("target")]):
            raise ValueError("list at least one input besides the target")
        return others

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if (repeated := Counter(self.inputs).most_common(1)[0])[1] > 1:
            raise ValueError(f"inputs lists {repeated[0]!r} twice; remove one")
        if self.method == "auto" and self.stages.model_fields_set:
            raise ValueError(
                '[stages] changes a preset, and auto has none; set one, such as method = "lm_net"'
            )
        used = self.tag_names()
        for name, tag in self.tags.items():
            if name not in used:
                raise ValueError(f"[tags.{name}] is not the target or an input; {nearest(name, used)}")
            if tag.hold_when in (name, self.target):
                raise ValueError(f"tags.{name}.hold_when = {tag.hold_when!r}: name its purge flag")
            if tag.effect and name not in self.inputs:
                raise ValueError(f"tags.{name}.effect: only an input has an effect; remove it")
        if self.target in self.run_when and not self.feedback:
            raise ValueError(f"run_when.{self.target}: the target is not read without feedback; use an input")
        if self.dosing and self.dosing.input not in self.inputs:
            name = self.dosing.input
            raise ValueError(f"dosing.input = {name!r} is not among inputs; {nearest(name, self.inputs)}")
        return self

    @model_validator(mode="after")
    def _check_times(self) -> Self:
        if self.period is None:
            timed = {"time": self.time, "horizon": self.horizon, "max_delay": self.max_delay}
            for key, value in (timed | {"feedback": self.feedback, "dosing": self.dosing}).items():
                if value:
                    raise ValueError(f'{key} needs a period; add one, such as period = "10s"')
            return self
        period = format_duration(self.period)
        for key, seconds in (("horizon", self.horizon), ("max_delay", self.max_delay or 0.0)):
            if seconds > MAX_DELAY_PERIODS * self.period:
                raise ValueError(
                    f'{key} = "{format_duration(seconds)}" is over the limit of {MAX_DELAY_PERIODS:,} '
                    f"periods of {period}; shorten it or lengthen the period"
                )
        if abs(self.horizon_scans * self.period - self.horizon) > 1e-6:
            raise ValueError(
                f'horizon = "{format_duration(self.horizon)}": use a multiple of the period, {period}'
            )
        return self


def load_recipe(path: Path) -> Recipe:
    return load_toml(path, Recipe, "recipe")
