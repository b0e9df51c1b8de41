"""Choi's four scenarios (section 4.2.2): what a firm buys, by group balance and privacy payment.

As in the thesis: 1,000 rows, an RBF SVM, accuracy counted from zero, and no revenue shared. The
thesis does not give its generators' settings; here the groups are dealt at random.
"""

from dataclasses import replace

import numpy as np
import polars as pl
from sklearn.datasets import make_blobs, make_moons

import fairdue
from benchmarks.harness import parser, print_markdown
from fairdue.payouts.firm import FittedCurve

ROWS = 1000
SCENARIOS = {0.5: (1, 3), 0.4: (2, 4)}  # by the minority's part: high privacy payment, then low
GENERATORS = {
    "moons": lambda rows: make_moons(rows, noise=0.3, random_state=0),
    "blobs": lambda rows: make_blobs(rows, centers=2, cluster_std=1.5, random_state=0),
}
CHOI_RATES = {  # his k_A, for equal and for unequal groups
    ("moons", "shapley"): {0.5: 0.0102, 0.4: 0.0102},
    ("blobs", "shapley"): {0.5: 0.0115, 0.4: 0.0115},
    ("moons", "banzhaf"): {0.5: 0.0171, 0.4: 0.0145},
    ("blobs", "banzhaf"): {0.5: 0.0195, 0.4: 0.0136},
}


def buy(data, method, minority, evaluations):
    X, y = GENERATORS[data](3 * ROWS)
    frame = pl.DataFrame(X, schema=["x1", "x2"]).with_columns(y=y)
    return fairdue.select(
        frame[:ROWS].with_columns(group=np.arange(ROWS) < minority * ROWS),
        validation=frame[ROWS:],
        target="y",
        sensitive="group",
        ignore=["group"],
        revenue=ROWS,
        privacy=1,
        fairness=1,
        share=0,
        method=method,
        model="svm",
        metric="accuracy",
        baseline=0,
        evaluations=evaluations,
    )


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--evaluations", type=int, default=200_000)
    evaluations = arguments.parse_args().evaluations
    rows = []
    for (data, method), rates in CHOI_RATES.items():
        for minority, scenarios in SCENARIOS.items():
            purchase = buy(data, method, minority, evaluations)
            available = int((purchase.values > 0).sum())
            for scenario, part in zip(scenarios, (1, 0.5), strict=True):
                firm = replace(purchase.firm, privacy=purchase.firm.privacy * part)
                choi, ours = FittedCurve(rates[minority]), purchase.curve
                size = firm.best_size(ours, available)
                at_random = np.interp(size, purchase.measured.sizes, purchase.at_random)
                rows.append(
                    [
                        *(data, method, scenario, "fitted" if purchase.is_fitted else "measured"),
                        f"{purchase.fitted.rate:.3f} ({choi.rate})",
                        f"{firm.highest_share(ours):.3f} ({firm.highest_share(choi):.3f})",
                        f"{size} ({firm.best_size(choi, ROWS)})",
                        f"{purchase.measured(size):.3f}",
                        f"{at_random:.3f}",
                    ]
                )
    headers = ["Data", "Method", "Scenario", "Curve", "Rate (Choi)", "Highest share (Choi)"]
    print_markdown([*headers, "Rows (Choi)", "Accuracy", "Of as many random rows"], sorted(rows))


if __name__ == "__main__":
    main()
