"""What the solvers for two classes and for many have in common."""

from typing import NamedTuple

from fairdue.arrays import Floats, Ints
from fairdue.coalitions import lanes
from fairdue.coalitions.lanes import WIDTH, inlined, load, spread, total
from fairdue.coalitions.logistic.hessians import CHUNK

BLOCK = 16  # tiles; few enough to be in the cache still when the gradient reads them again
MAX_STEPS = 5_000
MAX_BACKTRACKS = 60


class Fit(NamedTuple):
    """The weights, and an inverse Hessian, for each output."""

    weights: Floats
    inverse: Floats
    overdue: Ints  # one number: the steps taken since the Hessians were built


class Work(NamedTuple):
    penalty: float
    vectors: Floats
    slopes: Floats  # of the loss, for each output and each row of a block
    curvatures: Floats  # for each output and each row
    chunk: Floats
    knobs: Floats

    @classmethod
    def of(cls, penalty: float, outputs: int, rows: int, columns: int) -> "Work":
        return cls(
            penalty,
            lanes.zeros(5, outputs, columns),
            lanes.zeros(outputs, BLOCK * WIDTH),
            lanes.zeros(outputs, rows),
            lanes.zeros(CHUNK, columns),
            KNOBS,
        )


KNOBS = lanes.zeros(16)
KNOBS[:6] = 1, 1e-11, 1, 1, 6, 0.8


@inlined
def patience(rows: int, columns: int) -> int:
    """About how many steps cost as much as new Hessians."""
    return 8 + columns * (rows // 4 + columns) // (2 * (rows + columns))


@inlined
def shorten(length: float, promise: float, loss: float, reached: float, rows: int) -> float:
    """The same length if a step gained enough, or else the next one to try."""
    shortfall = reached - loss + length * promise
    if shortfall <= 0.99 * length * promise + 1e-15 * rows + 1e-13 * loss:  # the rest is rounding
        return length
    return length * max(0.1, 0.5 * length * promise / shortfall)


@inlined
def add_gradient(
    gradient: Floats, tiles: Floats, first: int, last: int, slopes: Floats, columns: int
) -> None:
    """Add the rows of a block of tiles, each times its slope."""
    for j in range(0, columns - 3, 4):
        a = b = c = d = spread(0.0)
        for tile in range(first, last):
            slope = load(slopes, (tile - first) * WIDTH)
            a += slope * load(tiles, (tile, j, 0))
            b += slope * load(tiles, (tile, j + 1, 0))
            c += slope * load(tiles, (tile, j + 2, 0))
            d += slope * load(tiles, (tile, j + 3, 0))
        gradient[j] += total(a)
        gradient[j + 1] += total(b)
        gradient[j + 2] += total(c)
        gradient[j + 3] += total(d)
    for j in range(columns - columns % 4, columns):
        a = spread(0.0)
        for tile in range(first, last):
            a += load(slopes, (tile - first) * WIDTH) * load(tiles, (tile, j, 0))
        gradient[j] += total(a)


@inlined
def start_gradient(gradient: Floats, weights: Floats, penalty: float, columns: int) -> float:
    """Set the gradient to the penalty's, and return the penalty. The intercept has none."""
    squares = spread(0.0)
    for j in range(0, columns, WIDTH):
        slopes = lanes.if_less(lanes.positions(), 1 - j, 0.0, load(weights, j))
        lanes.store(gradient, j, penalty * slopes)
        squares += slopes * slopes
    return penalty * total(squares) / 2
