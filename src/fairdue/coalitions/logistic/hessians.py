"""The inverse Hessian of one output's weights: built afresh, or brought up to date row by row."""

import numpy as np

from fairdue.arrays import Floats
from fairdue.coalitions.lanes import (
    WIDTH,
    add_scaled,
    clear,
    dot,
    inlined,
    inner,
    load,
    set_scaled,
    spread,
    store,
)
from fairdue.coalitions.logistic.frames import Frame

CHUNK = 64  # rows whose outer products are summed in one sweep

_NEGLIGIBLE = 1e-3  # of the mean curvature; a Hessian only steers the steps
_JITTER = 1e-12  # keeps it positive where huge columns repeat each other


@inlined
def multiply(symmetric: Floats, vector: Floats, columns: int, out: Floats) -> None:
    for j in range(0, columns, WIDTH):
        sums = spread(0.0)
        for i in range(columns):
            sums += vector[i] * load(symmetric, (i, j))
        store(out, j, sums)


@inner
def invert(
    inverse: Floats, frame: Frame, columns: int, penalty: float, curvatures: Floats, chunk: Floats
) -> None:
    size, count, mean = frame.filled[0], 0, 0.0
    for position in range(size):
        mean += curvatures[position] / size
    for i in range(columns):
        clear(inverse[i], columns)
    for position in range(size):
        if curvatures[position] > _NEGLIGIBLE * mean:
            root, tile, lane = np.sqrt(curvatures[position]), position // WIDTH, position % WIDTH
            store(chunk, (count, (columns - 1) // WIDTH * WIDTH), spread(0.0))
            for j in range(columns):
                chunk[count, j] = root * frame.tiles[tile, j, lane]
            count += 1
        if count == CHUNK or position == size - 1:
            _add_upper_products(inverse, chunk, count, columns)
            count = 0
    for i in range(columns):
        inverse[i, i] += _JITTER * inverse[i, i] + (penalty if i else 0.0)
        for j in range(i // WIDTH * WIDTH):
            inverse[i, j] = inverse[j, i]
    _eliminate(inverse, columns)


@inlined
def _add_upper_products(matrix: Floats, chunk: Floats, count: int, columns: int) -> None:
    for j in range(0, columns, WIDTH):
        for i in range(0, min(j + WIDTH, columns), 4):
            a, b = load(matrix, (i, j)), load(matrix, (i + 1, j))
            c, d = load(matrix, (i + 2, j)), load(matrix, (i + 3, j))
            for row in range(count):
                entries = load(chunk, (row, j))
                a += chunk[row, i] * entries
                b += chunk[row, i + 1] * entries
                c += chunk[row, i + 2] * entries
                d += chunk[row, i + 3] * entries
            store(matrix, (i, j), a)
            store(matrix, (i + 1, j), b)
            store(matrix, (i + 2, j), c)
            store(matrix, (i + 3, j), d)


@inlined
def _eliminate(matrix: Floats, columns: int) -> None:
    """Invert in place by Gauss-Jordan, which on a positive definite matrix needs no pivoting."""
    for k in range(columns):
        pivot = 1 / matrix[k, k]
        set_scaled(matrix[k], pivot, matrix[k], columns)
        for i in range(columns):
            if i != k:
                factor = matrix[i, k]
                add_scaled(matrix[i], -factor, matrix[k], columns)
                matrix[i, k] = -factor * pivot
        matrix[k, k] = pivot


@inner
def widen(inverse: Floats, before: int, columns: int, penalty: float) -> None:
    """Along a new direction of the basis, earlier rows have no curvature."""
    for j in range(before, columns):
        clear(inverse[j], columns)
        inverse[j, j] = 1 / penalty
        if j % WIDTH == 0:
            for i in range(j):
                store(inverse, (i, j), spread(0.0))


@inner
def add_row(
    weights: Floats,
    inverse: Floats,
    row: Floats,
    columns: int,
    sign: float,
    output: float,
    reach: float,
    direction: Floats,
) -> None:
    """Minimise a new row's true loss plus a quadratic model of all the others.

    The row's log-odds are `output`, and will move `reach` times as far as these weights take them.
    """
    multiply(inverse, row, columns, direction)
    start, leverage = sign * output, reach * dot(row, direction, columns)
    if not leverage > 0:
        return
    margin = min(max(start, 0.0), start + leverage)  # from here Newton's steps never overshoot
    for _ in range(50):
        miss = 1 / (1 + np.exp(margin))
        curvature = miss * (1 - miss)
        move = (start + leverage * miss - margin) / (1 + leverage * curvature)
        margin += move
        if abs(move) < 0.2:
            break
    add_scaled(weights, sign * (margin - start) / leverage, direction, columns)
    gain = curvature / (1 + leverage / reach * curvature)
    if gain * leverage > _NEGLIGIBLE:
        for j in range(columns):
            add_scaled(inverse[j], -gain * direction[j], direction, columns)
