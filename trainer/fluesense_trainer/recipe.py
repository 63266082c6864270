"""The recipe: what to predict, from what, and how."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from fluesense.config import Range, Seconds, Section, load_toml
from fluesense.durations import format_duration, parse_time
from fluesense.errors import nearest
from fluesense.messages import _
from fluesense.model.advice import MAX_REAGENTS
from fluesense.model.manifest import MAX_FLAGS
from fluesense.model.program import MAX_DELAY_SCANS
from fluesense_trainer import recipe_faults as faults
from fluesense_trainer.absorber_recipe import AbsorberRecipe
from fluesense_trainer.data.reading import MAX_DESCRIPTION, Reading
from fluesense_trainer.formula import parse_formula
from fluesense_trainer.signals import Signal, tags_of

MAX_INPUTS = 500
MAX_DELAY_PERIODS = 5_000
DEFAULT_DELAY_PERIODS = 60

EFFECT_SIGNS = {"positive": 1, "negative": -1}

Method = Literal["auto", "linear", "lm_net", "miv_lm", "sampled_lm", "narx_mlp", "vmd_rbf"]
Positive = Annotated[float, Field(gt=0)]


def _moment(written: object) -> datetime:
    """Year first, so that no order is guessed. With no offset from UTC, it is on the export's own clock."""
    if isinstance(written, str | date):
        with suppress(ValueError):
            return parse_time(str(written))
    raise ValueError(faults.YEAR_FIRST())


def _in_order(period: tuple[datetime, datetime]) -> tuple[datetime, datetime]:
    start, end = (
        period if all(each.tzinfo for each in period) else (each.replace(tzinfo=None) for each in period)
    )
    if start >= end:
        raise ValueError(faults.EARLIER_FIRST())
    return period


Moment = Annotated[datetime, BeforeValidator(_moment)]
Excluded = Annotated[tuple[Moment, Moment], AfterValidator(_in_order)]


class TagRecipe(Section):
    column: str | None = None
    formula: str | None = None
    description: Annotated[str, Field(max_length=MAX_DESCRIPTION)] = ""
    unit: str = ""
    range: Range | None = None
    hold_when: str | Annotated[list[str], Field(max_length=MAX_FLAGS)] | None = None
    recovery: Seconds = 0.0
    max_hold: Seconds = 900.0
    effect: Literal["positive", "negative"] | None = None

    @property
    def flags(self) -> tuple[str, ...]:
        return (self.hold_when,) if isinstance(self.hold_when, str) else tuple(self.hold_when or ())

    @property
    def members(self) -> list[str]:
        """The tags that its formula reads."""
        return sorted(tags_of([parse_formula(self.formula)])) if self.formula else []

    @field_validator("formula")
    @classmethod
    def _parses(cls, formula: str | None, info: ValidationInfo) -> str | None:
        if formula is not None and not tags_of([parse_formula(formula)]):
            raise ValueError(faults.NO_MEMBER())
        if formula and info.data.get("column"):
            raise ValueError(faults.NOT_BOTH())
        return formula


class Side(Section):
    """One reagent, and the reactor that it doses."""

    inlet: str | None = None
    outlet: str | None = None
    demand: str | None = None  # the flow that the PLC asked for
    slip: str | None = None  # an ammonia analyser
    range: Range
    max_step: Positive


class Dosing(Section):
    input: str | None = None
    inputs: Annotated[dict[str, Side], Field(max_length=MAX_REAGENTS)] = {}
    inlet: str | None = None
    outlet: str | None = None
    demand: str | None = None
    slip: str | None = None
    gas_flow: str | None = None
    gas_temp: str | None = None
    setpoint: float | str = Field(union_mode="left_to_right")  # a number, or the tag that holds it
    range: Range | None = None
    max_step: Positive | None = None
    ceiling: Positive = 1.2
    limit: Positive | None = None
    limit_over: Annotated[Seconds, Field(gt=0)] = 3600.0
    travel: Positive = 1.2  # as a multiple of the history's
    slip_limit: Positive | None = None
    probe: bool = False

    @property
    def sides(self) -> dict[str, Side]:
        """By reagent, in the recipe's order. A reactor with no `outlet` has only the target behind it."""
        if self.input is None:
            return self.inputs
        return {self.input: Side.model_construct(**{key: getattr(self, key) for key in Side.model_fields})}

    @property
    def outlets(self) -> list[str]:
        return [side.outlet for side in self.sides.values() if side.outlet]

    @property
    def analysers(self) -> list[str]:
        return [side.inlet for side in self.sides.values() if side.inlet] + self.outlets

    @property
    def roles(self) -> list[str]:
        """The tags that are named in a role. They count as inputs, listed or not."""
        named = [each for name, side in self.sides.items() for each in (name, side.inlet, side.outlet)]
        return list(dict.fromkeys(filter(None, [*named, self.gas_flow, self.gas_temp])))

    @property
    def informers(self) -> list[str]:
        """The tags that follow from the dose. No estimate rests on them, and the advice goes on without."""
        return [name for side in self.sides.values() for name in (side.demand, side.slip) if name]

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        single = {"input": self.input, "range": self.range, "max_step": self.max_step}
        if self.inputs:
            if stray := [key for key in ("input", *Side.model_fields) if getattr(self, key)]:
                raise ValueError(faults.FOR_ONE_REAGENT(key=stray[0]))
            if lacking := [name for name, side in self.inputs.items() if not side.outlet]:
                raise ValueError(faults.NO_OUTLET(name=lacking[0]))
        elif absent := [key for key, value in single.items() if value is None]:
            raise ValueError(faults.KEY_MISSING(key=absent[0]))
        if self.limit and isinstance(self.setpoint, float) and self.setpoint > self.limit:
            raise ValueError(faults.OVER_LIMIT(setpoint=self.setpoint, limit=self.limit))
        if self.slip_limit and not self.limit:
            raise ValueError(faults.SLIP_WITHOUT_LIMIT())
        unmeasured = [name for name, side in self.sides.items() if not (side.slip and side.inlet)]
        if self.slip_limit and unmeasured:
            raise ValueError(faults.SLIP_UNMEASURED(name=unmeasured[0]))
        return self


