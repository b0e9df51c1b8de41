"""Spreadsheets: xlsx, and also xls and ods."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

import fastexcel
import numpy as np
import polars as pl

from fairdue.errors import InputError
from fairdue.tables.layout import HEAD_ROWS, Block, Page, column_names, find_header
from fairdue.tables.limits import MAX_WORKBOOK_BYTES, check_limit, check_shape
from fairdue.tables.names import fold, listed


def open_workbook(path: Path, expect: Sequence[str], sheet: str | None) -> Page:
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                unpacked = sum(member.file_size for member in archive.infolist())
            check_limit(unpacked, MAX_WORKBOOK_BYTES, "bytes unpacked", "Save it as CSV.")
        book = fastexcel.read_excel(path.read_bytes())
        name, cells, position = _choose_sheet(book, expect, sheet)
        check_shape(*cells.shape)
        exact = pl.DataFrame(book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float"))
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path.name} is not a workbook that can be read: it may be damaged, or have a "
            "password. Save it again as xlsx or CSV."
        ) from error
    names = column_names([cell or "" for cell in cells.row(position)] if cells.height else [])
    body = pl.DataFrame(
        [
            _with_all_digits(text, numbers).slice(position + 1).alias(name)
            for name, text, numbers in zip(names, cells, exact, strict=False)
        ]
    )
    lines = np.arange(body.height) + position + 2
    return Page(names, lambda: iter([Block(body, lines)]))


def _choose_sheet(
    book: fastexcel.ExcelReader, expect: Sequence[str], wanted: str | None
) -> tuple[str, pl.DataFrame, int]:
    """The one sheet that holds the expected columns, its cells, and its header's position."""
    names = [name for name in book.sheet_names if wanted is None or fold(name) == fold(wanted)]
    if not names:
        raise InputError(f"There is no sheet {wanted!r}. Choose one of {listed(book.sheet_names)}.")
    sheets, merits = {}, {}
    for name in names:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        cells = pl.DataFrame(sheet) if sheet.width else pl.DataFrame()
        head = cells.head(HEAD_ROWS).fill_null("").rows()
        position, found, width = find_header(head, expect)
        sheets[name] = name, cells, position
        merits[name] = (found, width > 0, sheet.visible == "visible")
    best = [name for name in names if merits[name] == max(merits.values())]
    found, has_cells, _ = merits[best[0]]
    if len(best) > 1 and has_cells and found == len({fold(name) for name in expect}):
        raise InputError(f"The table could be on any of {listed(best)}. Name one with --sheet.")
    return sheets[best[0]]


def _with_all_digits(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """Restore the digits that the library drops when it gives a number as text."""
    lost = (text.cast(pl.Float64, strict=False) - numbers).abs() > 0
    return numbers.cast(pl.String).zip_with(lost.fill_null(False), text)
