"""What may be paid now. Transfers among participants are funded by those who owe them."""

from collections import Counter
from collections.abc import Mapping
from fractions import Fraction

from fairdue.ledger.accounts import CLEARING, split
from fairdue.ledger.database import Transaction


def awaiting_debtors(transaction: Transaction, payable: Mapping[str, int]) -> dict[str, int]:
    """The part of each balance that the operator would have to advance for unpaid debts.

    The debts are spread over those who gained by transfers, in proportion to their gains.
    """
    unpaid = -sum(amount for amount in payable.values() if amount < 0)
    if not unpaid:
        return {}
    gains: Counter[str] = Counter()
    query = "SELECT credit, amount FROM transfers WHERE debit = ?"
    for account, amount in transaction.all(query, CLEARING):
        gains[split(account)[1]] += int(amount)
    most = {name: min(gain, max(0, payable.get(name, 0))) for name, gain in gains.items()}
    waiting, total = {}, gains.total()
    # Those with least left to keep back come first, so that the others make up for them.
    for name in sorted(gains, key=lambda name: (Fraction(most[name], gains[name]), name)):
        waiting[name] = min(most[name], -(-unpaid * gains[name] // total))
        unpaid -= waiting[name]
        total -= gains[name]
    return waiting
