"""A recipe's exports, read once and kept, with all that `inspect` finds in them."""

from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from fluesense.config import describe
from fluesense.errors import InputError
from fluesense.messages import Language, Template, _
from fluesense_trainer.data.names import Names
from fluesense_trainer.data.reading import Reading
from fluesense_trainer.data.table import Table
from fluesense_trainer.drafting.draft import Draft, draft_of
from fluesense_trainer.drafting.profile import Profile, profile_of
from fluesense_trainer.drafting.survey import survey
from fluesense_trainer.drafting.text import recipe_text
from fluesense_trainer.prepare.derived import derived_signal, evaluate
from fluesense_trainer.prepare.dirt.stretches import stretches
from fluesense_trainer.recipe import Exclusions, Recipe, TagRecipe
from fluesense_trainer.signals import Signal, tags_of
from fluesense_trainer.workbench.memory import Memory, stamps
from fluesense_trainer.workbench.trends import MOST_TRENDS, Trends

MOST_TARGETS = 8

NO_TAG = Template("The exports have no tag {name!r}; {remedy}")


class OpenExport:
    def __init__(self, paths: list[Path], stated: Reading) -> None:
        self.stated, self.survey = stated, survey(paths, stated)
        self.table, self.reading = self.survey.table, self.survey.reading
        self.trends = Trends(self.table)
        self.units = {name: self.survey.unit(name) for name in self.table.names}
        self.descriptions = {name: self.survey.description(name) for name in self.table.names}
        self._names = Names((name, channel.aliases) for name, channel in self.survey.channels.items())
        # A column of the table is strided, and gathering it costs more than all else in a zoom.
        self._readings = lru_cache(2 * MOST_TRENDS)(self._gather)
        self._profiles, self._drafts = Memory[Profile](MOST_TARGETS), Memory[Draft](MOST_TARGETS)
        self._exclude: tuple[tuple[datetime, datetime], ...] = ()

    def excluding(self, periods: object) -> "OpenExport":
        """The same exports, drafted without the recipe's `exclude`. Its page shows any fault in that key."""
        view = copy(self)
        with suppress(ValidationError):
            view._exclude = tuple(Exclusions.model_validate({"exclude": periods}).exclude)
        return view

    def profile(self, target: str | None = None) -> Profile:
        return self._profiles.get(
            (target, self._exclude), lambda: profile_of(self.survey, target, self._exclude)
        )

    def draft(self, target: str) -> Draft:
        return self._drafts.get(
            (target, self._exclude), lambda: draft_of(self.survey, self.profile(target), target)
        )

    def recipe_text(self, target: str, language: Language) -> str:
        return recipe_text(self.survey, self.profile(target), self.draft(target), language)

    def column_of(self, *names: str) -> str | None:
        return next((self.table.names[place] for place in self._names.find(*names)), None)

    def dirt(self, target: str | None) -> Iterator[tuple[str, str | None, int, int]]:
        """The kind, the tag and the first and last row of each period, flagged purges included."""
        profile = self.profile(target)
        yield from (
            (each.kind, each.tag, each.start, each.stop - 1)
            for each in profile.dirt
            if each.kind != "excluded"
        )
        for name, tag in profile.tags.items():
            for flag in tag.flags:
                yield from (("purge", name, a, b - 1) for a, b in stretches(np.abs(self.table[flag]) > 0))

    def readings(self, tags: Recipe, name: str) -> np.ndarray:
        """Of a raw or a derived tag."""
        return self._readings(*self.source(tags, name))

    def source(self, tags: Recipe, name: str) -> tuple[Signal | None, tuple[tuple[str, str], ...]]:
        """A tag's formula if it has one, and the column of each raw tag behind it."""
        for each in tags.with_needs([name]):
            if each in tags.with_needs(tags.tag(each).members):
                raise InputError(_("{name!r} is computed from itself", name=each))
        signal = derived_signal(tags, name) if tags.tag(name).formula else None
        columns = []
        for raw, column in tags.columns_of(sorted(tags_of([signal])) if signal else [name]).items():
            if not (found := self.column_of(column, raw)):
                raise InputError(NO_TAG(name=column, remedy=self._names.remedy(column)))
            columns.append((raw, found))
        return signal, tuple(columns)

    def _gather(self, signal: Signal | None, columns: tuple[tuple[str, str], ...]) -> np.ndarray:
        names, sources = zip(*columns, strict=True)
        table = Table(names, self.table.select(sources))
        return (evaluate([signal], table) if signal else table.values).ravel()


def sound_tags(tags: dict[str, dict[str, Any]]) -> Recipe:
    """Just the keys that drawing needs, so that a tag can be drawn while the rest is unfinished."""
    sound = {}
    for name, keys in tags.items():
        for wanted in ("formula", "column"), ("formula", "column", "range"):
            with suppress(ValidationError):
                sound[name] = TagRecipe.model_validate({key: keys[key] for key in wanted if key in keys})
    return Recipe.model_construct(tags=sound, target="", inputs=[])


def reading_keys(values: dict[str, Any]) -> dict[str, Any]:
    return {key: values[key] for key in Reading.model_fields if key in values}


def open_history(memory: Memory[OpenExport], paths: list[Path], values: dict[str, Any]) -> OpenExport:
    try:
        stated = Reading.model_validate(reading_keys(values))
    except ValidationError as error:
        raise InputError(describe(error)) from error
    # The draft writes down the keys that were found, which must not cost another reading.
    return memory.get(
        stamps(paths), lambda: OpenExport(paths, stated), lambda kept: stated in (kept.stated, kept.reading)
    ).excluding(values.get("exclude"))
