import numpy as np
import pytest

from fairdue import InputError
from fairdue.market import (
    LinearEntropy,
    Market,
    Reserves,
    revenue_from_budget,
    revenue_from_score,
)

ROWS = np.random.default_rng(0).normal(size=(900, 4))
LABELS = ROWS.sum(axis=1) + np.random.default_rng(1).normal(size=900)


def test_a_run_adds_up():
    market = Market(ROWS, LABELS, validation=(ROWS, LABELS), arrivals=80, batch=(1, 4), fee=0.1)
    run, crowd = market.run(revenue_per_nat=40, budget=25), market.crowd(0)
    np.testing.assert_array_equal(run.sold, run.prices >= crowd.reserves)
    bought = crowd.picks[np.repeat(run.sold, run.sizes)]
    model = LinearEntropy(4)
    gain, spent = (
        model.update(ROWS[bought], LABELS[bought]),
        run.prices[run.sold] @ run.sizes[run.sold],
    )
    assert spent <= 25
    assert run.profit[-1] == pytest.approx(40 * gain - spent - 0.1 * run.sold.sum())
    assert run.scores[-1] == pytest.approx(model.score(ROWS, LABELS))


def test_a_row_carries_its_own_reserve():
    market = Market(ROWS, reserves=np.where(ROWS[:, 0] > 0, 0.2, 9.0), arrivals=50)
    sold = market.run("half-fix", revenue_per_nat=1).sold
    np.testing.assert_array_equal(sold, ROWS[market.crowd(0).picks, 0] > 0)


def test_reserves_follow_their_phases_and_scale():
    drawn = Reserves.named("rising", 10).draw(4001, np.random.default_rng(0))
    np.testing.assert_allclose([drawn[:2000].mean(), drawn[2001:].mean()], [3, 6], atol=0.1)


def test_the_revenue_from_a_budget_makes_the_planner_spend_it():
    market = Market(ROWS, arrivals=300)
    revenue = revenue_from_budget(market, 40)
    result = market.simulate(["planner"], revenue_per_nat=revenue)
    assert result.to_frame()["spent"][0] == pytest.approx(40, rel=0.15)
    assert revenue < revenue_from_budget(market, 10**9) < 10**5


def test_the_revenue_from_a_point_is_the_slope_of_the_learning_curve():
    market = Market(ROWS, LABELS, validation=(ROWS, LABELS), arrivals=60)
    early, late = LinearEntropy(4), LinearEntropy(4)
    nats = late.update(ROWS[:60], LABELS[:60]) - early.update(ROWS[:8], LABELS[:8])
    # Least squares on n rows of 4 features has an excess error near 4/n, of a variance of 5.
    rise = (4 / 8 - 4 / 60) / 5
    assert 0.5 < revenue_from_score(market, 2) / (200 * rise / nats) < 2


def test_a_flat_learning_curve_sets_no_price():
    market = Market(ROWS, np.zeros(900), validation=(ROWS, LABELS), arrivals=20)
    with pytest.raises(InputError, match="does not rise"):
        revenue_from_score(market, 2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"reserves": "cheap"}, "Unknown reserves"),
        ({"reserves": [0.5]}, "each row"),
        ({"reserves": -np.ones(900)}, "negative"),
        ({"batch": (3, 2)}, "batch"),
        ({"arrivals": 10**9}, "limit"),
        ({"valuer": LinearEntropy(4)}, "fresh"),
        ({"validation": (ROWS, LABELS)}, "Give y"),
    ],
)
def test_a_bad_market_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        Market(ROWS, **settings)
