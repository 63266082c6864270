"""Which readings are not real: bad quality flags, status text and sentinels."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from fluesense_trainer.data import words

HUGE = 1e20  # 6e30, 3.4e38 and their kin
# These can also be real, so they count only where the last real reading is far away.
ROUND_SENTINELS = (-999999, -99999, -32768, -32767, -9999, -999.25, -999, 9999, 32767, 65535, 99999, 999999)
CAUSES_SHOWN = 8


def _verdict(flag: str, header: str) -> bool | None:
    """True for good, False for bad, None where historians differ."""
    name = words.fold(header)
    if flag.casefold() in ("true", "false", "1", "0") and (
        words.ONE_IS_GOOD.search(name) or "questionable" in name
    ):
        return (flag.casefold() in ("true", "1")) != ("questionable" in name)
    if words.GOOD_QUALITY.fullmatch(flag) or flag.casefold() == "true":
        return True
    if words.BAD_QUALITY.fullmatch(flag):
        return False
    try:
        code = int(flag, 16 if flag.lower().startswith("0x") else 10)
    except ValueError:
        return None
    if not 0 <= code < 1 << 30:
        return False  # OPC UA: uncertain or bad
    # OPC DA and WinCC set bit 7 when good; Honeywell and GE give a confidence of 100.
    return True if code & 0x80 or code == 100 else None


def bad_flags(columns: Sequence[tuple[str, pl.Series, pl.Series]], notes: list[str]) -> list[np.ndarray]:
    """For each (header, flags, readings) of a sheet, the rows whose flag is not good.

    Wonderware and OPC UA write 0 for good, OPC DA for bad.
    Where no flag is known to be good, the commonest is.
    """
    counts: Counter[tuple[str, bool | None]] = Counter()
    verdicts = []
    for header, flags, readings in columns:
        seen = {}
        for raw, count in flags.drop_nulls().rename("flag").value_counts().iter_rows():
            flag = unicodedata.normalize("NFKC", raw).strip().removesuffix(".0")
            seen[raw] = flag, _verdict(flag, header)
            counts[seen[raw]] += count
        verdicts.append(seen)
        counts["", None] += int((flags.is_null() & readings.is_not_null()).sum())
    # Wonderware marks the first value of a query with 133.
    known_good = any(good and flag != "133" for flag, good in counts)
    doubtful = sorted((-count, flag) for (flag, good), count in counts.items() if good is None and count)
    assumed = doubtful[0][1] if doubtful and not known_good else ""
    if assumed and len(doubtful) > 1:
        notes.append(f"The commonest quality flag, {assumed!r}, was taken as good, and the others as bad.")
    bad = (
        [raw for raw, (flag, good) in seen.items() if not good and flag not in ("", assumed)]
        for seen in verdicts
    )
    return [
        flags.cast(pl.String).is_in(pl.Series(raw, dtype=pl.String).implode()).fill_null(False).to_numpy()
        for (_, flags, _), raw in zip(columns, bad, strict=True)
    ]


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
    for word, count in counts.head(CAUSES_SHOWN).iter_rows():
        if two_states and (state := words.STATES.get(word.casefold())) is not None:
            values[(unread == word).fill_null(False).to_numpy()] = state
        else:
            missing[word] += count
    if others := counts["count"][CAUSES_SHOWN:].sum():
        missing["other text"] += int(others)


def drop_sentinels(values: np.ndarray, missing: Counter[str]) -> np.ndarray:
    if not len(values) or (np.fmin.reduce(values) > -999 and np.fmax.reduce(values) < 9999):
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
        missing[f"sentinel {value:g}" if abs(value) < HUGE / 2 else "huge sentinel"] += int(count)
    return np.where(sentinel, np.float32("nan"), values)
