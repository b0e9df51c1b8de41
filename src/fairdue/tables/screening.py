"""Spot the columns that cannot help a model, and those that give its target away."""

import re

import numpy as np
import polars as pl

from fairdue.arrays import Floats, Ints
from fairdue.tables.layout import UNNAMED

_ID_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uuid|guid|mrn)$|^id[\W_]|^(?:row|record|case|serial)[\W_]?"
    r"(?:no\.?|nr|num|number)?$|^(?:index|idx|no\.?|nr\.?|#|unnamed: \d+|__index_level_\d+__)$)"
    r"|[a-z](?:Id|ID)$"
)
CONSTANT = "constant or empty"
_MANY = 50
_LEAK_ROWS = 5000
# The share of the target's variation that a leaking column leaves unexplained.
_LEAK_BELOW = {"classes": 0.08, "numbers": 0.002}
_LEAST_EVIDENCE = 8


def why_useless_text(keys: pl.Series) -> str | None:
    distinct, filled = keys.drop_nulls().n_unique(), keys.count()
    if distinct == 0 or (distinct == 1 and filled == len(keys)):
        return CONSTANT
    if _is_id(keys.name, distinct, filled):
        return "an id or row number"
    if distinct > max(filled / 2, 20) or distinct == filled > 5:
        return "an id or free text"
    return None


def why_useless_numbers(name: str, seen: Floats, is_date: bool) -> str | None:
    if not len(seen) or seen.min() == seen.max():
        return CONSTANT
    if is_date:
        steps = np.diff(seen)
        is_ordered = len(seen) >= 20 and ((steps > 0).all() or (steps < 0).all())
        return "the time of each row" if is_ordered else None
    if (seen[:100] % 1).any() or (seen != np.rint(seen)).any():
        return None
    steps = np.diff(seen)
    distinct = int(np.count_nonzero(np.diff(np.sort(seen)))) + 1
    # Numbering may start again for each provider, have holes, or have been shuffled.
    counts_up = distinct >= 10 and max(np.mean(steps == 1), np.mean(steps == -1)) > 0.9
    is_unique = distinct == len(seen) >= _MANY
    is_serial = is_unique and (np.ptp(seen) < 1.5 * distinct or (steps > 0).all())
    is_id = counts_up or is_serial or _is_id(name, distinct, len(seen))
    return "an id or row number" if is_id else None


def is_named_id(name: str) -> bool:
    return name.startswith(UNNAMED) or _ID_NAME.search(name) is not None


def _is_id(name: str, distinct: int, filled: int) -> bool:
    return is_named_id(name) and distinct > min(_MANY, filled / 2)


class LeakTest:
    """Tells whether one column all but determines the target.

    In the column's order, neighbouring rows of a leak agree on the target far more often than
    chance has it. Rows that repeat a rare value count once, or copies would look like a leak.
    """

    def __init__(self, y: Ints | Floats, task: str, groups: Ints | None):
        order = np.random.default_rng(0).permutation(len(y))
        if groups is not None:
            firsts = np.unique(groups[order], return_index=True)[1]
            if len(firsts) >= _MANY:
                order = order[np.sort(firsts)]
        self.sample = order[:_LEAK_ROWS]
        self._task = task
        _, self._y, counts = np.unique(y[self.sample], return_inverse=True, return_counts=True)
        self._classes = len(counts) if task == "classes" else 1
        if task == "numbers":  # ranks, so that no outlier decides
            self._y = (counts.cumsum() - counts / 2)[self._y]

    def gives_away(self, values: Ints) -> bool:
        """`values` holds a column's ranks in the rows of `sample`; gaps share a rank."""
        order = np.argsort(values, kind="stable")
        values = values[order]
        is_first = np.append(True, values[1:] != values[:-1])
        runs = is_first.cumsum() - 1
        least = max(4, len(values) / max(_MANY, 4 * self._classes))
        is_common = (np.bincount(runs) >= least)[runs]
        used = is_first | is_common
        y, runs, is_common = self._y[order][used], runs[used], is_common[used]
        tied = runs[1:] == runs[:-1]
        between_rare = ~is_common[1:] & ~is_common[:-1]
        pairs = tied | between_rare
        if self._task == "classes":
            changes = y[1:] != y[:-1]
            borders = min(self._classes - 1, changes[between_rare].sum())
            seen = changes[pairs].sum() - borders
            chance = pairs.sum() * (1 - ((np.bincount(y) / len(y)) ** 2).sum()) - borders
            return chance >= _LEAST_EVIDENCE and seen < _LEAK_BELOW["classes"] * chance
        steps = np.diff(y) ** 2
        if pairs.sum() < 2 * _LEAST_EVIDENCE:
            return False
        # Even a copy of the target moves by one rank from a row to the next.
        seen = steps[pairs].sum() - between_rare.sum()
        return seen < _LEAK_BELOW["numbers"] * pairs.sum() * 2 * y.var()
