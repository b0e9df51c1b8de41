"""Divide a table's information among its rows or providers, with no labels and no order."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from fairdue.arrays import Bools, Floats, Ints
from fairdue.errors import InputError
from fairdue.market.checks import check_number, check_rows

_CHUNK = 8192


def entropy_values(
    X: ArrayLike,
    *,
    providers: ArrayLike | None = None,
    prior_variance: float = 1.0,
    noise_variance: float = 1.0,
    intercept: bool = False,
) -> Floats:
    """Each row's share, in nats, of the entropy that all remove from a linear model.

    This is the Aumann–Shapley value: a row's marginal gain, averaged as every row's weight
    grows from 0 to 1. Shares are never negative and sum to ½·ln det(I + XᵀX·ℓ²/γ²). With
    `providers`, a code from 0 for each row, they are summed by code.

    >>> entropy_values([[1, 0], [1, 0], [0, 1]]).round(3).tolist()
    [0.275, 0.275, 0.347]
    """
    rows = _scaled(X, prior_variance, noise_variance, intercept)
    codes = None if providers is None else _codes(providers, len(rows))
    _, singular, directions = np.linalg.svd(_root(rows), full_matrices=False)
    mass = np.maximum(singular**2, 1e-300)
    per_unit = 0.5 * np.log1p(mass) / mass
    values = np.concatenate([(chunk @ directions.T) ** 2 @ per_unit for chunk in _chunks(rows)])
    return values if codes is None else np.bincount(codes, values).astype(np.float64)


def entropy_game(
    X: ArrayLike,
    providers: ArrayLike,
    *,
    prior_variance: float = 1.0,
    noise_variance: float = 1.0,
    intercept: bool = False,
) -> Callable[[Bools], Floats]:
    """A utility for `fairdue.value_game`: the nats that each coalition of providers brings."""
    rows = _scaled(X, prior_variance, noise_variance, intercept)
    codes = _codes(providers, len(rows))
    roots = [_root(rows[codes == code]) for code in range(codes.max() + 1)]
    prior = np.eye(rows.shape[1])

    def utility(coalitions: Bools) -> Floats:
        stacks = (np.vstack([prior, *(roots[i] for i in np.flatnonzero(c))]) for c in coalitions)
        return np.array([np.log(np.abs(_root(stack).diagonal())).sum() for stack in stacks])

    return utility


def _scaled(X: ArrayLike, prior_variance: float, noise_variance: float, intercept: bool) -> Floats:
    rows = check_rows(X, None)
    ratio = check_number("prior_variance", prior_variance) / check_number(
        "noise_variance", noise_variance
    )
    if intercept:
        rows = np.column_stack([rows, np.ones(len(rows))])
    return rows if ratio == 1 else rows * ratio**0.5


def _codes(providers: ArrayLike, size: int) -> Ints:
    codes = np.asarray(providers)
    if codes.shape != (size,) or codes.dtype.kind not in "iu" or codes.min() < 0:
        raise InputError(f"Give providers as {size} whole numbers from 0, one for each row.")
    return codes.astype(np.int64)


def _chunks(rows: Floats) -> list[Floats]:
    return [rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK)]


def _root(rows: Floats) -> Floats:
    """R with RᵀR = XᵀX. Forming XᵀX would lose columns much smaller than the others."""
    root = rows[:0]
    for chunk in _chunks(rows):
        root = np.asarray(np.linalg.qr(np.vstack([root, chunk]), mode="r"))
    return root
