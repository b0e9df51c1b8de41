"""The five policies with which the VAP paper compares its own."""

import math

import numpy as np

from fairdue.market.policy import NO_OFFER, Arrival, Policy, Terms
from fairdue.market.vap import Vap


class RandomPrice(Policy):
    levels = 1000
    learned = ("_random",)

    def __init__(self, terms: Terms) -> None:
        super().__init__(terms)
        self._random = np.random.default_rng(terms.seed)

    def choose(self, arrival: Arrival) -> int:
        return int(self._random.random() * self.levels)


class HalfFix(Policy):
    """Always half the highest price."""

    levels = 2

    def choose(self, arrival: Arrival) -> int:
        return 0


class HalfValuation(Policy):
    """Half of the revenue that the rows would bring today."""

    levels = 1000

    def choose(self, arrival: Arrival) -> int:
        half = self.terms.revenue(arrival.gain) / arrival.size / 2
        return int(self.terms.prices.searchsorted(half, side="right")) + NO_OFFER


class LinUcb(Vap):
    """VAP-Pricing, except that an answer teaches only the price that was posted."""

    def _taught(self, level: int, accepted: bool) -> tuple[int, int]:
        return level, level + 1


class Ucb1(Policy):
    """The price with the best upper bound on mean profit, whatever the rows are."""

    levels = 10
    learned = ("_pulls", "_profits")

    def __init__(self, terms: Terms) -> None:
        super().__init__(terms)
        self._pulls, self._profits = np.zeros(self.levels), np.zeros(self.levels)

    def choose(self, arrival: Arrival) -> int:
        if not self._pulls.all():
            return int(self._pulls.argmin())
        bonus = np.sqrt(2 * math.log(max(1.0, self._pulls.sum())) / self._pulls)
        return int(np.argmax(self._profits / self._pulls + bonus))

    def learn(self, level: int, gain: float, size: int, accepted: bool, weight: float) -> None:
        self._pulls[level] += weight
        if accepted:
            profit = self.terms.revenue(gain) / size - self.terms.prices[level]
            self._profits[level] += weight * profit
