"""Find columns by name, and name things in messages."""

import difflib
import unicodedata
from collections.abc import Iterable, Sequence

from fairdue.errors import InputError

_LISTED = 8
_QUOTED_CHARACTERS = 60


def fold(name: str) -> str:
    """A name without its letter case and stray spaces."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def find_column(name: str, columns: Sequence[str], where: str = "the table") -> str:
    if name in columns:
        return name
    wanted = fold(str(name))
    matches = [column for column in columns if fold(column) == wanted]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(f"{name!r} could be any of {listed(matches)}. Spell it exactly.")
    folded = {fold(column): column for column in columns}
    close = difflib.get_close_matches(wanted, folded, n=1)
    hint = f"Did you mean {quoted(folded[close[0]])}? " if close else ""
    raise InputError(
        f"There is no column {quoted(name)} in {where}. {hint}Its columns are {listed(columns)}."
    )


def quoted(value: object) -> str:
    text = repr(value)
    return text if len(text) <= _QUOTED_CHARACTERS else text[:_QUOTED_CHARACTERS] + "…"


def listed(values: Iterable[object]) -> str:
    values = list(values)
    rest = f" and {len(values) - _LISTED:,} more" if len(values) > _LISTED else ""
    return ", ".join(map(quoted, values[:_LISTED])) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
