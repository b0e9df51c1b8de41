"""Choi's four scenarios (section 4.2.2): what a firm buys, by group balance and privacy payment.

As in the thesis: 1,000 rows, an RBF SVM, accuracy counted from zero, and no revenue shared. The
thesis does not give its generators' settings; here the groups are unrelated to the features, so
one learning curve serves all four scenarios.
"""

import numpy as np
import polars as pl
from sklearn.datasets import make_blobs, make_moons

import fairdue
from benchmarks.harness import parser, print_markdown
from fairdue.payouts.firm import Firm, FittedCurve

ROWS = 1000
# The minority's part of the rows, and the privacy payment as a part of the full revenue.
SCENARIOS = {1: (0.5, 1 / ROWS), 2: (0.4, 1 / ROWS), 3: (0.5, 0.5 / ROWS), 4: (0.4, 0.5 / ROWS)}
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


def buy(data, method, evaluations):
    X, y = GENERATORS[data](3 * ROWS)
    frame = pl.DataFrame(X, schema=["x1", "x2"]).with_columns(y=y)
    return fairdue.select(
        frame[:ROWS],
        validation=frame[ROWS:],
        target="y",
        method=method,
        model="svm",
        metric="accuracy",
        baseline=0,
        evaluations=evaluations,
    )


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--evaluations", type=int, default=20_000)
    evaluations = arguments.parse_args().evaluations
    rows = []
    for (data, method), rates in CHOI_RATES.items():
        purchase = buy(data, method, evaluations)
        available = int((purchase.values > 0).sum())
        for scenario, (minority, privacy) in SCENARIOS.items():
            firm = Firm(privacy=privacy, fairness=1 / ROWS, minority=minority)
            choi, ours = FittedCurve(rates[minority]), purchase.curve
            size = firm.best_size(ours, available)
            rows.append(
                [
                    *(data, method, scenario, "fitted" if purchase.is_fitted else "measured"),
                    f"{purchase.fitted.rate:.3f} ({choi.rate})",
                    f"{firm.highest_share(ours):.3f} ({firm.highest_share(choi):.3f})",
                    f"{size} ({firm.best_size(choi, ROWS)})",
                    f"{purchase.measured(size):.3f}",
                    f"{np.interp(size, purchase.measured.sizes, purchase.at_random):.3f}",
                ]
            )
    headers = ["Data", "Method", "Scenario", "Curve", "Rate (Choi)", "Highest share (Choi)"]
    print_markdown([*headers, "Rows (Choi)", "Accuracy", "Of as many random rows"], sorted(rows))


if __name__ == "__main__":
    main()
