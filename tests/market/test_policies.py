import itertools

import numpy as np
import pytest
from scipy.optimize import linprog

from fairdue.market import Campaign, LinearEntropy, Market, belief, planner, vap
from fairdue.market.reserves import NAMED

ROWS = np.random.default_rng(0).normal(size=(600, 9))
PRICES = np.arange(1, 11) / 10


@pytest.mark.parametrize("policy", ["vap", "linucb"])
def test_vap_posts_the_prices_of_algorithm_1(policy):
    random = np.random.default_rng(1)
    campaign = Campaign(LinearEntropy(9), revenue_per_nat=5, fee=0.1, policy=policy)
    A, b = [np.eye(2) for _ in PRICES], [np.zeros(2) for _ in PRICES]
    for size in random.integers(1, 4, 150):
        quote = campaign.quote(random.normal(size=(size, 9)))
        context = np.array([5 * quote.gain - 0.1, size])
        solved = [np.linalg.solve(matrix, context) for matrix in A]
        bounds = [s @ v + 1.2 * np.sqrt(s @ context) for s, v in zip(solved, b, strict=True)]
        arm = min(np.argmax(bounds), np.floor(10 * context[0] / size).astype(int) - 1)
        if arm < 0:
            assert quote.price is None
            continue
        assert quote.price == pytest.approx(size * PRICES[arm])
        sold = PRICES[arm] >= random.random()
        campaign.accept(quote) if sold else campaign.decline(quote)
        for i in [arm] if policy == "linucb" else range(arm, 10) if sold else range(arm + 1):
            A[i] += np.outer(context, context)
            b[i] += sold * (context[0] - size * PRICES[i]) * context


@pytest.mark.parametrize("seed", range(15))
def test_the_knapsack_matches_a_linear_program(seed):
    random = np.random.default_rng(seed)
    asked = random.integers(1, 10 ** random.integers(2, 5), 10).astype(float)
    shares, worth, allowance = np.sort(random.random(10)), 2 * random.random(), random.random() / 5
    bonus = 1.2 * np.sqrt(np.log(300) / asked)
    rewards = np.append(shares * (worth - PRICES) + bonus, 0)
    costs = np.append(shares * PRICES - bonus, 0)
    best = linprog(-rewards, [costs], [allowance], [np.ones(11)], [1])
    counts = np.array([shares * asked, asked])
    cheap, dear, chance = vap._knapsack(counts, PRICES, worth, 300, allowance)
    assert (1 - chance) * rewards[cheap] + chance * rewards[dear] == pytest.approx(-best.fun)
    assert (1 - chance) * costs[cheap] + chance * costs[dear] <= allowance + 1e-12


def test_the_simple_baselines_post_what_their_names_say():
    def quotes(policy):
        campaign = Campaign(LinearEntropy(9), revenue_per_nat=1, max_price=2, policy=policy)
        return [campaign.quote(row[None]) for row in ROWS]

    assert {quote.price for quote in quotes("half-fix")} == {1}
    assert all(0 <= quote.gain / 2 - quote.price < 0.002 for quote in quotes("half-valuation"))
    quartiles = np.quantile([quote.price for quote in quotes("random")], [0.25, 0.5, 0.75])
    np.testing.assert_allclose(quartiles, [0.5, 1, 1.5], atol=0.12)


def test_ucb1_tries_each_price_and_settles_on_the_best():
    market = Market(ROWS, reserves="constant", arrivals=2000)
    prices = market.run("ucb1", revenue_per_nat=500).prices
    np.testing.assert_allclose(prices[:10], PRICES)
    assert (prices[10:] >= 0.5).mean() > 0.95


def test_the_staircase_matches_forward_backward_with_dense_matrices():
    counts = np.random.default_rng(2).poisson(0.7, (100, 2)).astype(float)
    heights = belief._HEIGHTS
    size = len(heights)
    fits = heights ** counts[:, 1:] * (1 - heights) ** counts[:, :1]
    steps = []
    for jump, fit in zip(belief._JUMP, fits, strict=True):
        move = np.triu(np.ones((size, size))) * jump / (size - np.arange(size))[:, None]
        move += belief._CREEP * np.eye(size, k=1)
        steps.append((move + np.diag(1 - move.sum(axis=1))) * fit)
    forward = itertools.accumulate(steps, np.matmul, initial=0.1 / size + 0.9 * np.eye(size)[0])
    backward = itertools.accumulate(steps[:0:-1], lambda b, step: step @ b, initial=np.ones(size))
    posterior = np.array(list(forward)[1:]) * list(backward)[::-1]
    posterior /= posterior.sum(axis=1, keepdims=True)
    first, second = belief._stair_moments(counts)
    np.testing.assert_allclose(first, posterior @ heights, rtol=1e-6)
    np.testing.assert_allclose(second, posterior @ heights**2, rtol=1e-6)


@pytest.mark.parametrize(
    "truth", [lambda p: p**2, lambda p: 0.2 * (p > 0.1) + 0.4 * (p > 0.42) + 0.3 * (p > 0.8)]
)
def test_the_belief_finds_the_true_curve(truth):
    random, learnt = np.random.default_rng(3), belief.Belief()
    curve = truth(np.arange(1, 101) / 100)
    for level in random.integers(100, size=3000).tolist():
        learnt.learn(level, bool(random.random() < curve[level]), 1.0)
    assert np.abs(learnt.estimate[belief.MEAN] - curve).mean() < 0.04


def test_the_belief_survives_answers_that_no_rising_curve_allows():
    learnt = belief.Belief()
    for level in np.random.default_rng(4).integers(100, size=20000).tolist():
        learnt.learn(level, level % 2 == 0 and level < 60, 1.0)
    assert ((learnt.estimate >= 0) & (learnt.estimate <= 1)).all()


@pytest.mark.parametrize("seed", range(5))
def test_the_envelope_gives_the_best_price_for_any_worth(seed):
    random = np.random.default_rng(seed)
    prices, chances = np.arange(1, 101) / 100, np.sort(random.random(100)) + random.random(100) / 9
    levels, starts = planner._best_levels(chances, prices)
    for worth in 0.011 + random.exponential(2, 200):
        assert levels[starts.searchsorted(worth) - 1] == np.argmax(chances * (worth - prices))
    assert planner._median(chances[:63]) == np.median(chances[:63])


@pytest.mark.parametrize("budget", [None, 30])
@pytest.mark.parametrize("reserves", NAMED)
def test_the_planner_comes_near_the_oracle_and_beats_the_paper(reserves, budget):
    result = Market(ROWS, reserves=reserves).simulate(revenue_per_nat=30, budget=budget, runs=3)
    profit = {line["policy"]: line["profit"] for line in result.summary()}
    assert profit["planner"] > 0.98 * profit["oracle"]
    assert profit["planner"] > max(profit["vap"], profit["vap-budget"])


def test_the_cap_stops_inflated_features_from_raising_the_price():
    def prices(leverage_cap):
        campaign = Campaign(LinearEntropy(9), 5, arrivals=500, leverage_cap=leverage_cap)
        for row, reserve in zip(ROWS, np.random.default_rng(5).random(200), strict=False):
            quote = campaign.quote(row[None])
            campaign.accept(quote) if (quote.price or -1) >= reserve else campaign.decline(quote)
        return [campaign.quote(ROWS[:1] * scale, counted=False).price for scale in (5, 500)]

    capped, free = prices(4), prices(None)
    assert capped[0] == capped[1] < free[1]
