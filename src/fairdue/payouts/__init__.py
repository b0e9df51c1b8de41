"""Values to money: copies, corroboration, shares and rounding."""

from fairdue.payouts.dividing import divide
from fairdue.payouts.manifest import Audit, audit
from fairdue.payouts.paying import payout
from fairdue.payouts.purchase import Purchase
from fairdue.payouts.result import Payment, Payout
from fairdue.payouts.selection import select

__all__ = ["Audit", "Payment", "Payout", "Purchase", "audit", "divide", "payout", "select"]
