"""Says which columns and sheets gave no tag, so that none vanishes in silence."""

from collections.abc import Collection, Sequence

from fluesense.messages import Message, _, joined
from fluesense_trainer.data.layout import Column
from fluesense_trainer.data.plan import SheetPlan

MOST_NAMED = 10


def left_out_notes(plan: SheetPlan, used: Collection[Column]) -> list[Message]:
    """`used` are the columns that gave readings, or named their tags."""
    timing = {column for group in plan.groups if group.time for column in group.time.columns}
    flags = {column for group in plan.groups for column in group.quality.values()}
    rest = [
        column
        for column in plan.layout.columns
        if column not in used and column not in timing and (column.header or column.kind != "empty")
    ]
    notes, place = [], plan.sheet.place
    if named := [column.name for column in rest if column in flags]:
        notes.append(_("{place}: read as quality flags: {columns}.", place=place, columns=listed(named)))
    if named := [_with_example(column) for column in rest if column not in flags]:
        notes.append(
            _("{place}: left out, as they hold no readings: {columns}.", place=place, columns=listed(named))
        )
    return notes


def listed(names: Sequence[str]) -> Message:
    shown = joined(names[:MOST_NAMED])
    if len(names) <= MOST_NAMED:
        return shown
    return _("{names} and {count:,} more", names=shown, count=len(names) - MOST_NAMED)


def _with_example(column: Column) -> str:
    example = next(filter(None, column.sample), "")
    return f"{column.name} ({example[:30]!r})" if example else column.name
