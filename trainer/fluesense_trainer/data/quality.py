"""Which readings are not real: flagged ones, status text and sentinels."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import polars as pl

from fluesense.messages import Template
from fluesense_trainer.data import words

HUGE = 1e20  # 6e30, 3.4e38 and their kin
# These can also be real, so they count only where the last real reading is far away.
_NINES = [
    round(10**digits - 10.0**-decimals, decimals) for digits in range(3, 7) for decimals in range(8 - digits)
]
ROUND_SENTINELS = (*(-each for each in _NINES), *_NINES[1:], -32768, -32767, -999.25, 32767, 65535)
CAUSES_SHOWN = 8  # of a file
MOST_COUNTED = 30  # of all files

_CAUSES = {
    "empty": Template("empty", key="data.cause_empty"),
    "bad quality": Template("bad quality", key="data.cause_quality"),
    "other text": Template("other text", key="data.cause_text"),
    "date": Template("turned into dates by a spreadsheet"),
    "huge sentinel": Template("huge sentinel", key="data.cause_huge"),
}
_COUNT = Template("{others}{count:,} {cause}", key="data.count")
_AND = Template("{causes}, ", key="data.and")


def counted(missing: Mapping[str, int]) -> str:
    """The readings missing by cause, as a message."""
    text = ""
    for cause, count in list(missing.items())[:MOST_COUNTED]:
        said = _CAUSES[cause]() if cause in _CAUSES else cause
        text = _COUNT(others=text and _AND(causes=text), count=count, cause=said)
    return text


def tag_readings(
    rows: np.ndarray | slice, cells: pl.Series, unread: pl.Series | None, is_bad: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None, Counter[str]]:
    """The values in those rows, which of the cells are empty, and the readings missing by cause."""
    cells, missing, empty = cells[rows], Counter[str](), None
    values = cells.to_numpy(writable=unread is not None or is_bad is not None)
    missing["NaN"] = int(np.count_nonzero(np.isnan(values))) - cells.null_count()
    if cells.has_nulls():
        empty = cells.is_null().to_numpy(writable=True)
        if unread is not None:
            empty &= unread[rows].is_null().to_numpy()
            _read_words(values, unread[rows], missing)
    if is_bad is not None:
        lost = is_bad[rows]
        missing["bad quality"] = int(np.count_nonzero(lost & ~np.isnan(values)))
        values[lost] = np.nan
    if empty is not None:
        missing["empty"] = int(np.count_nonzero(empty))
        empty = empty if is_bad is None else empty & ~is_bad[rows]
    return values, empty, +missing


def _read_words(values: np.ndarray, unread: pl.Series, missing: Counter[str]) -> None:
    """Fills in On and Off in a tag that has only two states, and counts other text as missing."""
    two_states = not ((values != 0) & (values != 1) & ~np.isnan(values)).any()
    counts = unread.drop_nulls().rename("word").value_counts().sort("count", "word", descending=True)
    is_date = counts["word"].cast(pl.String).str.contains(words.NUMBER_MADE_DATE)
    missing["date"], counts = int(counts["count"].filter(is_date).sum()), counts.filter(~is_date)
    for word, count in counts.head(CAUSES_SHOWN).iter_rows():
        if two_states and (state := words.STATES.get(word.casefold())) is not None:
            values[(unread == word).fill_null(False).to_numpy()] = state
        else:
            missing[word] += count
    if others := counts["count"][CAUSES_SHOWN:].sum():
        missing["other text"] += int(others)


def drop_sentinels(values: np.ndarray, missing: Counter[str]) -> np.ndarray:
    if not len(values) or (np.fmin.reduce(values) > -999 and np.fmax.reduce(values) <= 999):
        return values
    sentinel = np.abs(values) >= HUGE
    suspect = np.isin(values, np.array(ROUND_SENTINELS, values.dtype))
    if suspect.any():
        real = np.flatnonzero(~(suspect | sentinel | np.isnan(values)))
        at = np.flatnonzero(suspect)
        last_real = np.concatenate([[0], values[real]])[np.searchsorted(real, at)]
        sentinel[at] = last_real / values[at] < 1 / 3
    if not sentinel.any():
        return values
    for value, count in zip(
        *np.unique(np.clip(values[sentinel], -HUGE, HUGE), return_counts=True), strict=True
    ):
        missing[f"sentinel {value:.7g}" if abs(value) < HUGE / 2 else "huge sentinel"] += int(count)
    return np.where(sentinel, np.float32("nan"), values)
