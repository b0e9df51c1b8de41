"""Figure 5 of Zeng et al.: the three orders of play, and which of their claims hold."""

import numpy as np

from benchmarks.harness import parser, print_markdown
from experiments.findings import Findings
from fairdue.mechanisms import QuantityGame, solve

ORDERS = {"Cournot": "simultaneous", "SC": "coordinator-first", "CS": "participants-first"}
DRAWS = 200


def outcomes(costs):
    return [solve(QuantityGame(costs=costs, order=order)) for order in ORDERS.values()]


def verdicts(cournot, sc, cs):
    between = (sc.quantities < cournot.quantities) & (cournot.quantities < cs.quantities)
    rivals = np.maximum(sc.payoffs, cs.payoffs)
    supplied = [outcome.quantities[1:].sum() for outcome in (sc, cournot, cs)]
    return {
        "The coordinator earns most in SC and least in CS": sc.payoffs[0]
        > cournot.payoffs[0]
        > cs.payoffs[0],
        "SC and CS totals are within 5% and exceed Cournot's": (
            abs(sc.total / cs.total - 1) < 0.05 and min(sc.total, cs.total) > cournot.total
        ),
        "Every participant earns most under Cournot": (cournot.payoffs > rivals)[1:].all(),
        "Participants' Cournot quantity lies between SC and CS, in total": supplied
        == sorted(supplied),
        "It does so for each participant": between[1:].all(),
    }


def compare(study):
    even = outcomes(np.linspace(4, 4.1, 7))
    named = dict(zip(ORDERS, even, strict=True))
    print_markdown(
        ["Order", "Total", "Coordinator's profit", "Participants' profit", "Paid in all"],
        [
            [name, *(f"{x:.4f}" for x in (o.total, o.payoffs[0], o.payoffs[1:].sum(), o.outlay))]
            for name, o in named.items()
        ],
    )
    study.chart("5a", {n: (range(7), o.payoffs) for n, o in named.items()}, x="Node", y="Profit")
    study.chart(
        "5b", {n: (range(7), o.quantities) for n, o in named.items()}, x="Node", y="Quantity"
    )
    random = np.random.default_rng(0)
    drawn = [verdicts(*outcomes(random.uniform(4, 4.1, 7))) for _ in range(DRAWS)]
    for claim, holds in verdicts(*even).items():
        count = sum(draw[claim] for draw in drawn)
        study.claim("5", claim, holds, f"on even costs; true in {count} of {DRAWS} random draws")


if __name__ == "__main__":
    parser(__doc__).parse_args()
    with Findings("zeng_quantity", __doc__) as findings:
        compare(findings)
