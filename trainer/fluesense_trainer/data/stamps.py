"""Dates and times as text or numbers, turned into milliseconds."""

import re
import unicodedata
from datetime import date
from functools import lru_cache

import numpy as np
import polars as pl

from fluesense_trainer.data.reading import DateOrder

DAY_MS = 86_400_000
ORDERS: tuple[DateOrder, ...] = ("day_first", "month_first", "year_first")
EXCEL_EPOCH_DAYS = 25_569  # the serial number of 1970-01-01

_MONTH_NAMES = "jan,feb,mar mär mrz,apr,may mai,jun,jul,aug,sep,oct okt,nov,dec dez"
_MONTHS = {name: n for n, names in enumerate(_MONTH_NAMES.split(","), 1) for name in names.split()}
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_YEAR = r"(?:\d{4}|\d\d)"
DATE = (
    rf"\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|\d{{1,4}} ?[-/.] \d\d? ?[-/.] \d{{1,4}}\.?"
    rf"|{_YEAR} ?年 ?\d\d? ?月 ?\d\d? ?日|(?:19|20)\d\d[01]\d[0-3]\d"
    rf"|\d{{1,4}}\.?[- /]?{_MONTH}[- /,]{{0,2}}{_YEAR}|{_MONTH}[- /]{{1,2}}\d\d?[- /,]{{1,2}}{_YEAR}"
)
DOTTED_CLOCK = r"([01]?\d|2[0-4])[.-]([0-5]\d)[.-]([0-5]\d)([.,]\d+)?"
_HALF = r"[ap]\.?m\.?|[上下]午"
_PARTS = (
    rf"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{{0,6}},? )?(?P<date>{DATE})?(?:[T_:,-]| - )? {{0,3}}"
    rf"(?:(?P<before>{_HALF}) ?)?(?:(?P<hour>\d\d?)[:时点](?:(?P<minute>\d\d?)分?"
    r"(?:[:分](?P<second>\d\d?)(?:[.,:](?P<fraction>\d{1,9}))?秒?)?)?"
    rf" ?(?P<after>{_HALF})? ?(?P<zone>Z|UTC|GMT)?(?:(?P<sign>[-+])(?P<zone_h>\d\d?):?(?P<zone_min>\d\d)?)?"
    r"(?: ?\(?[A-Z]{1,3}T\)?)?)?$"
)
_STAMP = re.compile(_PARTS)
# Rarer spellings, and how each is put into the usual one.
_RESPELLINGS = {
    r"^\[(.*)\]$": r"\1",
    r"^DT#": "",  # IEC 61131
    r" ?(?:\[\w+/\w+\]|\([A-Za-z ]{8,}\))$": "",  # the zone's name, after its offset
    r"(Z|[-+]\d\d:\d\d) [A-Z][\w/+-]+$": r"\1",  # Project Haystack: -07:00 Los_Angeles
    r" ?(?:星期|周)[一二三四五六日天]": "",
    r"^(.*\d) (\d\d:\d\d:\d\d)(?: [A-Z]{3,4})? (\d{4})$": r"\1 \3 \2",  # Sat Mar 14 23:58:00 CST 2026
    r"^(\d\d?:[\d:.]+(?: [AP]M)?),? (\d+[-/.]\w+[-/.]\d+)$": r"\2 \1",  # the time first
    r"^(\d\d)-(\d\d?)月 ?-(\d\d) ": r"20\3-\2-\1 ",  # Oracle in Chinese: 14-3月 -26
    r"^(\d{8}|\d{4}-\d\d-\d\d)[T _-](\d\d)[-_]?(\d\d)[-_]?(\d\d)(Z|\.\d+)?$": r"\1 \2:\3:\4\5",
    r"^(\d+[-/.]\w+[-/.]\d+) (\d\d?)\.(\d\d)\.(\d\d)": r"\1 \2:\3:\4",
    r"(:\d\d:\d\d) (\d{3})$": r"\1.\2",
}


def tidy(cells: pl.Expr) -> pl.Expr:
    return cells.str.normalize("NFKC").str.strip_chars(" \t\"'=")


def is_stamp(cell: str) -> bool:
    cell = unicodedata.normalize("NFKC", cell).strip("\"'=")
    if not (match := _STAMP.match(cell)) and sum(map(str.isdigit, cell)) >= 8:
        for pattern, usual in _RESPELLINGS.items():
            cell = re.sub(pattern, usual, cell)
        match = _STAMP.match(cell)
    # 1.234.567 is a number.
    return bool(match and (match["minute"] or (match["date"] and any(_days(match["date"], None)))))


