"""The manifest: all that a model file says besides its network."""

from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, model_validator

from fluesense._scan import MAX_FLAGS, MAX_REAGENTS
from fluesense.messages import _
from fluesense.model.absorber import Absorber
from fluesense.model.advice import Advice
from fluesense.model.old_states import OldLayout
from fluesense.model.program import Delay, Part, Program
from fluesense.model.validation import Validation

FORMAT_VERSION = 3

Scans = Annotated[int, Field(ge=0, le=10**9)]
Bounds = tuple[float, float]


class Influence(NamedTuple):
    """Of a step of one unit on the estimate, by which a repaired reading is judged."""

    gain: float = 0.0  # at its largest
    pace: float = 0.0  # the most in one scan
    prompt: float = 0.0  # in the scan of the step
    delay_scans: Scans = 0  # until the most


class Tag(Part):
    """A reading that the sensor takes, and its checks. A check that is None or 0 is off."""

    name: str
    description: str = ""
    unit: str = ""
    typical: Bounds | None = None  # the least and the most in training
    median: float = 0.0
    range: Bounds | None = None
    run_when: Bounds | None = None
    envelope: Bounds | None = None
    spike: float | None = None  # the largest believable change in one scan
    frozen_scans: Scans = 0
    noise: Annotated[float, Field(ge=0)] = 0.0  # above 0 for a lively tag
    off_below: float | None = None  # a flow below this says that the plant is shut down
    influence: Influence = Influence()
    optional: bool = False  # only a witness or a formula's member: its failure lowers no grade
    side: Annotated[int, Field(ge=0, lt=MAX_REAGENTS)] | None = None  # its failure costs only that reagent
    backed: bool = False  # other analysers bridge it for any length of time
    substituted: bool = False  # the program estimates it when it fails
    hold_when: Annotated[tuple[str, ...], Field(max_length=MAX_FLAGS)] = ()
    flat_scans: Scans = 0  # with no flag, this many repeats mean a hold
    purges_unflagged: bool = False  # its flags miss its purges, so those repeats mean a hold too
    rails: Bounds | None = None  # at or beyond these it saturates, and may stand still
    recovery_scans: Scans = 0
    max_hold_scans: Scans = 0  # above 0 for an analyser, whose holds are bridged
    late: bool = False  # used one scan late: the target, at horizon 0


class Vectors(Part):
    """Readings (None is NaN) and what a fresh sensor must make of them."""

    readings: tuple[tuple[float | None, ...], ...]
    values: tuple[float | None, ...]
    tolerance: float
    law: int = 0  # the `advice.LAW` that gave `advices`
    advices: tuple[tuple[float | None, ...], ...] = ()  # in the last rows, by reagent


class Manifest(Part):
    format: int = FORMAT_VERSION
    target: str
    description: str = ""  # of the target, which is among the tags only with feedback
    unit: str = ""
    period_s: Annotated[float, Field(ge=0.001)] | None  # None for a table of independent cases
    horizon_scans: Delay = 0
    feedback: bool = False
    accepted: bool = False
    tags: Annotated[tuple[Tag, ...], Field(min_length=1)]
    derived: tuple[Tag, ...] = ()
    derivation: Program | None = None  # the readings of `tags` in, those of `derived` out
    warm_up_scans: Scans = 0  # with no value
    settling_scans: Scans = 0  # until the start no longer matters
    standstill_scans: Scans = 0  # in which no lively tag changes: the PLC has stopped
    calm_scans: Scans = 0  # the hysteresis of a verdict
    tolerance: Annotated[float, Field(gt=0)] | None = None  # a larger doubt or recent error is not good
    max_gap_scans: Delay = 0  # after a longer gap the buffers start afresh
    features: Program  # real readings in, the network's input out
    network_outputs: Annotated[int, Field(ge=1, le=1000)] = 1
    # Real readings and the network's outputs in; the value, the interval's half width, the bias as a
    # share of its limit, and how far it is outside what was learnt (from 1 on) out.
    correction: Program
    expected_error: float = 0.0  # mean absolute error on unseen data, against which drift is judged
    validation: Validation | None = None
    advice: Advice | None = None
    absorber: Absorber | None = None
    recipe: dict[str, Any] = {}  # as trained, so that `predict` reads the files that `train` read
    training_tags: tuple[str, ...] = ()  # the raw tags that training this recipe reads
    provenance: dict[str, Any] = {}
    vectors: Vectors | None = None
    # These two are worked out on loading, and are in no file.
    old_layout: OldLayout | None = Field(default=None, exclude=True)  # of states saved with format 1 or 2
    repairs: Program | None = Field(default=None, exclude=True)  # `derivation`, as `members.repaired` has it

    @property
    def checked_tags(self) -> tuple[Tag, ...]:
        return self.tags + self.derived

    @property
    def descriptions(self) -> dict[str, str]:
        """Of the target and the tags that have one."""
        described = {tag.name: tag.description for tag in self.checked_tags} | {self.target: self.description}
        return {name: text for name, text in described.items() if text}

    @property
    def known_width(self) -> int:
        """Of what the advice and the validation may read: see `Core`."""
        return self.correction.width + 2 + MAX_REAGENTS + len(self.checked_tags)

    @model_validator(mode="after")
    def _check_fit(self) -> Self:
        names = [tag.name for tag in self.checked_tags]
        wanted = [flag for tag in self.checked_tags for flag in tag.hold_when] + [self.target] * self.feedback
        wanted += (
            [*(each.tag for each in self.validation.witnesses), *self.validation.switches]
            if self.validation
            else []
        )
        wanted += [each.input for each in self.advice.reagents] if self.advice else []
        wanted += self.absorber.tags if self.absorber else []
        if len(set(names)) < len(names) or not set(wanted) <= set(names):
            raise ValueError(_("its tags repeat a name, or lack a flag, a reagent or the target"))
        derives = (
            (self.derivation.width, len(self.derivation.outputs)) if self.derivation else (len(names), 0)
        )
        later = [self.validation.program] if self.validation else []
        later += self.advice.programs if self.advice else []
        later += [self.absorber.sensed] if self.absorber else []
        if (
            derives != (len(self.tags), len(self.derived))
            or (self.features.width, self.correction.width) != (len(names), len(names) + self.network_outputs)
            or any(program.width > self.known_width for program in later)
        ):
            raise ValueError(_("its programs do not fit its tags"))
        if (self.advice or self.absorber) and self.period_s is None:
            raise ValueError(_("it gives advice, but has no period"))
        if len(self.correction.outputs) != 4:
            raise ValueError(_("its correction must give four outputs"))
        return self
