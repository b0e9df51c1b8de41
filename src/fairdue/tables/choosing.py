"""Choose the columns that serve as features, and fit the encoding of each."""

import shlex
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from fairdue.errors import InputError
from fairdue.tables.columns import Rows, category_keys, is_flat
from fairdue.tables.dates import date_readings
from fairdue.tables.features import MAX_CATEGORIES, Categories, Feature, Scaled
from fairdue.tables.names import listed, quoted
from fairdue.tables.screening import (
    CONSTANT,
    LeakTest,
    is_named_id,
    why_useless_numbers,
    why_useless_text,
)


@dataclass(frozen=True)
class Chosen:
    feature: Feature
    cells: pl.Series  # numbers, or categories in one spelling; gaps are null

    @property
    def name(self) -> str:
        return self.feature.name


def choose_features(
    rows: Rows, names: list[str], kept: Collection[str], notices: list[str]
) -> list[Chosen]:
    chosen = []
    useless: dict[str, list[str]] = {}
    for name in names:
        outcome = _consider(rows, rows[name], name in kept)
        if isinstance(outcome, Chosen):
            chosen.append(outcome)
        elif name in kept:
            raise InputError(f"Column {quoted(name)} is {outcome}, so it cannot be kept.")
        else:
            useless.setdefault(outcome, []).append(name)
    reasons = [f"Left out as {reason}: {listed(names)}." for reason, names in useless.items()]
    if not chosen:
        cure = "Add a column that describes the rows, or name one with --keep."
        raise InputError(" ".join(["No column is left to learn from.", *reasons, cure]))
    notices.extend(reasons)
    if capped := [column.name for column in chosen if _has_rare_categories(column)]:
        notices.append(
            f"Only the {MAX_CATEGORIES} commonest categories are told apart in {listed(capped)}."
        )
    if wild := [column.name for column in chosen if _has_outliers(column)]:
        notices.append(f"Extreme values were pulled in towards the others in {listed(wild)}.")
    return chosen


def _has_rare_categories(column: Chosen) -> bool:
    feature = column.feature
    return isinstance(feature, Categories) and not column.cells.is_in(feature.keys).all()


def _has_outliers(column: Chosen) -> bool:
    if not isinstance(feature := column.feature, Scaled):
        return False
    values = column.cells.to_numpy()
    return bool(np.nanmin(values) < feature.low or np.nanmax(values) > feature.high)


def _consider(rows: Rows, column: pl.Series, is_kept: bool) -> Chosen | str:
    """A feature, or the reason why the column is none."""
    if not is_flat(column):
        return "more than one value a row"
    if column.dtype not in (pl.String, pl.Boolean):
        return _as_numbers(rows, column, is_kept)
    if column.dtype == pl.String and rows.is_mostly_numbers(column):
        try:
            return _as_numbers(rows, column, is_kept)
        except InputError:
            if not is_kept and not is_named_id(column.name):
                raise
    # Screened first, since spelling a million distinct notes alike is slow.
    reason = why_useless_text(column)
    if reason == CONSTANT or (reason and not is_kept):
        return reason
    keys = category_keys(column)
    if why_useless_text(keys) == CONSTANT:
        return CONSTANT
    return Chosen(Categories.fit(keys), keys)


def _as_numbers(rows: Rows, column: pl.Series, is_kept: bool) -> Chosen | str:
    name = column.name
    cure = "Correct it, or leave the column out with --ignore."
    if column.dtype == pl.String:
        cure += " If it holds categories, name it with --keep."
    cells = rows.numbers(column, cure)
    values = cells.drop_nulls().to_numpy()
    is_date = column.dtype.is_temporal() or (
        column.dtype == pl.String and bool(date_readings(column))
    )
    reason = why_useless_numbers(name, values, is_date)
    if reason == CONSTANT or (reason and not is_kept):
        return reason
    return Chosen(Scaled.fit(name, "date" if is_date else "number", values), cells)


def check_leaks(columns: list[Chosen], target: str, test: LeakTest) -> None:
    sample = pl.Series(test.sample)

    def sampled(column: Chosen) -> np.ndarray:
        if column.cells.dtype == pl.String:
            return column.cells.gather(sample).rank("dense").fill_null(0).to_numpy()
        values = column.cells.to_numpy()[test.sample]  # Polars is slow to start each small job
        return np.unique(np.where(np.isnan(values), -np.inf, values), return_inverse=True)[1]

    if leaks := [column.name for column in columns if test.gives_away(sampled(column))]:
        words = " ".join(shlex.quote(name) for name in leaks[:8])
        subject = "Column {} alone gives" if len(leaks) == 1 else "Each of {} alone gives"
        raise InputError(
            f"{subject.format(listed(leaks))} the target {quoted(target)} away, so the values "
            f"would mean nothing. Leave it out with --ignore {words}, or, if it is really known "
            f"before the target is, use --keep {words}."
        )
