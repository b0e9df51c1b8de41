"""The ways to solve a quantity game. Each answer is checked by a search for deviations."""

import numpy as np

from fairdue.arrays import Floats
from fairdue.errors import InputError
from fairdue.mechanisms.outcome import NoEquilibriumError
from fairdue.mechanisms.quantity import closed_forms, numerical
from fairdue.mechanisms.quantity.game import QuantityGame, QuantityOutcome

_TOLERANCE = 1e-7  # of the revenue


def exact(game: QuantityGame) -> QuantityOutcome:
    """Closed forms where they apply, and otherwise the numerical search."""
    if game.demand or game.curves:
        return search(game)
    if abs(np.log(game.scale / game.costs.min())) / game.elasticity > 60:
        raise InputError(
            "At this scale and elasticity the total supplied is out of all range. "
            "Bring the scale nearer to the costs, or raise the elasticity."
        )
    return _checked(game, getattr(closed_forms, game.order.replace("-", "_"))(game), "exact")


def search(game: QuantityGame) -> QuantityOutcome:
    prices = game.price(np.linspace(0, game.ceiling, 200)[1:])
    if not (np.diff(prices) <= 0).all():
        raise InputError("The demand function must give a price that falls as the total grows.")
    return _checked(game, getattr(numerical, game.order.replace("-", "_"))(game), "numerical")


def _checked(game: QuantityGame, quantities: Floats, method: str) -> QuantityOutcome:
    total = quantities.sum()
    price = float(game.price(total or 1e-100))
    gap = numerical.nash_gap(game, quantities)
    if not gap <= _TOLERANCE * abs(price) * total + 1e-12:
        raise NoEquilibriumError(
            f"No equilibrium was found: at the only candidate, a node gains {gap:.3g} by "
            "deviating. The game may have none. Try another order, or convex costs."
        )
    return QuantityOutcome(
        game=game,
        method=method,
        quantities=quantities,
        price=price,
        payoffs=game.profit(quantities, total or 1e-100),
        payments=price * quantities,
        outlay=price * total,
        nash_gap=gap,
    )


METHODS = {"exact": exact, "numerical": search}
