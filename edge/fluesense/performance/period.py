"""The time that a report covers."""

import time
from dataclasses import dataclass
from math import inf

from fluesense.commissioning.recorded import asked_span
from fluesense.figures.numbers import moment
from fluesense.messages import Message, _
from fluesense.storage.reader import Reader

QUIET_S = 300.0  # a gateway that has recorded nothing for this long, and for three periods, is not running


@dataclass(frozen=True)
class Period:
    since_s: float
    until_s: float  # a scan at this time is the next period's
    notes: list[Message]  # wherever it differs from what was asked for
    silent_since_s: float | None  # of a gateway that is still not recording
    asked_s: tuple[float, float]

    def holds(self, time_s: float) -> bool:
        """As it was asked for, so also what was done before the first scan or after the last."""
        return self.asked_s[0] <= time_s <= self.asked_s[1]


def period_of(reader: Reader, since: str | None, until: str | None, period_s: float) -> Period:
    """With no `until` it ends with the latest scan. With one, an outage before it counts."""
    since_s, until_s = asked_span(reader, since, until)
    first_s = (reader.span() or [inf])[0]
    latest_s, wall_s = reader.history.latest_times() or (0.0, 0.0)
    end_s, quiet_s = latest_s + period_s, time.time() - wall_s
    now_s, notes = max(end_s, latest_s + quiet_s), []
    silent = quiet_s > max(QUIET_S, 3 * period_s) and until_s > end_s
    if since and since_s < first_s - period_s < inf:
        notes.append(_("The history begins at {time}, and so does this report.", time=moment(first_s)))
    if until and until_s > now_s:
        notes.append(_("The period is not over, so this report ends at {time}.", time=moment(now_s)))
    if silent and not until:
        notes.append(_("This report ends with the last scan. To count the outage after it, give --until."))
    span = max(since_s, first_s), min(until_s, now_s) if until else end_s
    return Period(*span, notes, end_s if silent else None, (since_s, until_s))
