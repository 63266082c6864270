"""Finds the column that a recipe means."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from fluesense_trainer.data.words import DECORATION, fold, split_unit


class Names:
    """Looks a name up as written, however typed, by other header rows, and last without unit or path."""

    def __init__(self, entries: Iterable[tuple[str, Sequence[str]]]) -> None:
        self._exact: dict[str, int] = {}
        self._tiers: list[dict[str, list[int]]] = [defaultdict(list) for _ in range(4)]
        for index, (name, aliases) in enumerate(entries):
            self._exact.setdefault(name, index)
            unitless = [split_unit(other)[0] for other in {name, *aliases}]
            spellings = ([name], aliases, unitless, [DECORATION.sub("", other) for other in unitless])
            for tier, names in zip(self._tiers, spellings, strict=True):
                for key in set(map(fold, names)) - {""}:
                    tier[key].append(index)

    def find(self, *wanted: str) -> list[int]:
        """The entries that answer to the first of `wanted` that any does. More than one is ambiguous."""
        for name in wanted:
            if name in self._exact:
                return [self._exact[name]]
            for tier in self._tiers:
                if found := tier.get(fold(name)):
                    return found
        return []
