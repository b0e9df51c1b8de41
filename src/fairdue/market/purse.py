"""A campaign's money, counted in whole minor units."""

import math
from decimal import Decimal, InvalidOperation
from fractions import Fraction

from fairdue.errors import InputError
from fairdue.market.checks import check_number
from fairdue.money import Currency

Money = float | int | str | Decimal

_PRICE_DIGITS = 6


def as_decimal(name: str, amount: Money, *, zero: bool = False) -> Decimal:
    """A float is read as it is written: 0.1 is a tenth."""
    try:
        exact = Decimal(str(amount))
    except InvalidOperation:
        exact = Decimal("NaN")
    check_number(name, float(exact) if exact.is_finite() else amount, zero=zero)
    return exact


class Purse:
    """The budget, what has been spent, and what open quotes hold.

    Without a currency, the minor unit is about a millionth of the highest price.
    """

    def __init__(self, max_price: Money, currency: Currency | None) -> None:
        self.currency = currency
        highest = as_decimal("max_price", max_price)
        self.decimals = currency.decimals if currency else _PRICE_DIGITS - highest.adjusted()
        self._numerator, self._denominator = (Fraction(10) ** -self.decimals).as_integer_ratio()
        self.max_price = self.to_minor("max_price", highest)
        self.budget: int | None = None
        self.limit: float = math.inf  # a whole number wherever there is a budget
        self.spent = self.held = 0

    def set_budget(self, budget: int | None) -> None:
        self.budget = budget
        if budget is None:
            self.limit = math.inf
        elif self.currency:
            self.limit = budget
        else:
            # Callers add up float prices; a sliver is kept back for their rounding.
            self.limit = max(0, budget - 1 - budget // 10**9)

    def to_minor(self, name: str, amount: Money, *, zero: bool = False) -> int:
        exact = as_decimal(name, amount, zero=zero)
        if self.currency:
            return self.currency.to_minor(exact, name)
        return math.floor(Fraction(exact) * self._denominator / self._numerator)

    def to_float(self, minor: int) -> float:
        return minor * self._numerator / self._denominator

    def top_up(self, amount: Money) -> None:
        if self.budget is None:
            raise InputError("This campaign has no budget, so there is nothing to top up.")
        self.set_budget(self.budget + self.to_minor("amount", amount))

    def prices(self, levels: int) -> list[int]:
        """Evenly spaced prices up to the highest, each rounded up to a whole unit."""
        return [-(-self.max_price * level // levels) for level in range(1, levels + 1)]
