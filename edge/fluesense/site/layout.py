"""What the tags and blocks of a site take up in its devices."""

from bisect import bisect_left
from collections.abc import Hashable, Iterable
from itertools import accumulate

from fluesense.drivers.keys import Extent
from fluesense.messages import _

Taken = tuple[str, Extent]  # with the key of the site file that takes it


class Occupancy:
    """Tags may share registers with each other, as bits of one word do, but nothing may with a block."""

    def __init__(self, taken: Iterable[Taken]) -> None:
        self._spaces: dict[Hashable, list[Taken]] = {}
        for what, extent in sorted(taken, key=lambda each: each[1].start):
            self._spaces.setdefault(extent.space, []).append((what, extent))
        self._reaches = {
            space: list(accumulate((extent.end for __, extent in members), max))
            for space, members in self._spaces.items()
        }

    def refuse_overlap(self, what: str, block: Extent) -> None:
        members = self._spaces.get(block.space, [])
        first = bisect_left(self._reaches.get(block.space, []), block.start + 1)
        beyond = bisect_left(members, block.end, key=lambda each: each[1].start)
        for other, extent in members[first:beyond]:
            if other != what and extent.end > block.start:
                raise ValueError(
                    _(
                        "{what} ({block}) overlaps {other} ({extent}); move the block to a free place",
                        what=what,
                        block=block.text,
                        other=other,
                        extent=extent.text,
                    )
                )
