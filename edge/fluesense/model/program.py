"""A signal program as a model file stores it."""

from functools import lru_cache
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator
from pydantic.dataclasses import dataclass

from fluesense.messages import _

MAX_DELAY_SCANS = 20_000
MAX_BUFFERED_VALUES = 4_000_000
MAX_MEMBERS = 1000

Delay = Annotated[int, Field(ge=0, le=MAX_DELAY_SCANS)]
Op = Literal[
    "input",
    "sum",
    "product",
    "ratio",
    "lag",
    "filter",
    "first",
    "age",
    "curve",
    "within",
    "min",
    "max",
    "mean",
    "median",
    "log",
    "exp",
]


@lru_cache(4096)
def _shared(indices: tuple[int, ...]) -> tuple[int, ...]:
    """One copy for all models, in which the same few recur."""
    return indices


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


@dataclass(slots=True, config=Part.model_config)  # a gateway may hold half a million
class Step:
    """One signal of a program. Term i is signal `sources[i]`, `delays[i]` scans ago.

    input    column `numbers[0]` of the program's input
    sum      `numbers[-1]` + each term times its number
    product  term 0 * term 1
    ratio    term 0 / term 1
    lag      moves `numbers[0]` of the way to term 0; keeps still while that is NaN
    filter   as `lag`, but after a start it is the mean so far, until that would move by less
    first    the first term that is not NaN
    age      scans since term 0 was last not NaN
    curve    term 0 through a broken line, flat beyond its ends; `numbers` has all x, then all y
    within   term 0 if it lies between the two numbers, else NaN
    min      the least term, and `max` the greatest; NaN if any is
    mean     of the terms that are not NaN, and `median` too; NaN if more than half are
    log      the natural logarithm of term 0, and `exp` its inverse
    """

    op: Op
    sources: Annotated[tuple[int, ...], AfterValidator(_shared)] = ()
    delays: Annotated[tuple[Delay, ...], AfterValidator(_shared)] = ()
    numbers: tuple[float, ...] = ()

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        terms, numbers = len(self.sources), len(self.numbers)
        fits = {
            "input": terms == 0 and numbers == 1,
            "sum": numbers == terms + 1,
            "product": terms == 2,
            "ratio": terms == 2,
            "lag": terms == 1 and numbers == 1,
            "filter": terms == 1 and numbers == 1,
            "first": terms >= 1,
            "age": terms == 1,
            "log": terms == 1,
            "exp": terms == 1,
            "within": terms == 1 and numbers == 2,
            "curve": terms == 1 and numbers >= 2 and numbers % 2 == 0,
        }
        if not fits.get(self.op, 1 <= terms <= MAX_MEMBERS) or len(self.delays) != terms:
            raise ValueError(
                _(
                    "a {op} step cannot have {terms} terms and {numbers} numbers",
                    op=self.op,
                    terms=terms,
                    numbers=numbers,
                )
            )
        return self


class Program(Part):
    """Delay taps, filters and normalisation: signals in the order in which they are computed."""

    width: int
    steps: tuple[Step, ...]
    outputs: tuple[int, ...]

    @model_validator(mode="after")
    def _check_links(self) -> Self:
        # The scan core follows these indices unchecked.
        for place, step in enumerate(self.steps):
            if any(not 0 <= source < place for source in step.sources):
                raise ValueError(_("step {place} uses a signal that does not come before it", place=place))
            if step.op == "input" and not 0 <= step.numbers[0] < self.width:
                raise ValueError(_("step {place} reads a column that does not exist", place=place))
        if not self.outputs or any(not 0 <= output < len(self.steps) for output in self.outputs):
            raise ValueError(_("an output is not a step"))
        if sum(self.depths()) > MAX_BUFFERED_VALUES:
            raise ValueError(
                _(
                    "its delay buffers would hold over {max_buffered_values:,} values",
                    max_buffered_values=MAX_BUFFERED_VALUES,
                )
            )
        return self

    def depths(self) -> list[int]:
        """The longest delay at which each signal is read."""
        depths = [0] * len(self.steps)
        for step in self.steps:
            for source, delay in zip(step.sources, step.delays, strict=True):
                depths[source] = max(depths[source], delay)
        return depths
