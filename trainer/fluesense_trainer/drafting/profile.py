"""The facts about an export and each of its tags."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
import polars as pl

from fluesense.messages import Template
from fluesense_trainer.data import words
from fluesense_trainer.data.channel import Channel
from fluesense_trainer.data.clock import spell
from fluesense_trainer.data.saturation import saturation
from fluesense_trainer.data.table import Table
from fluesense_trainer.drafting import signs
from fluesense_trainer.drafting.flags import flags_of, held_rows
from fluesense_trainer.drafting.survey import Survey
from fluesense_trainer.prepare.compression import Compression, compression_of
from fluesense_trainer.prepare.dirt import DirtyPeriod, blank, blanked, excluded, find_dirt, idle_exclusions
from fluesense_trainer.prepare.dirt.stretches import sampled, stretches

MAX_COMPARED_TAGS = 1000

_SERIES = Template(
    "Neighbouring rows are much alike, so they probably follow one another in time. If so, give --period: "
    "taken as independent cases, they would make a model look better than it is."
)


@dataclass
class TagProfile:
    valid: int  # readings in the file, before resampling
    min: float | None
    max: float | None
    unit: str
    missing: dict[str, int]  # readings, by cause
    missing_share: float  # of the rows, after resampling
    flat_stretches: int
    longest_flat_rows: int
    is_flag: bool
    is_counter: bool
    saturated_at: float | None
    is_analyser: bool  # by its name, or because it is purged or calibrated
    is_setting: bool  # by its name: a position, a demand or a set point
    compression: Compression | None
    is_purge_flag: bool = False
    hold_when: str | list[str] | None = None  # as the recipe's key
    recovery_s: float = 0.0
    duplicate_of: str | None = None

    @property
    def flags(self) -> list[str]:
        return [self.hold_when] if isinstance(self.hold_when, str) else self.hold_when or []


@dataclass
class Gap:
    start: str
    duration_s: float


@dataclass
class Profile:
    rows: int  # distinct times, or data rows, before resampling
    period_s: float | None
    start: str | None
    end: str | None
    periods: int  # rows after resampling
    tags: dict[str, TagProfile]
    notes: list[str]
    gaps: list[Gap] = field(default_factory=list)
    dirt: list[DirtyPeriod] = field(default_factory=list)  # without the holds that a flag shows
    exclude: list[list[str]] = field(default_factory=list)


def profile_of(
    export: Survey, target: str | None = None, exclude: Sequence[tuple[datetime, datetime]] = ()
) -> Profile:
    """`exclude` is as the recipe's key: nothing is concluded from those periods."""
    table, period_s = export.table, export.reading.period
    tags = {
        name: _tag_profile(channel, table[name].copy(), export.label(name))
        for name, channel in export.channels.items()
    }
    clocks = {channel.clock for channel in export.channels.values() if channel.clock}
    rows = pl.Series(np.concatenate([clock.ms for clock in clocks])).n_unique() if clocks else len(table)
    profile = Profile(rows, period_s, None, None, len(table), tags, list(export.notes))
    for name, tag in tags.items():
        tag.is_purge_flag = tag.is_flag and signs.is_named_as_purge(export.label(name))
    if period_s:
        struck_out = excluded(table, exclude)
        profile.notes += idle_exclusions(table, exclude)
        _find_holds_and_dirt(profile, blanked(table, struck_out), struck_out, period_s, target)
        profile.exclude = [[str(start), str(end)] for start, end in exclude]
    elif signs.looks_like_a_series(table.values):
        profile.notes.append(_SERIES())
    _find_duplicates(profile, table)
    if table.time is not None and period_s:
        wall_ms = table.time.astype(np.int64)
        profile.start, profile.end = spell(wall_ms[0]), spell(wall_ms[-1])
        silent = stretches(np.isnan(table.values).all(axis=1))
        profile.gaps = [Gap(spell(wall_ms[start]), (stop - start) * period_s) for start, stop in silent]
    return profile


