"""Writes a program step by step, where the gateway must extend one that a model file holds."""

from collections.abc import Sequence

from fluesense.model.program import Op, Program, Step


class Steps(list[Step]):
    """Each method gives the place of a new signal."""

    def add(self, op: Op, *sources: int, numbers: tuple[float, ...] = ()) -> int:
        self.append(Step(op=op, sources=sources, delays=(0,) * len(sources), numbers=numbers))
        return len(self) - 1

    def like(self, step: Step, sources: Sequence[int]) -> int:
        self.append(Step(step.op, tuple(sources), step.delays, step.numbers))
        return len(self) - 1

    def constant(self, number: float) -> int:
        return self.add("sum", numbers=(number,))

    def scaled(self, source: int, factor: float) -> int:
        return self.add("sum", source, numbers=(factor, 0))

    def plus(self, source: int, other: int, factor: float = 1) -> int:
        return self.add("sum", source, other, numbers=(1, factor, 0))

    def squared(self, source: int) -> int:
        return self.add("product", source, source)

    def root(self, source: int) -> int:
        return self.add("exp", self.scaled(self.add("log", source), 0.5))

    def mean_ago(self, source: int, delays: range) -> int:
        """The present value, until there is such a past."""
        weights = (1 / len(delays),) * len(delays)
        self.append(Step("sum", (source,) * len(delays), tuple(delays), (*weights, 0)))
        return self.add("first", len(self) - 1, source)

    def copied(self, program: Program, signal: int) -> int:
        """With all that it is made of."""
        needed, places = {signal}, dict[int, int]()
        for place in range(signal, -1, -1):
            needed.update(program.steps[place].sources if place in needed else ())
        for place in sorted(needed):
            step = program.steps[place]
            places[place] = self.like(step, [places[each] for each in step.sources])
        return places[signal]
