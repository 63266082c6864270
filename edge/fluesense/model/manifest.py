"""The manifest: all that a model file says besides its network."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

FORMAT_VERSION = 1
MAX_DELAY_SCANS = 20_000
MAX_BUFFERED_VALUES = 4_000_000

Delay = Annotated[int, Field(ge=0, le=MAX_DELAY_SCANS)]
Scans = Annotated[int, Field(ge=0, le=10**9)]
Bounds = tuple[float, float]
Op = Literal["input", "sum", "product", "ratio", "lag", "first", "age", "curve"]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Tag(Part):
    """A reading that the sensor takes, and its checks. A check that is None or 0 is off."""

    name: str
    unit: str = ""
    typical: Bounds | None = None  # the least and the most in training
    median: float = 0.0
    range: Bounds | None = None
    run_when: Bounds | None = None
    envelope: Bounds | None = None
    spike: float | None = None  # the largest believable change in one scan
    frozen_scans: Scans = 0
    gap_tolerance: float | None = None  # the largest change across a gap for which holding was harmless
    substituted: bool = False  # the program estimates it when it fails
    hold_when: str | None = None
    flat_scans: Scans = 0  # with no flag, this many repeats mean a hold
    recovery_scans: Scans = 0
    max_hold_scans: Scans = 0  # above 0 for an analyser, whose holds are bridged
    late: bool = False  # used one scan late: the target, at horizon 0


class Step(Part):
    """One signal of a program. Term i is signal `sources[i]`, `delays[i]` scans ago.

    input    column `numbers[0]` of the program's input
    sum      `numbers[-1]` + each term times its number
    product  term 0 * term 1
    ratio    term 0 / term 1
    lag      moves `numbers[0]` of the way to term 0; keeps still while that is NaN
    first    the first term that is not NaN
    age      scans since term 0 was last not NaN
    curve    term 0 through a broken line, flat beyond its ends; `numbers` has all x, then all y
    """

    op: Op
    sources: tuple[int, ...] = ()
    delays: tuple[Delay, ...] = ()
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
            "first": terms >= 1,
            "age": terms == 1,
            "curve": terms == 1 and numbers >= 2 and numbers % 2 == 0,
        }
        if not fits[self.op] or len(self.delays) != terms:
            raise ValueError(f"a {self.op} step cannot have {terms} terms and {numbers} numbers")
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
                raise ValueError(f"step {place} uses a signal that does not come before it")
            if step.op == "input" and not 0 <= step.numbers[0] < self.width:
                raise ValueError(f"step {place} reads a column that does not exist")
        if not self.outputs or any(not 0 <= output < len(self.steps) for output in self.outputs):
            raise ValueError("an output is not a step")
        if sum(self.depths()) > MAX_BUFFERED_VALUES:
            raise ValueError(f"its delay buffers would hold over {MAX_BUFFERED_VALUES:,} values")
        return self

    def depths(self) -> list[int]:
        """The longest delay at which each signal is read."""
        depths = [0] * len(self.steps)
        for step in self.steps:
            for source, delay in zip(step.sources, step.delays, strict=True):
                depths[source] = max(depths[source], delay)
        return depths


class Vectors(Part):
    """Readings (None is NaN) and what a fresh sensor must make of them."""

    readings: tuple[tuple[float | None, ...], ...]
    values: tuple[float | None, ...]
    tolerance: float


class Manifest(Part):
    format: int = FORMAT_VERSION
    target: str
    unit: str = ""
    period_s: Annotated[float, Field(ge=0.001)] | None  # None for a table of independent cases
    horizon_scans: Delay = 0
    feedback: bool = False
    accepted: bool = False
    tags: Annotated[tuple[Tag, ...], Field(min_length=1)]
    warm_up_scans: Scans = 0
    max_gap_scans: Scans = 0  # after a longer gap the buffers start afresh
    features: Program  # real readings in, the network's input out
    network_outputs: Annotated[int, Field(ge=1, le=1000)] = 1
    # Real readings and the network's outputs in; the value, the interval's half width and the bias as
    # a share of its limit out.
    correction: Program
    expected_error: float = 0.0  # mean absolute error on unseen data, against which drift is judged
    recipe: dict[str, Any] = {}  # as trained, so that `predict` reads the files that `train` read
    provenance: dict[str, Any] = {}
    vectors: Vectors | None = None

    @model_validator(mode="after")
    def _check_fit(self) -> Self:
        names = [tag.name for tag in self.tags]
        wanted = [tag.hold_when for tag in self.tags if tag.hold_when] + [self.target] * self.feedback
        if len(set(names)) < len(names) or not set(wanted) <= set(names):
            raise ValueError("its tags repeat a name, or lack a flag or the target")
        if self.features.width != len(names) or self.correction.width != len(names) + self.network_outputs:
            raise ValueError("its programs do not fit its tags")
        if len(self.correction.outputs) != 3:
            raise ValueError("its correction must give three outputs")
        return self
