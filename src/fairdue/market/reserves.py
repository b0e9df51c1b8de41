"""The least that simulated contributors would take for a row, and a policy that knows it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fairdue.arrays import Floats
from fairdue.errors import InputError, check_choice
from fairdue.market.belief import HOPE, MEAN
from fairdue.market.checks import as_floats
from fairdue.market.planner import Planner
from fairdue.market.policy import Arrival, Terms

_QUANTILES = (np.arange(10_000) + 0.5) / 10_000


def normal(mean: float, deviation: float) -> Floats:
    """Evenly spaced quantiles of a normal distribution cut off at 0 and 1."""
    from scipy.special import ndtr, ndtri

    low, high = ndtr(-mean / deviation), ndtr((1 - mean) / deviation)
    return mean + deviation * ndtri(low + (high - low) * _QUANTILES)


# As shares of the highest price.
NAMED: dict[str, Callable[[], list[Floats]]] = {
    "wide": lambda: [normal(0.5, 0.1**0.5)],
    "narrow": lambda: [normal(0.5, 0.1)],
    "constant": lambda: [np.array([0.5])],
    "free": lambda: [np.array([0.0])],
    "two-modes": lambda: [np.concatenate([normal(0.2, 0.05), normal(0.75, 0.05)])],
    "uniform": lambda: [_QUANTILES],
    "rising": lambda: [normal(0.3, 0.1), normal(0.6, 0.1)],
    "falling": lambda: [normal(0.6, 0.1), normal(0.3, 0.1)],
}


@dataclass(frozen=True)
class Reserves:
    """Reserves per row. A campaign is cut into equal phases, each with amounts to draw from."""

    phases: tuple[Floats, ...]

    @classmethod
    def named(cls, name: str, max_price: float = 1.0) -> "Reserves":
        check_choice("reserves", name, NAMED)
        return cls.of(*(phase * max_price for phase in NAMED[name]()))

    @classmethod
    def of(cls, *phases: ArrayLike) -> "Reserves":
        amounts = tuple(np.sort(as_floats(phase, "reserves"), axis=None) for phase in phases)
        if not amounts or not all(len(a) and a[0] >= 0 and np.isfinite(a[-1]) for a in amounts):
            raise InputError("A reserve is missing or negative. Give amounts of zero or more.")
        return cls(amounts)

    def phase_at(self, arrival: int, arrivals: int) -> int:
        return min(arrival * len(self.phases) // arrivals, len(self.phases) - 1)

    def draw(self, arrivals: int, random: np.random.Generator) -> Floats:
        phases = np.arange(arrivals) * len(self.phases) // arrivals
        counts = np.bincount(phases, minlength=len(self.phases))
        return np.concatenate(
            [random.choice(a, n) for a, n in zip(self.phases, counts, strict=True)]
        )

    def oracle(self, arrivals: int, max_price: float = 1.0) -> type[Planner]:
        """The planner, told at each moment what share of contributors accepts each price."""
        reserves = self

        class Oracle(Planner):
            def __init__(self, terms: Terms) -> None:
                super().__init__(terms)
                self._phase = -1

            def choose(self, arrival: Arrival) -> int:
                phase = reserves.phase_at(max(0, arrival.seen - 1), arrivals)
                if phase != self._phase:
                    self._phase, amounts = phase, reserves.phases[phase]
                    prices = self.terms.prices * max_price * (1 + 1e-12)
                    shares = amounts.searchsorted(prices, side="right") / len(amounts)
                    self.belief.estimate[[MEAN, HOPE]] = shares
                return super().choose(arrival)

            def learn(self, *answer: object) -> None:  # type: ignore[override]
                pass

        return Oracle
