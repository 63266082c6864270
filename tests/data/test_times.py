from datetime import datetime, timedelta

import pytest

from fluesense.errors import InputError
from tests.data.exports import NAMES, TIMES, VALUES, assert_clean, assert_values, clean_rows, read, save


def stamped(stamps):
    return [["time", "x"], *([stamp, row] for row, stamp in enumerate(stamps))]


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y/%m/%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.000",
        "%Y.%m.%d %H:%M:%S",
        "%Y-%m-%d_%H:%M:%S:000",
        "%Y%m%d %H:%M:%S",
        "%Y%m%d%H%M%S",
        "%d/%m/%Y %H:%M:%S",
        "%m/%d/%Y %I:%M:%S %p",
        "%m/%d/%y %H:%M:%S",
        "%y/%m/%d %H:%M:%S",
        "%d.%m.%y %H:%M:%S",
        "%d-%b-%y %H:%M:%S",
        "%d%b%Y:%H:%M:%S",
        '"%A, %B %d, %Y %I:%M:%S %p"',
        "%a %b %d %H:%M:%S %Y",
        "%Y年%m月%d日 %H时%M分%S秒",
        "%Y年%m月%d日 %H：%M：%S",
        "%Y/%m/%d %H:%M",
        "%Y%m%dT%H%M%S",
        "%Y/%m/%d 星期六 %H:%M:%S",
        "%d-%m月 -%y %H:%M:%S",
        "%d-%b-%y %I.%M.%S.000000 %p",
        "%H:%M:%S %d/%m/%Y",
        "[%Y-%m-%d %H:%M:%S 000]",
        "DT#%Y-%m-%d-%H-%M-%S",
        "%a %b %d %Y %H:%M:%S GMT+0800 (China Standard Time)",
    ],
)
def test_dates_as_text(tmp_path, spelling):
    assert_clean(read(save(tmp_path, clean_rows(spelling))))


@pytest.mark.parametrize(
    "spell",
    [
        lambda time: (time - datetime(1899, 12, 30)) / timedelta(days=1),
        lambda time: round((time - datetime(1899, 12, 30)) / timedelta(days=1), 5),
        lambda time: (time - datetime(1970, 1, 1)) // timedelta(seconds=1),
        lambda time: (time - datetime(1970, 1, 1)) // timedelta(milliseconds=1),
        lambda time: f"{time:%Y/%m/%d} {'下午' if time.hour > 11 else '上午'}{time:%I:%M:%S}",
        lambda time: f"{time:%Y-%m-%d %H:%M:%S}".removesuffix(" 00:00:00"),
        lambda time: f"{time:%Y-%m-%d %H:%M:%S}".replace("15 00:00:00", "14 24:00:00"),
    ],
)
def test_other_spellings(tmp_path, spell):
    rows = [[spell(time), *row] for time, row in zip(TIMES, VALUES, strict=True)]
    assert_clean(read(save(tmp_path, [["time", *NAMES], *rows])))


@pytest.mark.parametrize(
    ("header", "spelling"),
    [
        ("Year,Month,Day,Hour,Minute,Second", "%Y,%m,%d,%H,%M,%S"),
        ("日期,时,分,秒", "%Y/%m/%d,%H,%M,%S"),
        ("date,time", "%Y%m%d,%H%M%S"),
        ("time,hour", "%Y-%m-%d %H:%M:%S,%H"),
    ],
)
def test_times_in_several_columns(tmp_path, header, spelling):
    assert_clean(read(save(tmp_path, [[header, *NAMES], *clean_rows(spelling)[1:]])))


def test_odd_times_among_many_of_one_day(tmp_path):
    stamps = [f"3/14/2026 1:{row // 6:02}:{row % 6}0 PM" for row in range(120)]
    stamps[50], stamps[60] = "2026-03-14T13:08:20", " 3/14/2026  13:10"
    table = read(save(tmp_path, stamped([*stamps, "Total"])), ["x"])
    assert_values(table["x"], range(120))
    assert table.time[0] == datetime(2026, 3, 14, 13)


