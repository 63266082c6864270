"""A sensor's history as a file that `train` and `verify` read with the model's own recipe."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fluesense._scan import QUALITIES, Bit, Grade, reason_names
from fluesense.commissioning.numbers import as_csv
from fluesense.commissioning.recorded import asked_span, read_history
from fluesense.errors import InputError
from fluesense.files import replacing
from fluesense.local_time import clock_times
from fluesense.messages import _
from fluesense.model.sensor import Sensor
from fluesense.site.details import slip_tags_of
from fluesense.site.fit import recipe_tags
from fluesense.site.schema import Site
from fluesense.spreadsheet import as_text, csv_bytes
from fluesense.storage.frames import Frame
from fluesense.storage.reader import Reader, by_reagent

OWN_PREFIX = "fluesense_"  # of the columns that are the sensor's outputs


class Exported(NamedTuple):
    rows: int
    redefined: dict[str, str]  # tags that were moved or rescaled, each with the time of its last change


def export(site: Site, name: str, out: Path, since: str | None, until: str | None) -> Exported:
    site.refuse_own_file(out)
    entry, sensor = site.sensors[name], Sensor.load(site.model_path(name))
    reagents = [entry.site_tag(each) for each in sensor.reagents]
    states = ("slip", "activity") if slip_tags_of(sensor.manifest) else ()
    suffixes = [f"_{each}" for each in sensor.reagents] if len(reagents) > 1 else [""]
    outputs = (
        "value",
        "lower",
        "upper",
        *(kind + suffix for kind in ("advice", *states) for suffix in suffixes),
        "quality",
        "reasons",
        "model_id",
        "fault_tag",
        "fault_kind",
    )
    headings = [OWN_PREFIX + each for each in outputs]

    def write(reader: Reader) -> Exported:
        # The site's tag for each heading: the model's names first, then whatever else was recorded.
        tags = {tag: entry.site_tag(tag) for tag in recipe_tags(sensor.manifest)}
        taken = {*tags, *tags.values(), "time", *headings}
        layouts = [layout for layout in reader.history.layouts().values() if name in layout.blocks]
        tags |= {tag: tag for layout in layouts for tag in layout.tags if tag not in taken}
        since_s, until_s = asked_span(reader, since, until)
        if since and not until:  # up to the history's end, and not to some scan that was dated a year ahead
            until_s = (reader.span() or [until_s])[-1]
        frames = reader.frames_as_written(name, since_s, until_s)
        return _write(out, name, [*tags, *headings], list(tags.values()), reagents, states, frames)

    return read_history(site, write)


def _write(
    out: Path,
    name: str,
    headings: list[str],
    tags: list[str],
    reagents: list[str],
    states: Sequence[str],
    frames: Iterable[Frame],
) -> Exported:
    rows = 0
    sources: dict[str, str] = {}
    redefined = {}
    with replacing(out) as stream:
        stream.write(csv_bytes([["time", *map(as_text, headings)]]))
        for frame in frames:
            times = clock_times(frame.time_s, milliseconds=bool(frame.layout.period_s % 1))
            cells = zip(
                times, _numbers(frame, name, tags, reagents, states), _verdicts(frame, name), strict=True
            )
            stream.write(
                "".join([f"{time},{numbers},{verdict}\r\n" for time, numbers, verdict in cells]).encode()
            )
            rows += len(times)
            for tag in tags:
                if (source := frame.layout.tags.get(tag)) and sources.setdefault(tag, source) != source:
                    sources[tag], redefined[tag] = source, times[0]
        if not rows:
            raise InputError(
                _("the history holds no scan of {name} in that time; widen --since or --until", name=name)
            )
    return Exported(rows, redefined)


def _numbers(
    frame: Frame, name: str, tags: list[str], reagents: list[str], states: Sequence[str]
) -> list[str]:
    columns, recorded = frame.columns, frame.layout.details_of(name).reagents
    sides = [
        by_reagent(each, recorded, reagents) if len(reagents) > 1 else each[:, :1]
        for each in (columns.advice, *map(frame.state, states))
    ]
    estimate = [part[:, 0] for part in (columns.value, columns.lower, columns.upper)]
    return as_csv(np.column_stack([frame.tags(tags), *estimate, *sides]))


def _verdicts(frame: Frame, name: str) -> list[str]:
    @cache
    def verdict(grade: int, bits: int, model_id: int, tag: int, kind: int) -> str:
        published = min(grade, Grade.UNCERTAIN) if bits & Bit.SHADOW else grade
        fault_tag, fault = frame.layout.fault_of(name, tag, kind)
        cells = [QUALITIES[published], "|".join(reason_names(bits)), str(model_id), as_text(fault_tag), fault]
        return csv_bytes([cells]).decode("utf-8-sig").rstrip("\r\n")

    columns = frame.columns
    parts = (columns.grade, columns.bits, columns.model_id, columns.fault_tag, columns.fault_kind)
    return list(map(verdict, *(part[:, 0].tolist() for part in parts)))