def is_time_of_day(cell: str) -> bool:
    match = _STAMP.match(cell)
    return bool(match and match["hour"] and (not match["date"] or match["date"].startswith("1899-12-3")))


def _day(year: str, month: str | int, day: str) -> int | None:
    if len(year) not in (2, 4):
        return None
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
    try:
        return (date(century + int(year), int(month), int(day)) - date(1970, 1, 1)).days
    except ValueError:
        return None


@lru_cache(maxsize=4096)
def _days(text: str, order: DateOrder | None) -> tuple[int | None, ...]:
    """Days since 1970: the one sure reading, or else one for each of ORDERS."""
    numbers = [text[:4], text[4:6], text[6:]] if text.isdigit() else re.findall(r"\d+", text)
    if len(numbers) == 2:
        month = _MONTHS[re.findall(r"[^\W\d]{3}", text.lower())[0]]
        year, day = numbers if len(numbers[0]) == 4 else numbers[::-1]
        return _day(year, month, day), None, None, None
    first, second, third = numbers
    if len(first) == 4 or "年" in text:
        return _day(first, second, third), None, None, None
    if "." in text and order in (None, "day_first"):
        return _day(third, second, first), None, None, None
    year_first = _day(first, second, third) if len(third) <= 2 else None
    return None, _day(third, second, first), _day(third, first, second), year_first


def parse_text(cells: pl.Series, order: DateOrder | None) -> pl.DataFrame:
    """The column `at`; for dates that can be read in several orders, one for each; `offset`, if stated.

    A time without a date is in `of_day`.
    """
    first = str(cells.first(ignore_nulls=True))
    if plain := _plain_format(first):
        at = pl.first().str.to_datetime(plain, time_unit="ms", strict=False, cache=False).to_physical()
        stamps = cells.to_frame().lazy().select(at=at).collect(engine="streaming")  # on all cores
        if stamps["at"].null_count() == cells.null_count():
            return stamps
    if (uniform := _by_halves(cells, first, order)) is not None:
        return uniform

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64, strict=False).fill_null(0)

    parts = _parts(cells)
    half = pl.coalesce("before", "after")
    hour = (
        pl.when(half.is_null() | (number("hour") > 12))
        .then(number("hour"))
        .otherwise(number("hour") % 12 + 12 * half.str.contains("^[pP下]").cast(pl.Int64))
    )
    fraction = ("0." + pl.col("fraction")).cast(pl.Float64).fill_null(0)
    of_day = ((hour * 60 + number("minute")) * 60 + number("second")) * 1000 + (fraction * 1000).round()
    real = (of_day <= DAY_MS) & (number("minute") < 60) & (number("second") <= 60)
    of_day = pl.when(real).then(of_day.cast(pl.Int64))
    offset = (number("zone_h") * 60 + number("zone_min")) * pl.when(sign="-").then(-60_000).otherwise(60_000)

    days = _day_table(parts["date"].drop_nulls().unique(), order)
    stamps = parts.join(days, on="date", how="left", maintain_order="left").select(
        pl.col("at", *ORDERS) * DAY_MS + of_day,
        of_day=pl.when(pl.col("date").is_null() & pl.col("minute").is_not_null()).then(of_day),
        offset=pl.when(pl.coalesce("zone", "sign").is_not_null()).then(offset),
    )
    return stamps.select(column.name for column in stamps if column.name == "at" or column.count())


def _day_table(dates: pl.Series, order: DateOrder | None) -> pl.DataFrame:
    return pl.DataFrame(
        [(text, *_days(text, order)) for text in dates],
        schema={"date": pl.String} | dict.fromkeys(("at", *ORDERS), pl.Int64),
        orient="row",
    )


def _by_halves(cells: pl.Series, first: str, order: DateOrder | None) -> pl.DataFrame | None:
    """Fast, where every cell is a date, a space and a time in the first cell's form."""
    if not (match := re.fullmatch(r"\S+ \d\d?:\d\d(:\d\d(\.\d+)?)?( [AP]M)?", first)) or cells.has_nulls():
        return None
    seconds = ":%S" * bool(match[1]) + "%.f" * bool(match[2])
    form = f"%I:%M{seconds} %p" if match[3] else f"%H:%M{seconds}"
    dates, clocks = cells.str.splitn(" ", 2).struct.unnest()
    runs = dates.rle().struct.unnest()
    of_day = clocks.str.to_time(form, strict=False, cache=False).to_physical()
    if (
        of_day.has_nulls()
        or 20 * len(runs) > len(cells)
        or not all(re.fullmatch(DATE, each) for each in runs["value"])
    ):
        return None
    days = _day_table(runs["value"], order).drop("date")
    rows, of_day_ms = np.repeat(np.arange(len(runs)), runs["len"]), (of_day + 500_000) // 1_000_000
    return pl.DataFrame(
        each.gather(rows) * DAY_MS + of_day_ms for each in days if each.name == "at" or each.count()
    )


