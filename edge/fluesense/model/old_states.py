"""Reads a sensor's state of versions 1 to 3, whose layout follows from the manifest as its file has it.

What still has the same meaning is kept: the buffers, the bias, the interval, the advice's programs, the
limit's window, and which instruments are suspect. The filter and the witnesses start afresh.
"""

from typing import Any, NamedTuple

from fluesense._scan import Core, Fault
from fluesense.model.program import Part, Program

# In bytes, as the scan core of those versions had them.
WORD, PREDICTOR, SATURATION, GIVEN, STANDING = 8, 72, 40, 520, 288
VERDICTS = {4: "frozen", 5: "spike", 6: "jump", 7: "stuck", 8: "drift"}  # a standing's first number


class OldProgram(NamedTuple):
    """Its memory is a clock, a word for each step, and the steps' rings."""

    steps: int
    ring_words: int


class OldLayout(Part):
    sides: tuple[tuple[int, OldProgram], ...]  # each with its dead time
    supervision: OldProgram | None
    witnesses: tuple[str, ...]


def old_layout(fields: dict[str, Any]) -> OldLayout:
    """Of a manifest in format 2. One that came from format 1 had at most its target watched."""
    advice, validation = fields.get("advice") or {}, fields.get("validation") or {}
    controls = [each["control"] for each in advice.get("reagents", ()) if each["control"]]
    witnesses = [each["tag"] for each in validation.get("witnesses", ())]
    return OldLayout(
        sides=tuple((each["dead_scans"], _shape(Program.model_validate(each["terms"]))) for each in controls),
        supervision=_shape(Program.model_validate(advice["supervision"]))
        if advice.get("supervision")
        else None,
        witnesses=(fields["target"],) if fields["format"] == 1 else tuple(witnesses),
    )


def _shape(program: Program) -> OldProgram:
    return OldProgram(len(program.steps), sum(1 << depth.bit_length() for depth in program.depths()))


class _Reader:
    def __init__(self, content: bytes) -> None:
        self.rest = memoryview(content)

    def take(self, size: int) -> memoryview:
        if size > len(self.rest):
            raise ValueError("cut short")
        taken, self.rest = self.rest[:size], self.rest[size:]
        return taken

    def fill(self, *memories: bytearray) -> None:
        for memory in memories:
            memory[:] = self.take(len(memory))

    def fill_program(self, old: OldProgram, memory: bytearray, program: Program) -> None:
        """Today's program begins with the old one's steps."""
        for start, words in ((0, 1 + old.steps), (1 + len(program.steps), old.ring_words)):
            memory[WORD * start : WORD * (start + words)] = self.take(WORD * words)


def restore_old(core: Core, layout: OldLayout, programs: list[Program], version: int, content: bytes) -> None:
    """Into a fresh core, whose advice has these programs. Raises ValueError if the content does not fit."""
    reader, memories = _Reader(content), core.inherited
    reader.fill(*memories["first"])
    for (dead, terms), memory, program in zip(layout.sides, memories["programs"], programs, strict=False):
        reader.take(PREDICTOR + WORD * (dead + 1))
        reader.fill_program(terms, memory, program)
    if version == 1:  # which had no checksum
        if reader.rest:
            raise ValueError("too long")
        return
    reader.fill(*memories["second"])
    reader.take(SATURATION * len(layout.sides))
    if layout.supervision:
        reader.fill_program(layout.supervision, memories["programs"][-1], programs[-1])
    reader.fill(*memories["limit"])
    reader.take(GIVEN)
    for tag in layout.witnesses if reader.rest else ():
        if verdict := int.from_bytes(reader.take(STANDING)[:4], "little"):
            core.suspect(Fault(tag, VERDICTS.get(verdict, "jump")))
