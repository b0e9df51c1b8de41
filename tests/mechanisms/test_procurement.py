import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from fairdue.mechanisms import AuctionGame, ContractGame, make_plan, solve

# Small whole numbers, so that ties are common.
pairs = st.lists(st.tuples(st.integers(1, 12), st.integers(1, 5)), min_size=2, max_size=7)


@given(pairs, st.integers(1, 60))
def test_no_bidder_gains_by_lying_and_the_budget_holds(bidders, budget):
    costs, quality = np.array(bidders, float).T
    honest = solve(AuctionGame(bids=costs, quality=quality, budget=budget))
    assert honest.individually_rational
    assert honest.budget_balanced
    assert honest.nash_gap == 0
    for liar, bid in ((i, b) for i in range(len(costs)) for b in [*np.arange(0, 15, 0.5), 99]):
        bids = np.where(np.arange(len(costs)) == liar, bid, costs)
        lied = solve(AuctionGame(bids=bids, quality=quality, budget=budget))
        assert lied.payments[liar] - costs[liar] * lied.winners[liar] <= honest.payoffs[liar] + 1e-9
        assert lied.payments.sum() <= budget + 1e-9


@given(pairs, st.integers(1, 60), st.sampled_from(["USD", "JPY", "ETH"]))
def test_whole_money_keeps_the_budget_and_covers_the_bids(bidders, budget, currency):
    bids, quality = np.array(bidders).T
    plan = make_plan(solve(AuctionGame(bids=bids, quality=quality, budget=budget)), currency)
    assert plan.outlay <= plan.currency.to_minor(budget)
    for bid, participant in zip(bids.tolist(), plan.participants, strict=True):
        assert participant.amount >= plan.currency.to_minor(bid) * int(participant.fraction)


def test_a_bid_above_the_budget_blocks_nobody():
    outcome = solve(AuctionGame(bids=[11, 2, 3], quality=[1000, 1, 1], budget=10))
    assert outcome.payments.tolist() == [0, 5, 5]


@given(pairs, st.none() | st.integers(1, 200), st.sampled_from([0, 0.01]))
def test_each_type_prefers_its_own_contract(types, budget, cent):
    costs, counts = np.array(types, float).T
    menu = solve(ContractGame(costs=costs, counts=counts, budget=budget, smallest_payment=cent))
    taking = menu.payments - costs[:, None] * menu.quantities
    gains = np.maximum(taking.max(axis=1), 0) - taking.diagonal()
    assert gains.max() <= cent + 1e-9
    assert menu.nash_gap == pytest.approx(gains.max(), abs=1e-9)
    assert menu.individually_rational
    assert make_plan(menu).outlay <= 100 * (budget or np.inf) + (0 if cent else counts.sum())


@pytest.mark.parametrize("budget", [None, 40])
def test_no_menu_is_better_for_the_organiser(budget):
    costs, counts = np.array([1, 1.5, 2, 3.0]), np.array([5, 0.2, 6, 4])  # the rare type is pooled

    def slack(menu):
        taking = menu[4:] - costs[:, None] * menu[:4]
        own = taking.diagonal()
        return [*own, *(own[:, None] - taking).ravel(), (budget or 1e4) - counts @ menu[4:]]

    found = minimize(
        lambda menu: counts @ (menu[4:] - 15 * np.log1p(menu[:4])),
        np.ones(8),
        bounds=[(0, 8)] * 4 + [(0, None)] * 4,
        constraints={"type": "ineq", "fun": slack},
    )
    menu = solve(ContractGame(costs=costs, counts=counts, budget=budget, max_quantity=8))
    assert menu.leader_payoff == pytest.approx(-found.fun, rel=1e-5)
    assert menu.quantities[1] == menu.quantities[2]
