"""What a historian's quality flags mean. One that no standard explains is asked about, never guessed."""

import json
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from fluesense.messages import Template
from fluesense_trainer.data import words
from fluesense_trainer.data.questions import OpenQuestion

MOST_SHOWN = 6
UA_NOT_GOOD = 1 << 30  # an OPC UA status code from here on is uncertain or bad
WONDERWARE_INITIAL = 133  # the first value of a query; its good is 0
# HJ 212-2017, table 8: beside N, stopped, maintenance, by hand, fault, calibrating, over range, link fault.
HJ_212_BAD = frozenset("FMSDCTB")
MARKS_BAD = frozenset("EUDS")  # FactoryTalk, blank while good: error, uninitialised, disabled, stale
_TRUTHS = dict.fromkeys(["true", "t", "yes", "y", "1"], True) | dict.fromkeys(
    ["false", "f", "no", "n", "0"], False
)

_UNKNOWN = Template(
    "{place}: the column {column!r} has quality flags whose meaning is not known: {counted}; list those of "
    "good readings in the recipe, as in good_flags = {example} (or give --good-flags)",
    key="data.unknown_flags",
)
_ONLY = Template("Good readings are flagged {flags}", key="data.flags_good")
_ALL = Template("All of them are good", key="data.flags_all_good")
_UNIFORM = Template(
    "{place}: every reading has the quality flag {flag!r}, which therefore sets none aside.",
    key="data.uniform_flag",
)


def as_flag(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).strip().removesuffix(".0")


def _code(flag: str) -> int | None:
    try:
        return int(flag, 16 if flag.lower().startswith("0x") else 10)
    except ValueError:
        return None


def verdicts(flags: Collection[str], header: str) -> dict[str, bool | None]:
    """True for good, False for bad, None where historians differ. "" among the flags is a blank one.

    A flag means something only within its convention, which the header and the other flags show.
    """
    name = words.fold(header)
    codes = {code for flag in flags if (code := _code(flag)) is not None}
    # OPC DA and WinCC set bit 7 when good; Honeywell and GE give a confidence of 100.
    good_codes = {c for c in codes - {WONDERWARE_INITIAL} if 0 < c < 1 << 16 and (c & 0x80 or c == 100)}
    # A status counts errors from 0. But beside 1 alone, either may be the good one.
    is_status = bool(words.ZERO_IS_GOOD.search(name)) and 0 in codes and codes != {0, 1}
    if WONDERWARE_INITIAL in codes or any(not 0 <= code < UA_NOT_GOOD for code in codes):
        good_codes = good_codes or {code for code in codes if code in (0, WONDERWARE_INITIAL)}
    elif is_status and not good_codes:
        good_codes = {0}
    is_hj_212 = "Y" not in flags and ("N" in flags or bool(words.HJ_212_HEADER.search(name)))
    is_hj_212 &= {"T", "F"} != set(flags) - {""}

    def verdict(flag: str) -> bool | None:
        truth = _TRUTHS.get(flag.casefold())
        if truth is not None and (words.ONE_IS_GOOD.search(name) or words.ONE_IS_BAD.search(name)):
            return truth != bool(words.ONE_IS_BAD.search(name))
        if (code := _code(flag)) is not None:
            if words.ONE_IS_GOOD.search(name) and 1 in codes:
                return False
            return code in good_codes if good_codes or not 0 <= code < UA_NOT_GOOD else None
        if words.GOOD_QUALITY.fullmatch(flag) or flag.casefold() == "true" or (is_hj_212 and flag == "N"):
            return True
        is_bad = words.BAD_QUALITY.fullmatch(flag) or flag.casefold() == "false"
        return (
            False
            if is_bad or (is_hj_212 and flag in HJ_212_BAD) or ("" in flags and flag in MARKS_BAD)
            else None
        )

    return {flag: verdict(flag) for flag in flags if flag}


def bad_flags(
    place: str,
    columns: Sequence[tuple[str, pl.Series, pl.Series]],
    stated: Sequence[str] | None,
    notes: list[str],
) -> list[np.ndarray]:
    """For each (header, flags, readings) of a sheet, the rows whose flag is not good."""
    counts: Counter[str] = Counter()
    spellings = []
    for _, flags, readings in columns:
        seen = (
            flags.filter(readings.is_not_null()).rename("flag").value_counts().sort("count", descending=True)
        )
        spellings.append({raw: as_flag(raw or "") for raw in seen["flag"]})
        for raw, count in seen.iter_rows():
            counts[as_flag(raw or "")] += count
    bad = []
    for (header, flags, _), spelt in zip(columns, spellings, strict=True):
        # All of a sheet's flags count, since a tag that is never good shows no convention by itself.
        meanings = verdicts(counts, header)
        unknown = [flag for flag in spelt.values() if flag and meanings[flag] is None]
        if stated is not None:
            meanings |= dict.fromkeys(map(as_flag, stated), True)
        elif unknown and len(counts) > 1:
            raise _question(place, header, counts, meanings)
        elif unknown:
            notes.append(_UNIFORM(place=place, flag=unknown[0]))
            meanings[unknown[0]] = True
        rejected = pl.Series(
            [raw for raw, flag in spelt.items() if flag and not meanings[flag]], dtype=pl.String
        )
        bad.append(flags.cast(pl.String).is_in(rejected.implode()).fill_null(False).to_numpy())
    return bad


def _question(
    place: str, header: str, counts: Counter[str], meanings: dict[str, bool | None]
) -> OpenQuestion:
    unknown = [flag for flag, _ in counts.most_common() if flag and meanings[flag] is None]
    good = [flag for flag, verdict in meanings.items() if verdict]
    options = [good] * bool(good or counts[""]) + [[*good, flag] for flag in unknown[:MOST_SHOWN]]
    choices = [(each, _ONLY(flags=", ".join(map(repr, each or [""])))) for each in options]
    counted = ", ".join(f"{flag!r:.40} × {counts[flag]:,}" for flag in unknown[:MOST_SHOWN])
    example = json.dumps(options[0], ensure_ascii=False)
    message = _UNKNOWN(place=place, column=header, counted=counted, example=example)
    return OpenQuestion(message, "good_flags", choices + [([*good, *unknown], _ALL())] * (len(unknown) > 1))
