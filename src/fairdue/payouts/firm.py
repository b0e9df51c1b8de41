"""Choi's model of a firm that buys its most valuable rows and shares its revenue with them."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fairdue.arrays import Floats, Ints
from fairdue.errors import InputError

_RATES = 200  # tried in each of a few ever finer rounds
_ROUNDS = 4


@dataclass(frozen=True)
class FittedCurve:
    """Performance after n rows: ceiling × (1 − exp(−rate × n)). Choi's k_A is the rate."""

    rate: float
    ceiling: float = 1.0

    def __call__(self, rows: ArrayLike) -> Floats:
        return -self.ceiling * np.expm1(-self.rate * np.asarray(rows))

    def peaks(self, cost: float) -> list[int]:
        """The sizes at which performance less `cost` a row may be highest."""
        if cost >= self.steepest():
            return []
        best = math.log(self.steepest() / cost) / self.rate if cost else 2.0**62
        return [math.floor(best), math.ceil(best)]

    def steepest(self) -> float:
        """The most performance that a row brings on average, over all sizes."""
        return self.ceiling * self.rate


@dataclass(frozen=True)
class MeasuredCurve:
    """Performance at some sizes: straight between them, and level beyond the last."""

    sizes: Ints
    performance: Floats

    def __call__(self, rows: ArrayLike) -> Floats:
        return np.interp(np.asarray(rows), [0, *self.sizes], [0, *self.performance])

    def peaks(self, cost: float) -> list[int]:
        return self.sizes.tolist()

    def steepest(self) -> float:
        return float((self.performance / self.sizes).max())

    def fitted(self) -> tuple[FittedCurve, float]:
        """The least-squares curve, and its root mean square miss as a fraction of the peak."""
        low, high = 0.01 / self.sizes[-1], 10.0
        for _ in range(_ROUNDS):
            rates = np.geomspace(low, high, _RATES)
            shapes = -np.expm1(-rates[:, None] * self.sizes)
            ceilings = (shapes @ self.performance / (shapes**2).sum(axis=1)).clip(0, 1)
            misses = ((ceilings[:, None] * shapes - self.performance) ** 2).mean(axis=1)
            best = int(misses.argmin())
            low, high = rates[max(best - 1, 0)], rates[min(best + 1, _RATES - 1)]
        peak = self.performance.max()
        miss = math.sqrt(misses[best]) / peak if peak > 0 else math.inf
        return FittedCurve(float(rates[best]), float(ceilings[best])), float(miss)


Curve = FittedCurve | MeasuredCurve


@dataclass(frozen=True, kw_only=True)
class Firm:
    """What a firm earns and pays, all in one unit of money.

    >>> firm, curve = Firm(privacy=0.001), FittedCurve(rate=0.0102)
    >>> firm.best_size(curve, available=1000), round(firm.highest_share(curve), 3)
    (228, 0.902)
    """

    privacy: float  # k_P, paid for each row bought
    share: float = 0.0  # α, the providers' part of the revenue
    fairness: float = 0.0  # k_F, lost for each row by which one group outnumbers the other
    minority: float = 0.5  # q, the smaller group's part of the rows
    full_revenue: float = 1.0  # of a perfect model

    def __post_init__(self) -> None:
        if not 0 <= self.share < 1:
            raise InputError(f"The share {self.share} must be at least 0 and below 1.")
        if not 0 <= self.minority <= 0.5:
            raise InputError(f"The minority's part {self.minority} must lie between 0 and 0.5.")
        if not 0 < self.full_revenue < math.inf:
            raise InputError("The revenue must be more than zero.")
        if not (0 <= self.privacy < math.inf and 0 <= self.fairness < math.inf):
            raise InputError("The privacy payment and the fairness penalty must not be negative.")

    @property
    def penalty(self) -> float:
        """The revenue that each row loses to the imbalance of the groups."""
        return self.fairness * (1 - 2 * self.minority)

    def revenue(self, curve: Curve, rows: ArrayLike) -> Floats:
        return self.full_revenue * curve(rows) - self.penalty * np.asarray(rows)

    def profit(self, curve: Curve, rows: ArrayLike) -> Floats:
        return (1 - self.share) * self.revenue(curve, rows) - self.privacy * np.asarray(rows)

    def best_size(self, curve: Curve, available: int) -> int:
        """The number of rows with the most profit; of equals, the fewest."""
        cost = (self.privacy / (1 - self.share) + self.penalty) / self.full_revenue
        sizes = sorted({0, *(min(size, available) for size in curve.peaks(cost))})
        return sizes[int(self.profit(curve, sizes).argmax())]

    def highest_share(self, curve: Curve) -> float | None:
        """The share at which buying stops paying, or None if it does not pay even at 0."""
        best_row = self.full_revenue * curve.steepest() - self.penalty
        return 1 - self.privacy / best_row if best_row > self.privacy else None
