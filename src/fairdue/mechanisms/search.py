"""One-dimensional searches that work on many intervals at once."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fairdue.arrays import Floats

Function = Callable[[Any], Any]


def bisect(holds: Function, inside: Any, outside: Any, steps: int = 64) -> tuple[Any, Any]:
    """Close in on where a condition stops holding; give the last points on each side."""
    for _ in range(steps):
        middle = (inside + outside) / 2
        kept = holds(middle)
        inside, outside = np.where(kept, middle, inside), np.where(kept, outside, middle)
    return inside, outside


def maximise(function: Function, low: Any, high: Any) -> tuple[Floats, Floats]:
    """The best point and value on each interval, from a grid that is refined about its best.

    The function gets an array with the grid on its first axis.
    """
    low, high = np.broadcast_arrays(low, high)
    for points in (65, *[17] * 11):
        grid = np.linspace(low, high, points)
        values = function(grid)
        best = np.argmax(values, axis=0)[None]
        low = np.take_along_axis(grid, np.maximum(best - 1, 0), 0)[0]
        high = np.take_along_axis(grid, np.minimum(best + 1, points - 1), 0)[0]
    return np.take_along_axis(grid, best, 0)[0], values.max(axis=0)


def derivative(function: Function, at: Any, scale: float, step: float = 1e-5) -> Any:
    """A central difference that never looks below zero."""
    width = step * np.maximum(at, 1e-4 * scale)
    left = np.maximum(at - width, 0.0)
    return (function(at + width) - function(left)) / (at + width - left)


def on_arrays(function: Function) -> Function:
    """Let a user's function of one number take arrays, if it does not already."""
    try:
        if np.shape(function(np.array([[1.0, 2.0]]))) == (1, 2):
            return function
    except (TypeError, ValueError):
        pass
    return np.vectorize(function, otypes=[float])
