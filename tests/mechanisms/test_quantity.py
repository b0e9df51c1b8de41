import math

import numpy as np
import pytest
from scipy.optimize import brentq, minimize

from fairdue import InputError
from fairdue.mechanisms import NoEquilibriumError, QuantityGame, cheapest_split, solve

ORDERS = ["simultaneous", "coordinator-first", "participants-first"]
SEEDS = range(8)


def random_game(seed, order):
    random = np.random.default_rng(seed)
    costs = random.uniform(4, random.choice([4.2, 6, 12]), random.integers(2, 6))
    return QuantityGame(costs=costs, elasticity=random.uniform(0.2, 0.8), order=order)


def replies(game, committed, costs):
    """What nodes with these costs supply together, given what is committed already."""

    def supplied(total):
        return total * np.maximum(0, 1 - costs / game.price(total)).sum() / game.elasticity

    if committed and not supplied(committed):
        return 0.0
    return supplied(brentq(lambda t: committed + supplied(t) - t, committed or 1e-9, 1e6))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("order", ORDERS)
def test_no_node_gains_by_deviating(seed, order):
    game = random_game(seed, order)
    outcome = solve(game)
    q, costs = outcome.quantities, game.costs

    def profit(node, own):
        total = q.sum() - q[node] + own
        if order == "coordinator-first" and node == 0:
            total = own + replies(game, own, costs[1:])
        elif order == "participants-first" and node > 0:
            total = max(total - q[0], 0)
            total += replies(game, total, costs[:1])
        return (game.price(total) - costs[node]) * own

    for node in range(len(q)):
        assert profit(node, q[node]) == pytest.approx(outcome.payoffs[node], abs=1e-8)
        tried = [*np.linspace(1e-6, 2, 60) * q.sum(), 0.999 * q[node], 1.001 * q[node]]
        assert max(profit(node, own) for own in tried) <= outcome.payoffs[node] + 1e-8
    assert outcome.individually_rational
    assert outcome.budget_balanced


@pytest.mark.parametrize("seed", SEEDS[:4])
@pytest.mark.parametrize("order", ORDERS)
def test_the_numerical_solver_finds_the_closed_forms(seed, order):
    game = random_game(seed, order)
    own = QuantityGame(costs=game.costs, demand=lambda t: 10 * t**-game.elasticity, order=order)
    expected = solve(game).quantities
    assert solve(own).quantities == pytest.approx(expected, abs=1e-4 * expected.sum())


@pytest.mark.parametrize(
    ("order", "expected"),
    [(ORDERS[0], [3, 3, 3]), (ORDERS[1], [6, 2, 2]), (ORDERS[2], [2, 4, 4])],
)
def test_linear_demand_gives_the_textbook_answers(order, expected):
    game = QuantityGame(costs=[1, 1, 1], demand=lambda total: max(13 - total, 0), order=order)
    assert solve(game).quantities == pytest.approx(expected, rel=1e-4)


def test_own_cost_curves():
    game = QuantityGame(costs=[lambda q: math.pow(q, 2), 2], demand=lambda total: 10 - total)
    assert solve(game).quantities == pytest.approx([12 / 7, 22 / 7], rel=1e-6)


def test_a_game_with_no_equilibrium_says_so():
    def with_entry_fee(quantity):
        return quantity + 10.0 * (quantity > 0)

    game = QuantityGame(costs=[with_entry_fee] * 2, demand=lambda total: 10 - total)
    with pytest.raises(NoEquilibriumError, match="No equilibrium was found"):
        solve(game)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"costs": [4]}, "only participant"),
        ({"costs": [4, -1]}, "Row 2: the cost is negative"),
        ({"costs": [4, 4], "elasticity": 1}, "less than 1"),
        ({"costs": [4, 4], "elasticity": 0.001}, "out of all range"),
        ({"costs": [4, 4], "order": "sideways"}, "Unknown order"),
        ({"costs": [4, 4], "demand": lambda t: 5 + t}, "stays above the costs"),
    ],
)
def test_bad_games(settings, message):
    with pytest.raises(InputError, match=message):
        solve(QuantityGame(**settings))


@pytest.mark.parametrize("limits", [None, [9, 9, 30]])
@pytest.mark.parametrize("rule", ["linear", "min", "cobb-douglas"])
def test_the_split_is_as_cheap_as_a_general_optimiser_finds(rule, limits):
    weights, prices = np.array([0.5, 0.45, 0.2]), np.array([1.0, 2.0, 9.0])
    made = {
        "linear": lambda x: weights @ x,
        "min": lambda x: weights * x,
        "cobb-douglas": lambda x: np.prod(x**weights),
    }[rule]
    quantity = 4 if rule == "min" else 10
    amounts = cheapest_split(quantity, weights, prices, rule, limits)
    found = minimize(
        lambda x: prices @ x,
        [8.0, 8.0, 20.0],
        bounds=[(1e-9, limit) for limit in limits or [None] * 3],
        constraints={"type": "ineq", "fun": lambda x: made(x) - quantity},
    )
    assert np.min(made(amounts)) == pytest.approx(quantity)
    assert prices @ amounts == pytest.approx(found.fun, rel=1e-5)


def test_a_split_beyond_the_limits_is_refused():
    with pytest.raises(InputError, match="allow a quantity of 2"):
        cheapest_split(3, [1, 1], [1, 1], limits=[1, 1])
