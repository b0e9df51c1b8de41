"""How the shared model's accuracy grows with the total number of samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fairdue.errors import InputError
from fairdue.mechanisms.checks import floats, number
from fairdue.mechanisms.search import Function, derivative, maximise, on_arrays


@dataclass(frozen=True)
class SquareRootCurve:
    """Accuracy is `ceiling` × (1 − sqrt(D0 / (total + D0))), with D0 the `scale` in samples."""

    scale: float = 1e4
    ceiling: float = 1.0
    concave = True

    def __post_init__(self) -> None:
        number("accuracy curve's scale", self.scale)
        number("accuracy curve's ceiling", self.ceiling)

    def __call__(self, total: Any) -> Any:
        return self.ceiling * (1 - (self.scale / (total + self.scale)) ** 0.5)

    def slope(self, total: Any) -> Any:
        return self.ceiling / 2 * self.scale**0.5 * (total + self.scale) ** -1.5

    def best_total(self, price: Any, low: Any, high: Any) -> Any:
        """The total in a range that maximises accuracy − price × total."""
        root = np.cbrt(self.ceiling / 2 * self.scale**0.5 / np.maximum(price, 1e-100))
        return np.minimum(np.maximum(root * root - self.scale, low), high)


class AnyCurve:
    """A user's increasing function, checked on the range of totals that the game can reach."""

    def __init__(self, function: Function, least: float, most: float) -> None:
        self._function, self._most = on_arrays(function), most
        values = self(np.linspace(least, most, 1025))
        if not np.isfinite(values).all():
            raise InputError(
                f"The accuracy curve must be finite from {least:g} to {most:g} samples."
            )
        noise = 1e-13 * np.abs(values).max()
        if (np.diff(values) < -noise).any():
            raise InputError(
                f"The accuracy curve falls between {least:g} and {most:g} samples. "
                "Give an increasing function."
            )
        self.concave = bool((np.diff(values, 2) <= noise).all())

    def __call__(self, total: Any) -> Any:
        return self._function(total)

    def slope(self, total: Any) -> Any:
        return derivative(self._function, total, self._most)

    def best_total(self, price: Any, low: Any, high: Any) -> Any:
        price, low, high = np.broadcast_arrays(price, low, high)
        return maximise(lambda total: self(total) - price * total, low, high)[0]


Curve = SquareRootCurve | AnyCurve


def fit_curve(sizes: ArrayLike, gains: ArrayLike, most: float = np.inf) -> SquareRootCurve:
    """The least-squares curve through the `gains` over no data of models trained on `sizes`.

    Its ceiling is at most `most`.
    """
    totals, scores = floats("sizes", sizes), floats("gains", gains)
    if totals.ndim != 1 or totals.shape != scores.shape or len(np.unique(totals)) < 2:
        raise InputError("Give one gain for each size, and at least two different sizes.")
    if not (np.isfinite(totals + scores).all() and totals.min() > 0):
        raise InputError("Sizes must be above zero, and gains must be finite.")

    def fit(log_scales: Any) -> tuple[Any, Any]:
        shapes = SquareRootCurve(1.0)(totals / np.exp(log_scales)[..., None])
        ceilings = np.clip(shapes @ scores / (shapes**2).sum(axis=-1), 0, most)
        return ceilings, ((ceilings[..., None] * shapes - scores) ** 2).sum(axis=-1)

    span = np.log(totals.min() / 1e3), np.log(totals.max() * 1e2)
    log_scale = maximise(lambda log_scales: -fit(log_scales)[1], *span)[0]
    ceiling = float(fit(log_scale)[0])
    if ceiling <= 0:
        raise InputError(
            "More data does not improve the model, so no accuracy curve fits. Check the target."
        )
    return SquareRootCurve(float(np.exp(log_scale)), ceiling)
