"""The cheapest mix of resources that makes up a quantity."""

import numpy as np
from numpy.typing import ArrayLike

from fairdue.arrays import Floats
from fairdue.errors import InputError, check_choice
from fairdue.mechanisms.checks import Roster, number
from fairdue.mechanisms.search import bisect

RULES = ("linear", "min", "cobb-douglas")


def cheapest_split(
    quantity: float,
    weights: ArrayLike,
    prices: ArrayLike,
    rule: str = "linear",
    limits: ArrayLike | None = None,
) -> Floats:
    """How much of each resource to use, within its limit.

    Amounts x with `weights` (alpha) make the quantity sum(alpha × x) under "linear",
    min(alpha × x) under "min", and prod(x ** alpha) under "cobb-douglas".

    >>> cheapest_split(3, weights=[1, 1], prices=[1, 2], limits=[2, 5])
    array([2., 1.])
    """
    check_choice("rule", rule, RULES)
    quantity = number("quantity", quantity, zero=True)
    resources = Roster(None, weights, prices, limits, least=1)
    weight, price = resources.column("weight", weights), resources.column("price", prices)
    limit = resources.column("limit", np.inf if limits is None else limits, unlimited=True)
    if quantity == 0:
        return np.zeros(resources.size)
    made = weight * limit
    most = {"linear": made.sum(), "min": made.min(), "cobb-douglas": np.prod(limit**weight)}[rule]
    if quantity > most * (1 + 1e-12):
        raise InputError(f"The limits allow a quantity of {most:g}, not {quantity:g}. Raise them.")

    if rule == "min":
        return quantity / weight
    if rule == "linear":
        amounts = np.zeros(resources.size)
        for j in np.argsort(price / weight, kind="stable"):
            amounts[j] = np.clip((quantity - weight @ amounts) / weight[j], 0, limit[j])
            if amounts[j] < limit[j]:
                break
        return amounts

    def logs(level: float) -> Floats:  # spending is in proportion to the weights, up to the limits
        return np.minimum(level + np.log(weight / price), np.log(limit))

    return np.exp(logs(bisect(lambda level: weight @ logs(level) < np.log(quantity), -700, 700)[1]))
