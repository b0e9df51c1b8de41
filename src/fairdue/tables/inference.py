"""Decide which columns of text hold numbers, and with which decimal mark."""

from collections.abc import Collection

import polars as pl

from fairdue.arrays import Ints
from fairdue.errors import InputError
from fairdue.tables.cells import SPACES, to_numbers, without_number_gaps
from fairdue.tables.names import quoted

_GLANCE = 200  # cells enough to see that a column holds words


class NumberReader:
    """Turns columns into numbers block by block, and remembers those that hold anything else."""

    def __init__(self, text: Collection[str], decimal: str | None, separator: str, unit: str):
        self.text = set(text)
        self.uses_na = False  # whether gaps among numbers are written NA
        self._given = decimal
        self._marks: dict[str, str] = {}
        self._separator = separator
        self._unit = unit

    @property
    def decimal(self) -> str | None:
        """The mark that was given, or the only one that the columns have shown."""
        seen = set(self._marks.values())
        return self._given or (seen.pop() if len(seen) == 1 else None)

    def convert(self, cells: pl.DataFrame, lines: Ints) -> pl.DataFrame:
        columns = {column.name: column for column in cells}
        plain, doubtful = [], []
        candidates = [c for c in cells if c.name not in self.text and c.dtype == pl.String]
        cast = pl.DataFrame(candidates).cast(pl.Float64, strict=False)  # on all cores
        for text, numbers in zip(candidates, cast, strict=True):
            has_commas = self._marks.get(text.name, self._given) == ","
            if has_commas or numbers.null_count() > text.null_count():
                doubtful.append(text)
                continue
            columns[text.name] = numbers
            if text.name not in self._marks:
                plain.append(text)
        # 1.234 is in doubt only where commas may be decimal marks.
        undecided = [pair for text in doubtful if (pair := self._read(text, columns))]
        if self._separator == ";" or undecided or "," in self._marks.values():
            undecided += [pair for text in plain if (pair := self._read(text, columns))]
        for text, readings in undecided:
            columns[text.name] = readings[self._settle(text, readings, lines)]
        return pl.DataFrame(columns)

    def _read(
        self, text: pl.Series, columns: dict[str, pl.Series]
    ) -> tuple[pl.Series, dict[str, pl.Series]] | None:
        """Put a column's numbers in `columns`, or return its two readings if they differ."""
        known = self._marks.get(text.name, self._given)
        marks = [known] if known else [".", ","]
        for part in [text.head(_GLANCE), text] if len(text) > _GLANCE else [text]:
            cells = without_number_gaps(part.str.strip_chars(SPACES))
            readings = {mark: to_numbers(cells, mark) for mark in marks}
            marks = [mark for mark in marks if readings[mark].null_count() == cells.null_count()]
            if not marks:
                self.text.add(text.name)
                return None
        self.uses_na |= bool((text == "NA").any())
        if len(marks) == 1:
            self._marks[text.name] = marks[0]
        elif not readings["."].equals(readings[","]):
            return cells, readings
        columns[text.name] = readings[marks[0]]
        return None

    def _settle(self, text: pl.Series, readings: dict[str, pl.Series], lines: Ints) -> str:
        """The mark of a column such as 1,234, which only the other columns can tell."""
        row = (readings["."] != readings[","]).arg_true()[0]
        is_usual = "," not in text[row] and self._separator != ";" and not self._marks
        mark = self.decimal or ("." if is_usual else None)
        if mark is None:
            raise InputError(
                f"{quoted(text[row])} in column {quoted(text.name)}, {self._unit} {lines[row]:,}, "
                f"could be {readings['.'][row]:g} or {readings[','][row]:g}. "
                "Name the decimal mark: --decimal . or --decimal ,"
            )
        return mark