def test_times_of_day_run_past_midnight(tmp_path):
    assert_values(read(save(tmp_path, clean_rows("%H:%M:%S"))).values, VALUES)


def test_milliseconds_in_their_own_column(tmp_path):
    rows = [["3/14/2026", f"08:00:0{n // 2}", n % 2 * 500, n] for n in range(8)]
    table = read(save(tmp_path, [[";Date", "Time", "Millitm", "x"], *rows]), ["x"], period="500ms")
    assert_values(table["x"], range(8))


@pytest.mark.parametrize(("step", "period"), [(10, "10s"), (1, "9s"), (0.5, "30s")])
def test_times_counted_from_the_start(tmp_path, step, period):
    counts = [step * row for row in range(6)]
    table = read(save(tmp_path, stamped(counts)), ["x"], period=period)
    assert_values(table["x"], range(6))
    assert table.written_times().tolist() == counts


def test_one_days_dates_load_and_the_order_is_stated(tmp_path):
    table = read(save(tmp_path, stamped(f"02/03/2026 08:00:{s}0" for s in range(6))), ["x"])
    assert table.time[0] == datetime(2026, 3, 2, 8)
    assert "assumed to be day-first" in table.notes[0]


def test_dates_that_differ_by_order_need_the_key(tmp_path):
    days = [
        save(tmp_path, stamped(f"{day:02}/03/2026 {hour}:00" for hour in range(24)), f"{day}.csv")
        for day in (11, 12, 13)
    ]
    with pytest.raises(
        InputError, match=r"'11/03/2026 0:00' can be read day first or month first.*date_order"
    ):
        read(days[:2], ["x"], period="1h")
    assert len(read(days[:2], ["x"], period="1h", date_order="day_first")) == 48
    assert len(read(days, ["x"], period="1h")) == 72
    with pytest.raises(InputError, match='do not all fit date_order = "month_first"'):
        read(days, ["x"], period="1h", date_order="month_first")


def test_dotted_dates_are_day_first(tmp_path):
    assert len(read(save(tmp_path, stamped(["01.03.2026", "02.03.2026"])), ["x"], period="1d")) == 2


AUTUMN = [f"2026-10-25 {clock}:00" for clock in ("01:30", "02:00", "02:30", "02:00", "02:30", "03:00")]
SPRING = [f"2026-03-29 {clock}:00" for clock in ("01:00", "01:30", "03:00", "03:30")]


@pytest.mark.parametrize("stamps", [AUTUMN, SPRING])
@pytest.mark.parametrize("direction", [1, -1])
def test_clock_changes(tmp_path, stamps, direction):
    header, *rows = stamped(stamps)
    table = read(
        save(tmp_path, [header, *rows[::direction]]), ["x"], period="30min", time_zone="Europe/Berlin"
    )
    assert_values(table["x"], range(len(stamps)))
    assert [str(time) for time in table.written_times().tolist()] == stamps


def test_a_repeated_hour_without_a_zone_is_pointed_out(tmp_path):
    stamps = [f"2026-10-25 02:{minute:02}:00" for minute in range(60)] * 2
    assert "time_zone" in read(save(tmp_path, stamped(stamps)), ["x"], period="1min").notes[0]


def test_offsets_order_the_rows_and_are_written_back(tmp_path):
    stamps = [stamp + ("+02:00" if row < 3 else "+01:00") for row, stamp in enumerate(AUTUMN)]
    table = read(save(tmp_path, stamped(stamps)), ["x"], period="30min")
    assert_values(table["x"], range(6))
    assert table.written_times().tolist() == stamps


def test_files_with_and_without_offsets_need_a_zone(tmp_path):
    paths = [
        save(tmp_path, stamped(["2026-03-01 08:00:00", "2026-03-01 08:00:10"]), "local.csv"),
        save(tmp_path, stamped(["2026-03-01T00:00:20Z", "2026-03-01T00:00:30Z"]), "utc.csv"),
    ]
    with pytest.raises(InputError, match="time_zone"):
        read(paths, ["x"])
    assert_values(read(paths, ["x"], time_zone="Asia/Shanghai")["x"], [0, 1, 0, 1])
