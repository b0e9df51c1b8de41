"""Values to money: copies, corroboration, shares and rounding."""

from fairdue.payouts.dividing import divide
from fairdue.payouts.result import Payment, Payout

__all__ = ["Payment", "Payout", "divide"]
