"""A what-if at the end of an export, for the command and the workbench."""

import math
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from fluesense._scan import Bit, Grade, Output
from fluesense.errors import InputError
from fluesense.messages import _, joined
from fluesense.model.sensor import Sensor
from fluesense.model.what_if import check_changes
from fluesense_trainer.data.table import Table
from fluesense_trainer.wording import minute


@dataclass(frozen=True)
class Answer:
    sensor: Sensor  # as it stands after that row
    place: str  # the time or the number of the last row that gave a value
    changes: dict[str, float]
    unchanged: Output
    changed: Output

    @property
    def readings(self) -> dict[str, float]:
        return dict(zip(self.sensor.checked_tags, self.sensor.known, strict=False))

    @property
    def saved_kw(self) -> float:
        pumps = absorber.pumps if (absorber := self.sensor.manifest.absorber) else ()
        changed = [pump for pump in pumps if pump.tag in self.changes]
        return sum(
            pump.kw * (bool(self.readings[pump.tag]) - bool(self.changes[pump.tag])) for pump in changed
        )

    @property
    def may_be_over(self) -> bool:
        return bool((absorber := self.sensor.manifest.absorber) and self.changed.upper > absorber.limit)

    @property
    def is_reassuring(self) -> bool:
        return self.changed.grade == Grade.GOOD and not self.may_be_over

    def as_json(self) -> dict[str, object]:
        told = {key: getattr(self.changed, key) for key in ("value", "lower", "upper", "quality", "reasons")}
        asked = {"target": self.sensor.manifest.target, "at": self.place, "changes": self.changes}
        return asked | told | {"unchanged": self.unchanged.value, "saved_kw": self.saved_kw}

    def sentences(self) -> Iterator[str]:
        manifest, changed = self.sensor.manifest, self.changed
        if changed.grade == Grade.BAD:
            yield _("The model gives no value for this change.")
            return
        yield _(
            "With {changes}, {target} would settle at {value:.4g}{unit} ({lower:.4g} to {upper:.4g}).",
            changes=joined([f"{name} = {value:g}" for name, value in self.changes.items()]),
            target=manifest.target,
            value=changed.value,
            unit=f" {manifest.unit}".rstrip(),
            lower=changed.lower,
            upper=changed.upper,
        )
        yield _(
            "As things stood at {place}, it would settle at {value:.4g}.",
            place=self.place,
            value=self.unchanged.value,
        )
        if (kw := self.saved_kw) > 0:
            yield _("That saves {kw:,.0f} kW.", kw=kw)
        elif kw:
            yield _("That takes {kw:,.0f} kW more.", kw=-kw)
        if manifest.absorber and self.may_be_over:
            yield _("That may be over the limit of {limit:g}.", limit=manifest.absorber.limit)
        if changed.grade != Grade.GOOD and changed.bits & Bit.OUTSIDE_ENVELOPE:
            yield _("This is uncertain: the history never showed the effect of such a change.")
        elif changed.grade != Grade.GOOD:
            yield _(
                "This is uncertain, as the estimate then was ({reasons}).", reasons=joined(changed.reasons)
            )
        if not manifest.absorber:
            yield _("This model is a forecast, and may have taken a consequence for a cause.")
        if not manifest.accepted:
            yield _("This model was not accepted in training, so what it expects is weak evidence.")


def changes_of(sensor: Sensor, typed: Iterable[tuple[str, str]]) -> dict[str, float]:
    changes: dict[str, float] = {}
    for name, text in ((name.strip(), text) for name, text in typed):
        try:
            value = float(unicodedata.normalize("NFKC", text))
        except ValueError:
            value = math.nan
        if not name or not math.isfinite(value):
            written = f"{name}={text}" if name else text
            raise InputError(_("{written!r}: write a tag and a number, such as pump_c=0", written=written))
        if changes.setdefault(name, value) != value:
            raise InputError(_("{name} is set to two values; keep one", name=name))
    check_changes(sensor.manifest, changes)
    return changes


def answer_at_end(sensor: Sensor, table: Table, changes: dict[str, float]) -> Answer:
    """An export often ends in rows that lack some tags, so the answer is for the last that gives a value."""
    rows = table.select(sensor.tags)
    sensor.reset()
    if not len(valued := np.flatnonzero(sensor.replay(rows).grade != Grade.BAD)):
        raise InputError(_("no row gives a value; `fluesense predict` gives the reasons for each row"))
    if (last := int(valued[-1])) < len(rows) - 1:
        sensor.reset()
        sensor.replay(rows[: last + 1])
    place = _("row {row:,}", row=last + 1) if table.time is None else minute(table.time[last])
    return Answer(sensor, place, changes, sensor.what_if({}), sensor.what_if(changes))
