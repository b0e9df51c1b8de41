"""The planner's regret beside that of the VAP paper's policies.

Regret is the oracle's mean profit minus a policy's. The paper's is that of its better policy.
At 100 seeds, 500 arrivals take about two minutes and 5,000 about ten times as long.
"""

import numpy as np
from scipy import stats
from sklearn import datasets

from benchmarks.harness import parser, print_markdown
from fairdue.market import Market, Reserves
from fairdue.market.reserves import NAMED, normal

POLICIES = ["oracle", "planner", "vap", "vap-budget"]
QUANTILES = (np.arange(10_000) + 0.5) / 10_000


def design(features):
    scaled = (features - features.mean(axis=0)) / features.std(axis=0)
    return np.column_stack([scaled, np.ones(len(scaled))])


def standard_cases(folder):
    pima = design(np.loadtxt(folder / "pima.csv", delimiter=",", skiprows=1)[:, :8])
    return {name: {"X": pima, "reserves": name} for name in NAMED}


def untuned_cases(_):
    """No constant of the planner was chosen on these. The drifting case did prompt a change."""
    random = np.random.default_rng(0)
    cancer = design(datasets.load_breast_cancer().data)
    diabetes = design(datasets.load_diabetes().data)
    wine = design(datasets.load_wine().data)
    skewed = design(random.gamma(0.7, size=(4000, 6)) @ random.random((6, 6)))
    drifting = Reserves.of(*(normal(mean, 0.15) for mean in np.linspace(0.25, 0.65, 10)))
    seasonal = Reserves.of(*(normal(0.45 + 0.15 * np.sin(t), 0.2) for t in np.arange(25) / 2))
    iris = design(datasets.load_iris().data)
    beta = Reserves.of(stats.beta(2, 5).ppf(QUANTILES))
    exponential = Reserves.of(stats.expon(scale=0.6).ppf(QUANTILES))
    return {
        "breast cancer; beta(2, 5)": {"X": cancer, "reserves": beta},
        "diabetes; exponential, a fifth never sell": {"X": diabetes, "reserves": exponential},
        "wine; U-shaped": {"X": wine, "reserves": Reserves.of(stats.arcsine.ppf(QUANTILES))},
        "skewed, correlated; drifting": {"X": skewed, "reserves": drifting},
        "wine; three points": {"X": wine, "reserves": Reserves.of([0.135, 0.415, 0.775])},
        "iris; seasonal": {"X": iris, "reserves": seasonal},
        "diabetes; beta(2, 5); 1 to 8 rows; fee 0.2": {
            "X": diabetes,
            "reserves": beta,
            "batch": (1, 8),
            "fee": 0.2,
        },
        "wine; triangular; fee 0.1": {
            "X": wine,
            "reserves": Reserves.of(stats.triang(0.7).ppf(QUANTILES)),
            "fee": 0.1,
        },
    }


def measure(case, arrivals, budget, seeds):
    market = Market(**case, arrivals=arrivals, currency="USD")
    # 30 for Pima at 500 arrivals, and scaled so that a row is worth as much in every case.
    revenue = 30 * arrivals / 500 * 9 / market.rows.shape[1] * float(np.mean(market.batch))
    profits, overspent = {}, 0
    for policy in POLICIES:
        profits[policy] = np.empty(seeds)
        for seed in range(seeds):
            run = market.run(policy, revenue_per_nat=revenue, budget=budget, run=seed)
            profits[policy][seed] = run.profit[-1]
            overspent += budget is not None and run.spent_minor > 100 * budget
    oracle = profits["oracle"].mean()
    planner, vap, knapsack = (oracle - profits[policy].mean() for policy in POLICIES[1:])
    share, ratio = 1 - planner / oracle, planner / min(vap, knapsack)
    met = share >= 0.98 and ratio <= most_ratio(arrivals) and not overspent
    return [
        budget or "none",
        f"{oracle:.0f}",
        f"{vap:.1f}",
        f"{knapsack:.1f}",
        f"{planner:.1f} ± {stats.sem(profits['oracle'] - profits['planner']):.1f}",
        f"{share:.1%}",
        f"{ratio:.3f}",
        overspent,
        "yes" if met else "NO",
    ]


def most_ratio(arrivals):
    return 0.1 if arrivals >= 5000 else 1 / 3


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--seeds", type=int, default=100)
    arguments.add_argument("--arrivals", type=int, default=500)
    arguments.add_argument("--budget", type=int, default=30)
    arguments.add_argument("--cases", choices=["standard", "untuned"], default="standard")
    given = arguments.parse_args()
    if given.cases == "standard" and not given.data:
        arguments.error("the standard cases need --data")
    cases = (standard_cases if given.cases == "standard" else untuned_cases)(given.data)
    print(f"{given.cases.title()} cases, {given.arrivals:,} arrivals, {given.seeds} seeds\n")
    print_markdown(
        [
            *("Case", "Budget", "Oracle's profit", "Regret: vap", "vap-budget", "planner"),
            "Share of oracle (≥ 98%)",
            f"Regret over paper's (≤ {most_ratio(given.arrivals):.2f})",
            *("Runs over budget", "Met"),
        ],
        [
            [name, *measure(case, given.arrivals, budget, given.seeds)]
            for budget in (None, given.budget)
            for name, case in cases.items()
        ],
    )


if __name__ == "__main__":
    main()