def _parts(cells: pl.Series) -> pl.DataFrame:
    """The groups of _PARTS. That pattern is slow, so where it can it sees each date and each time once."""
    halves = cells.str.splitn(" ", 2).struct.rename_fields(["day", "clock"]).struct.unnest()
    days = halves["day"].drop_nulls().unique()
    if 20 * len(days) > len(cells):
        return _matched(cells)
    days = days.filter(days.str.contains(f"(?i)^(?:{DATE})$"))
    clocks = halves["clock"].drop_nulls().unique()
    times = _matched("2000-01-01 " + clocks).with_columns(clock=clocks).filter(date="2000-01-01").drop("date")
    parts = halves.join(times, on="clock", how="left", maintain_order="left").select(
        pl.col("day").alias("date"), pl.exclude("day", "clock")
    )
    is_usual = parts["date"].is_in(days.implode()) & parts["hour"].is_not_null()
    if (odd := (~is_usual).arg_true()).is_empty():
        return parts
    return pl.DataFrame(parts[column.name].scatter(odd, column) for column in _matched(cells.gather(odd)))


def _matched(cells: pl.Series) -> pl.DataFrame:
    text = cells.to_frame("cell").select(tidy(pl.col("cell"))).to_series()
    parts = text.str.extract_groups(_PARTS).struct.unnest()
    if parts["hour"].count() == text.count():
        return parts
    for pattern, usual in _RESPELLINGS.items():
        text = text.str.replace(pattern, re.sub(r"\\(\d)", r"${\1}", usual))
    return text.str.extract_groups(_PARTS).struct.unnest()


def _plain_format(cell: str) -> str | None:
    """Nearly all large files are year-first, and a fixed format reads them ten times as fast."""
    match = re.fullmatch(r"\d{4}([-/])\d\d?[-/]\d\d?([ T])\d\d?:\d\d:\d\d(\.\d+)?", cell)
    return f"%Y{match[1]}%m{match[1]}%d{match[2]}%H:%M:%S{'%.f' if match[3] else ''}" if match else None


def number_form(first: float) -> str:
    """What a column of times written as numbers counts, by its size."""
    forms = {
        "serial": (EXCEL_EPOCH_DAYS, 73_050),
        "yyyymmdd": (1970e4, 2100e4),
        "unix_s": (3e8, 4e9),
        "yyyymmddhhmm": (1970e8, 2100e8),
        "unix_ms": (3e11, 4e12),
        "yyyymmddhhmmss": (1970e10, 2100e10),
        "unix_us": (3e14, 4e15),
        "unix_ns": (3e17, 4e18),
    }
    return next((form for form, (low, high) in forms.items() if low <= first < high), "elapsed")


def parse_numbers(cells: pl.Series, form: str) -> pl.Series:
    """Milliseconds since 1970; for the form "elapsed", the numbers themselves."""
    text = cells.str.strip_chars().str.replace(",", ".", literal=True)
    if form.startswith("yyyy"):
        digits = text.str.replace(r"\.0*$", "").str.pad_end(14, "0")
        return digits.str.to_datetime("%Y%m%d%H%M%S", time_unit="ms", strict=False).to_physical()
    numbers = text.cast(pl.Float64, strict=False).fill_nan(None)
    if form == "elapsed":
        return numbers.set(numbers.abs() > 1e11, None)
    if form.startswith("unix"):
        ms = numbers * {"unix_s": 1e3, "unix_ms": 1.0, "unix_us": 1e-3, "unix_ns": 1e-6}[form]
    else:
        ms = (numbers - (EXCEL_EPOCH_DAYS if form == "serial" else 0)) * DAY_MS
        # A serial number cut to a few decimals stands for the whole second that it is near.
        decimals = text.str.extract(r"\.(\d+)").str.len_bytes().max()
        error_ms = 1 + DAY_MS * 0.51 * 10.0 ** -(decimals if isinstance(decimals, int) else 20)
        whole = (ms / 1000).round() * 1000
        ms = whole.zip_with(((whole - ms).abs() <= error_ms).fill_null(False), ms)
    return ms.set(ms.abs() > 1e14, None).round().cast(pl.Int64)