class Stages(Section):
    """Replaces single stages of the method's preset."""

    cleaning: Literal["none", "isolated", "voting"] | None = None
    delays: Literal["none", "response", "mi", "lags"] | None = None
    selection: Literal["none", "miv", "knn_mi", "mrmr", "forest"] | None = None
    decomposition: Literal["none", "vmd"] | None = None
    sampling: Literal["none", "typical"] | None = None
    model: Literal["linear", "lm_net", "relu_net", "rbf"] | None = None
    search: Literal["none", "grid", "beetle_swarm", "bas", "pso"] | None = None


class Exclusions(Section):
    """The recipe's key alone, for a draft."""

    exclude: list[Excluded] = []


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
    absorber: AbsorberRecipe | None = None
    exclude: list[Excluded] = []

    def tag(self, name: str) -> TagRecipe:
        return self.tags.get(name) or TagRecipe()

    def unit_of(self, tag: str) -> str:
        return self.tag(tag).unit

    def described(self, descriptions: Mapping[str, str]) -> Self:
        """With these descriptions for the tags that have none of their own."""
        found = {
            name: self.tag(name).model_copy(update={"description": descriptions[name]})
            for name in self.tag_names()
            if name in descriptions and "description" not in self.tag(name).model_fields_set
        }
        return self.model_copy(update={"tags": self.tags | found}) if found else self

    def tag_names(self) -> list[str]:
        """Every tag that training uses, derived ones too."""
        names = [*self.candidates, self.target, *self.run_when]
        if self.dosing and isinstance(self.dosing.setpoint, str):
            names.append(self.dosing.setpoint)
        names += advised.informers if (advised := self.dosing or self.absorber) else ()
        return self.with_needs(names)

    @property
    def candidates(self) -> list[str]:
        if not (advised := self.dosing or self.absorber):
            return list(self.inputs)
        named = dict.fromkeys([*self.inputs, *advised.roles])
        return [name for name in named if name not in advised.informers]

    @property
    def pumps(self) -> list[str]:
        return list(self.absorber.pumps) if self.absorber else []

    def with_needs(self, names: Iterable[str]) -> list[str]:
        """The tags, then their flags and the members of their formulas, and so on."""
        needed = list(dict.fromkeys(names))
        for name in needed:  # grows on the way
            tag = self.tag(name)
            needed += [each for each in dict.fromkeys((*tag.flags, *tag.members)) if each not in needed]
        return needed

    def columns_of(self, names: list[str] | tuple[str, ...]) -> dict[str, str]:
        """What to read from an export. A derived tag has no column."""
        return {name: self.tag(name).column or name for name in names if not self.tag(name).formula}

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

    @model_validator(mode="before")
    @classmethod
    def _absorber_reads_its_outlet(cls, keys: object) -> object:
        return {"feedback": True} | keys if isinstance(keys, dict) and keys.get("absorber") else keys

    @model_validator(mode="after")
    def _check_absorber(self) -> Self:
        if self.absorber and self.dosing:
            raise ValueError(faults.ONE_ADVISER())
        if self.absorber and self.method != "auto":
            raise ValueError(faults.OWN_MODEL(method=self.method))
        if self.absorber and self.target in [*self.absorber.roles, *self.absorber.informers]:
            raise ValueError(faults.TARGET_IN_ABSORBER(name=self.target))
        return self

    @field_validator("inputs")
    @classmethod
    def _without_target(cls, inputs: list[str], info: ValidationInfo) -> list[str]:
        # A drafted recipe lists every tag; only `feedback` lets a model see its target.
        if not (others := [name for name in inputs if name != info.data.get("target")]):
            raise ValueError(faults.NO_INPUT())
        return others

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if (repeated := Counter(self.inputs).most_common(1)[0])[1] > 1:
            raise ValueError(faults.LISTED_TWICE(name=repeated[0]))
        if self.method == "auto" and self.stages.model_fields_set:
            raise ValueError(faults.NO_PRESET())
        used = self.tag_names()
        for name, tag in self.tags.items():
            if name not in used:
                raise ValueError(faults.UNUSED_TAG(name=name, remedy=nearest(name, used)))
            if {name, self.target} & {*tag.flags}:
                raise ValueError(faults.NO_FLAG(name=name, flag=tag.hold_when))
            if name in self.with_needs([*tag.flags, *tag.members]):
                raise ValueError(faults.CIRCULAR(name=name))
            if tag.effect and name not in self.candidates:
                raise ValueError(faults.NO_EFFECT(name=name))
        if self.target in self.run_when and not self.feedback:
            raise ValueError(faults.TARGET_UNREAD(name=self.target))
        if self.dosing and self.dosing.input and self.dosing.input not in self.inputs:
            name = self.dosing.input
            raise ValueError(faults.NOT_AN_INPUT(name=name, remedy=nearest(name, self.inputs)))
        if self.dosing and self.target in [*self.dosing.roles, *self.dosing.informers]:
            raise ValueError(faults.TARGET_IN_ROLE(name=self.target))
        if self.dosing and (both := sorted({*self.dosing.roles} & {*self.dosing.informers})):
            raise ValueError(faults.TWO_ROLES(name=both[0]))
        if self.exclude and not self.time:
            raise ValueError(faults.NO_TIME())
        return self

    @model_validator(mode="after")
    def _inherit_holds(self) -> Self:
        """A derived tag is held while a member is, and takes as long to recover."""
        derived = [name for name, tag in self.tags.items() if tag.formula]
        for name in sorted(derived, key=lambda name: len(self.with_needs([name]))):  # members first
            tag = self.tags[name]
            if not (flags := self._holding(parse_formula(tag.formula))):
                continue
            held = [member for member in map(self.tag, tag.members) if flags & {*member.flags}]
            if len(hold_when := list(dict.fromkeys([*tag.flags, *sorted(flags)]))) > MAX_FLAGS:
                raise ValueError(faults.TOO_MANY_FLAGS(name=name, most=MAX_FLAGS))
            inherited = {"hold_when": hold_when, "recovery": max(each.recovery for each in (tag, *held))}
            if stated := [each.max_hold for each in (tag, *held) if "max_hold" in each.model_fields_set]:
                inherited["max_hold"] = stated[0] if "max_hold" in tag.model_fields_set else min(stated)
            self.tags[name] = tag.model_copy(update=inherited)
        return self

    def _holding(self, signal: Signal) -> set[str]:
        """The flags that hold a formula. A median outvotes one that holds under half of its members."""
        if signal.name:
            return {*self.tag(signal.name).flags}
        counts = Counter(flag for term in signal.terms for flag in self._holding(term))
        return {
            flag for flag, count in counts.items() if signal.op != "median" or 2 * count >= len(signal.terms)
        }

    @model_validator(mode="after")
    def _check_times(self) -> Self:
        if self.period is None:
            timed = {
                "time": self.time,
                "horizon": self.horizon,
                "max_delay": self.max_delay,
                "absorber": self.absorber,
            }
            for key, value in (timed | {"feedback": self.feedback, "dosing": self.dosing}).items():
                if value:
                    raise ValueError(faults.NO_PERIOD(key=key))
            return self
        period = format_duration(self.period)
        spans = {"horizon": self.horizon, "max_delay": self.max_delay or 0.0}
        if self.dosing and self.dosing.limit:
            spans["dosing.limit_over"] = self.dosing.limit_over
        if self.absorber:
            spans["absorber.limit_over"] = self.absorber.limit_over
        for key, seconds in spans.items():
            most = MAX_DELAY_SCANS if key.endswith("limit_over") else MAX_DELAY_PERIODS
            if seconds > most * self.period:
                raise ValueError(
                    faults.TOO_LONG(key=key, span=format_duration(seconds), most=most, period=period)
                )
        if abs(self.horizon_scans * self.period - self.horizon) > 1e-6:
            raise ValueError(faults.NO_MULTIPLE(span=format_duration(self.horizon), period=period))
        return self


def load_recipe(path: Path) -> Recipe:
    return load_toml(path, Recipe, _("recipe"))