def real_readings(table: Table, profile: Profile, names: Sequence[str]) -> Table:
    """Of those tags: without the dirt, and without the holds that flags show."""
    real = Table(tuple(names), table.select(tuple(names)), table.time, descriptions=table.descriptions)
    blank(real, [period for period in profile.dirt if period.tag in (None, *names)])
    for name in names:
        tag = profile.tags[name]
        for flag in tag.flags:
            real[name][held_rows(table[flag], round(tag.recovery_s / (profile.period_s or 1)))] = np.nan
    return real


def _tag_profile(channel: Channel, resampled: np.ndarray, label: str) -> TagProfile:
    valid = channel.values[~np.isnan(channel.values)]
    flat = signs.flat_stretches(resampled)
    top = saturation(valid) if channel.clock else None
    is_flag = signs.is_flag(valid)
    return TagProfile(
        valid=len(valid),
        min=float(str(valid.min())) if len(valid) else None,  # as the file has it: 3.56, not 3.5599999
        max=float(str(valid.max())) if len(valid) else None,
        unit=channel.unit,
        missing=dict(channel.missing),
        missing_share=round(float(np.isnan(resampled).mean()), 6),
        flat_stretches=len(flat),
        longest_flat_rows=int(flat.max(initial=0)),
        is_flag=is_flag,
        is_counter=bool(signs.is_counter(valid)) or words.says(words.COUNTER, channel.name),
        saturated_at=None if top is None else float(str(np.float32(top))),
        is_analyser=not is_flag and words.is_named_as_analyser(label),
        is_setting=words.is_named_as_setting(label),
        compression=compression_of(resampled) if channel.clock else None,
    )


def _find_holds_and_dirt(
    profile: Profile, table: Table, struck_out: list[DirtyPeriod], period_s: float, target: str | None
) -> None:
    tags = profile.tags
    named = [name for name, tag in tags.items() if tag.is_analyser]
    dirt = struck_out + find_dirt(table, period_s, target, named)
    flags = {name: tag.is_purge_flag for name, tag in tags.items() if tag.is_flag and name != target}
    measured = [
        name for name, tag in tags.items() if not (tag.is_flag or tag.is_setting or tag.min == tag.max)
    ]
    for name, holding in flags_of(table, flags, measured, named, dirt, period_s).items():
        tags[name].hold_when = holding.flags if len(holding.flags) > 1 else holding.flags[0]
        tags[name].recovery_s, tags[name].is_analyser = holding.recovery_s, True
        for flag in holding.flags:
            tags[flag].is_purge_flag = True
    for period in dirt:
        if period.tag and period.kind in ("purge", "calibration"):
            tags[period.tag].is_analyser = True
    held = tuple(name for name, tag in tags.items() if tag.hold_when)
    profile.dirt = [period for period in dirt if period.tag not in held and period.kind != "upset"]
    # As training will see them, with their flags' holds already out.
    loads = [name for name in measured if words.LOAD.search(name) and name not in held]
    unflagged = real_readings(table, profile, [*held, *loads])
    profile.dirt += [each for each in find_dirt(unflagged, period_s, analysers=held) if each.tag in held]
    profile.dirt += [period for period in dirt if period.kind == "upset"]
    profile.dirt.sort(key=lambda period: period.start)


def _find_duplicates(profile: Profile, table: Table) -> None:
    """In the running plant: a shutdown makes all flows alike."""
    names = [name for name, tag in profile.tags.items() if not tag.is_counter and tag.min != tag.max]
    running = np.ones(len(table), bool)
    for period in profile.dirt:
        running[period.rows] &= period.tag is not None
    sample = table.rows(sampled(np.flatnonzero(running))).select(names[:MAX_COMPARED_TAGS])
    for name, original in signs.duplicates(sample, names[:MAX_COMPARED_TAGS]).items():
        profile.tags[name].duplicate_of = original
