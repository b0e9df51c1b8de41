"""The payout as a page that a provider can follow."""

import math

from fairdue.payouts import Payout
from fairdue.reports.page import render

_METRICS = {
    "roc_auc": "ROC AUC: how often the model ranks a case above a non-case, where 1 is always",
    "r2": "R²: the part of the target's variation that the model explains, where 1 is all of it",
    "accuracy": "accuracy: the part of its answers that are right, where 1 is all of them",
}


def payout_page(payout: Payout, template: str = "payout.html", **more: object) -> str:
    """Another `template` may extend the page, and is given `more`."""
    payments = sorted(payout.payouts, key=lambda payment: -payment.share)
    rows = sum(payment.rows or 0 for payment in payments)
    row_shares = [(payment.rows or 0) / max(rows, 1) for payment in payments]
    widest = max(*row_shares, *(payment.share_high for payment in payments))
    return render(
        template,
        payout=payout,
        lines=list(zip(payments, row_shares, strict=True)),
        rows=rows,
        axis=math.ceil(widest * 20) / 20,
        metric=_METRICS.get(payout.metric or "", payout.metric),
        **more,
    )


def payout_files(payout: Payout) -> dict[str, bytes]:
    return {"payouts.csv": payout.to_csv(), "report.html": payout_page(payout).encode()}
