from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairdue import InputError
from fairdue.money import Currency, apportion


@pytest.mark.parametrize(
    ("code", "text", "minor"),
    [
        ("USD", "0.10", 10),
        ("JPY", "500", 500),
        ("KWD", "1.005", 1005),
        ("ETH", f"{10**11}.{1:018}", 10**29 + 1),
    ],
)
def test_amounts_survive_a_round_trip(code, text, minor):
    currency = Currency.of(code)
    assert currency.to_minor(text) == minor
    assert currency.format(minor) == text


@pytest.mark.parametrize(
    "amount", ["-1", "1.001", "ten", "1,000", "NaN", "inf", "1e999999999", 0.1]
)
def test_unusable_amounts_are_refused(amount):
    with pytest.raises(InputError):
        Currency.of("USD").to_minor(amount)


@pytest.mark.parametrize("code", ["dollars", "XAU", ""])
def test_unknown_currencies_are_refused(code):
    with pytest.raises(InputError, match="ISO 4217"):
        Currency.of(code)


@given(st.integers(0, 10**24), st.lists(st.floats(0, 1e6), min_size=1, max_size=12).filter(any))
def test_parts_add_up_and_are_within_a_unit_of_their_due(total, weights):
    parts = apportion(total, weights)
    assert sum(parts) == total
    whole = sum(map(Fraction, weights))
    for part, weight in zip(parts, weights, strict=True):
        assert abs(part - total * Fraction(weight) / whole) < 1
