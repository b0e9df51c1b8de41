"""Figures 5 to 9 of Xu et al., VAP: its price policies and baselines on Pima, with the planner.

The paper does not give its revenue per nat; 30 is used here.
"""

from functools import cache

import numpy as np

from benchmarks.harness import parser
from benchmarks.pricing_regret import standard_cases
from experiments.findings import Findings, falls
from fairdue.market import Market

BASELINES = ["random", "half-fix", "half-valuation", "linucb", "ucb1"]
RESERVES = ["wide", "narrow", "constant"]  # the paper's f1, f2 and f3
FEES = [0, 0.1, 0.5]
ARRIVALS = np.arange(1, 501)
RUNS = 20


def final(result, field="profit"):
    return {policy: result.mean(policy, field)[-1] for policy in result.runs}


def compare(findings, figure, reserves, result, champion):
    lines = {policy: (ARRIVALS, result.mean(policy, "profit")) for policy in result.runs}
    findings.chart(f"{figure}, {reserves} reserves", lines, x="Arrivals", y="Profit")
    profit = final(result)
    rival = max(profit.keys() - {champion, "planner"}, key=profit.get)
    findings.claim(
        figure,
        f"{champion} earns the most of the paper's policies ({reserves} reserves)",
        profit[champion] > profit[rival],
        ", ".join(f"{policy} {profit[policy]:.0f}" for policy in (champion, rival, "planner")),
    )


def fees(findings, reserves, simulate):
    results = {fee: simulate(reserves, ("vap",), fee=fee) for fee in FEES}
    for field in ("spending", "information"):
        lines = {f"fee {fee}": (ARRIVALS, r.mean("vap", field)) for fee, r in results.items()}
        findings.chart(f"6, {reserves} reserves", lines, x="Arrivals", y=field.title())
        totals = [values[-1] for _, values in lines.values()]
        text = f"A higher fee lowers {field} ({reserves} reserves)"
        findings.claim(6, text, falls(totals), ", ".join(f"{total:.1f}" for total in totals))


def prices(findings, figure, result):
    """Chart the first run's offers; give each policy's mean offer, early and late."""
    means = {}
    for policy, runs in result.runs.items():
        line = {policy: (ARRIVALS, runs[0].prices)}
        findings.chart(f"{figure}, {policy}", line, x="Arrivals", y="Price")
        offers = np.array([run.prices for run in runs])
        means[policy] = np.nanmean(offers[:, :100]), np.nanmean(offers[:, -100:])
    return means


def main():
    arguments = parser(__doc__)
    folder = arguments.parse_args().data or arguments.error("--data is needed")
    rows = standard_cases(folder)["wide"]["X"]

    @cache
    def simulate(reserves, policies=("vap", *BASELINES, "planner"), fee=0, budget=None):
        market = Market(rows, reserves=reserves, fee=fee)
        return market.simulate(policies, revenue_per_nat=30, budget=budget, runs=RUNS)

    with Findings("xu_pricing", "Xu et al.: posted prices") as findings:
        for reserves in RESERVES:
            compare(findings, 5, reserves, simulate(reserves), "vap")
        for reserves in RESERVES:
            fees(findings, reserves, simulate)

        early, late = prices(findings, 7, simulate("narrow"))["vap"]
        evidence = f"{early:.2f} in the first 100 arrivals, {late:.2f} in the last"
        findings.claim(7, "vap's prices fall with the valuation", late < early, evidence)

        compare(findings, 8, "free", simulate("free"), "vap")
        late = prices(findings, 8, simulate("free"))["vap"][1]
        text = "vap settles on its lowest price, 0.1"
        findings.claim(8, text, late < 0.11, f"{late:.3f} in the last 100 arrivals")

        for reserves in RESERVES:
            result = simulate(reserves, ("vap-budget", "vap", *BASELINES, "planner"), budget=100)
            compare(findings, 9, reserves, result, "vap-budget")
            ours, theirs = (
                np.mean([ARRIVALS[run.sold][-1] for run in result.runs[policy]])
                for policy in ("planner", "vap-budget")
            )
            text = f"vap-budget's money lasts to about arrival 500 ({reserves} reserves)"
            findings.claim(9, text, theirs > 450, f"last sale at {theirs:.0f}; planner {ours:.0f}")


if __name__ == "__main__":
    main()
