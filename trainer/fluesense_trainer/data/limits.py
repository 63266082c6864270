"""The most that the reader takes. Each is well above real use, and checked before memory is spent."""

from fluesense.errors import InputError

MAX_ROWS = 40_000_000  # a year at 1 s is 31.5 million
MAX_VALUES = 1_000_000_000  # rows x tags: 4 GB
MAX_COLUMNS = 20_000
MAX_LINE_BYTES = 1_000_000
MAX_GAP_DAYS = 5 * 366
MAX_PACKING = 400  # real exports pack 3 to 50 times; a bomb, a thousand
SMALL_BYTES = 32_000_000  # below this, the packing does not matter
MAX_WORKBOOK_BYTES = 4_000_000_000
MAX_SHEET_CELLS = 100_000_000  # Excel's million rows with 95 columns


def check_size(place: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{place}: {columns:,} tags are over the limit of {MAX_COLUMNS:,}; export fewer")
    if rows * columns > MAX_VALUES:
        raise InputError(
            f"{place}: {rows:,} rows of {columns:,} tags are over the limit of {MAX_VALUES:,} values; "
            "use a shorter span, fewer tags or a longer period"
        )


def check_packing(place: str, packed_bytes: int, unpacked_bytes: int) -> None:
    if unpacked_bytes > max(SMALL_BYTES, MAX_PACKING * packed_bytes):
        raise InputError(
            f"{place}: unpacks to over the limit of {MAX_PACKING} times its size, which no export does; "
            "if you trust it, unpack it and give the plain CSV file"
        )
