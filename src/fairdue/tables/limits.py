"""The largest tables that are read."""

from fairdue.errors import InputError

MAX_FILE_BYTES = 20 * 10**9
MAX_WORKBOOK_BYTES = 2 * 10**9  # unpacked
MAX_LINE_CHARACTERS = 10**7
MAX_ROWS = 50 * 10**6
MAX_COLUMNS = 20_000
MAX_CELLS = 10**9
MAX_CLASSES = 1000


def check_limit(size: int, limit: int, unit: str, cure: str, subject: str = "The table") -> None:
    if size > limit:
        raise InputError(f"{subject} has more than {limit:,} {unit}, which is the limit. {cure}")


def check_shape(rows: int, columns: int, subject: str = "The table") -> None:
    check_limit(rows, MAX_ROWS, "rows", "Use a sample of them.", subject)
    check_limit(columns, MAX_COLUMNS, "columns", "Leave some out.", subject)
    check_limit(rows * columns, MAX_CELLS, "cells", "Use fewer rows or columns.", subject)
