import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairdue import InputError
from fairdue.payouts.firm import Firm, FittedCurve, MeasuredCurve

firms = st.builds(
    Firm,
    privacy=st.floats(1e-5, 0.005),
    share=st.floats(0, 0.99),
    fairness=st.floats(0, 0.005),
    minority=st.floats(0, 0.5),
    full_revenue=st.floats(0.5, 5),
)
fitted = st.builds(FittedCurve, st.floats(0.001, 0.1), st.floats(0.1, 1))
measured = st.lists(st.floats(0, 1), min_size=5, max_size=5).map(
    lambda heights: MeasuredCurve(np.array([2, 9, 40, 200, 700]), np.array(heights))
)


@given(firms, fitted | measured, st.integers(0, 1000))
def test_the_best_size_equals_brute_force(firm, curve, available):
    def profit(n):
        revenue = firm.full_revenue * curve(n) - firm.fairness * (1 - 2 * firm.minority) * n
        return (1 - firm.share) * revenue - firm.privacy * n

    size = firm.best_size(curve, available)
    assert size <= available
    assert profit(size) == pytest.approx(profit(np.arange(available + 1)).max(), abs=1e-12)


@given(firms, fitted | measured)
def test_buying_stops_paying_at_the_highest_share(firm, curve):
    highest, sizes = firm.highest_share(curve), np.append(1e-6, np.arange(1, 1001))
    above = replace(firm, share=0 if highest is None else highest + (1 - highest) / 100)
    assert above.best_size(curve, 1000) == 0
    assert above.profit(curve, sizes).max() <= 1e-15
    if highest is not None:
        assert replace(firm, share=0.99 * highest).profit(curve, sizes).max() > 0


def test_the_rate_that_buys_most_rows_is_e_times_the_cost():
    rates = np.geomspace(1e-5, 1e-3, 2000)
    sizes = [Firm(privacy=1e-5).best_size(FittedCurve(rate), 10**6) for rate in rates]
    assert rates[np.argmax(sizes)] == pytest.approx(math.e * 1e-5, rel=0.01)


def test_free_rows_are_all_bought():
    assert Firm(privacy=0).best_size(FittedCurve(0.001), 500) == 500


def test_fitting_recovers_a_curve_and_knows_a_poor_fit():
    sizes = np.array([2, 5, 20, 80, 300, 1000])
    curve, miss = MeasuredCurve(sizes, FittedCurve(0.02, 0.7)(sizes)).fitted()
    assert (curve.rate, curve.ceiling, miss) == pytest.approx((0.02, 0.7, 0), abs=1e-6)
    assert MeasuredCurve(sizes, np.array([0, 0, 0, 0.8, 0.8, 0.3])).fitted()[1] > 0.2


@pytest.mark.parametrize(
    "terms",
    [{"share": 1}, {"share": math.nan}, {"minority": 0.6}, {"full_revenue": 0}, {"privacy": -1}],
)
def test_impossible_terms_are_refused(terms):
    with pytest.raises(InputError):
        Firm(**{"privacy": 0.1} | terms)
