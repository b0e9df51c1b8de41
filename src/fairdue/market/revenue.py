"""Derive a revenue per nat from something that a buyer does know."""

import math

import numpy as np

from fairdue.errors import InputError
from fairdue.market.purse import Money, as_decimal
from fairdue.market.simulator import Market

_RUNS = 3
_STEPS = 7
_ORDERS = 20
_FIRST_RUN = 10**6  # crowds other than those on which policies are then compared


def revenue_from_budget(market: Market, budget: Money) -> float:
    """The revenue per nat at which the planner, left free, would choose to spend this budget.

    It is the worth that the budget implies for the last nat bought. If the budget is more than
    the planner would ever spend, it is where spending comes within 5% of its most.
    """

    def spending(log_revenue: float) -> float:
        revenue = math.exp(log_revenue)
        runs = (
            market.run(revenue_per_nat=revenue, run=_FIRST_RUN + run, scored=False)
            for run in range(_RUNS)
        )
        return float(np.mean([run.spending[-1] for run in runs]))

    wanted = float(as_decimal("budget", budget))
    ceiling = spending(math.log(market.max_price * market.arrivals * market.batch[1]) + 15)
    if not ceiling:
        raise InputError(
            "Nobody sells, even at the highest price. Raise it, or check the reserves."
        )
    wanted = min(wanted, 0.95 * ceiling)
    # Each parameter's last nat costs about twice its part of the spending.
    low = high = math.log(2 * wanted / market.valuer().dimension)
    if spending(low) < wanted:
        while spending(high := high + 1) < wanted:
            low = high
    else:
        while spending(low := low - 1) >= wanted:
            high = low
    for _ in range(_STEPS):
        middle = (low + high) / 2
        low, high = (middle, high) if spending(middle) < wanted else (low, middle)
    return _rounded(math.exp(high))


def revenue_from_score(market: Market, point_worth: Money) -> float:
    """The revenue per nat, given the worth of one point (0.01) of accuracy or R².

    It is the slope of the validation score against information, over the later half of the
    information that the arrivals bring, since that is where buying stops or goes on.
    """
    worth = float(as_decimal("point_worth", point_worth))
    if market.validation is None or market.labels is None:
        raise InputError("The worth of a point needs a score. Give y and validation.")
    curves = []
    for order in range(_ORDERS):
        picks = market.crowd(_FIRST_RUN + order).picks
        valuer, start, curve = market.valuer(), 0, []
        for stop in np.unique(np.geomspace(1, len(picks), 24).round().astype(int)):
            for first in range(start, stop, 256):
                part = picks[first : min(stop, first + 256)]
                valuer.update(market.rows[part], market.labels[part])
            curve.append((valuer.information, valuer.score(*market.validation)))
            start = stop
        curves.append(curve)
    information, scores = np.mean(curves, axis=0).T
    later = information >= information[-1] / 2
    slope = 0.0
    if np.ptp(information[later]) > 0:
        slope = np.polyfit(information[later], scores[later], 1)[0]
    if slope < 1e-12:
        raise InputError(
            "The model's score does not rise with more rows, so a point's worth sets no price. "
            "Try more arrivals or another model, or derive the revenue from a budget."
        )
    return _rounded(100 * worth * slope)


def _rounded(revenue: float) -> float:
    return float(f"{revenue:.3g}")
