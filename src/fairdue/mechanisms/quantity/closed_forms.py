"""Equilibria for constant elasticity and linear costs.

At price P, a node with unit cost a that takes the others as given wants the share
(1 − a/P) / elasticity of the total. Each order of play fixes P.
"""

import numpy as np

from fairdue.arrays import Floats
from fairdue.mechanisms.quantity.game import QuantityGame
from fairdue.mechanisms.search import bisect


def simultaneous(game: QuantityGame) -> Floats:
    price = _cournot_price(game.costs, game.elasticity)
    return _shares(game, price) * _total(game, price)


def coordinator_first(game: QuantityGame) -> Floats:
    """The coordinator picks a price and supplies what the others leave.

    While the m cheapest participants supply, its profit is stationary at the roots of a quadratic.
    """
    own, others, elasticity = game.costs[0], np.sort(game.costs[1:]), game.elasticity
    summed = np.concatenate([[0], np.cumsum(others)]) / elasticity
    left = 1 - np.arange(len(summed)) / elasticity
    power = 1 + 1 / elasticity
    a, b, c = left * (2 - power), (summed - own * left) * (1 - power), power * own * summed
    with np.errstate(divide="ignore", invalid="ignore"):
        half = -(b + np.copysign(np.sqrt(b * b - 4 * a * c), b)) / 2
        prices = np.concatenate([half / a, c / half, others])
    alone = _cournot_price(others, elasticity)
    prices = prices[(prices > own) & (prices < alone)]
    active = np.searchsorted(others, prices)
    profits = (prices - own) * _total(game, prices) * (left[active] + summed[active] / prices)

    price = prices[profits.argmax()] if len(prices) else alone
    shares = _shares(game, price)
    shares[0] = max(0.0, 1 - shares[1:].sum()) if len(prices) else 0.0
    return shares * _total(game, price)


def participants_first(game: QuantityGame) -> Floats:
    """Participants commit, knowing how the coordinator will reply."""
    own, elasticity = game.costs[0], game.elasticity

    def shares_with_coordinator(price: float) -> Floats:
        shares = _shares(game, price)
        shares[1:] *= 1 - 1 / elasticity + (1 + elasticity) * own / (elasticity * price)
        return shares

    wanted = _shares(game, own).sum()
    if wanted < 0.5:
        price = bisect(lambda p: shares_with_coordinator(p).sum() < 1, own, own / (1 - elasticity))[
            0
        ]
        return shares_with_coordinator(price) * _total(game, price)
    if wanted < 1:  # they supply just enough to keep the coordinator out
        return _shares(game, own) / wanted * _total(game, own)
    return simultaneous(game)


def _cournot_price(costs: Floats, elasticity: float) -> float:
    return float((np.cumsum(np.sort(costs)) / (np.arange(1, len(costs) + 1) - elasticity)).min())


def _shares(game: QuantityGame, price: float) -> Floats:
    return np.maximum(0, 1 - game.costs / price) / game.elasticity


def _total(game: QuantityGame, price: Floats | float) -> Floats:
    return np.power(game.scale / price, 1 / game.elasticity)
