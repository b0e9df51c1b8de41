"""The cost of a quote, the cost of a million gains, and the drift of a million updates."""

import time
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import cpu_seconds, parser, print_markdown
from fairdue.market import Campaign, LinearEntropy, Reserves

FEATURES = 9


def planner_rounds(rows, reserves, revenue, marks=()):
    """Play a campaign through the public API. Gives the CPU clock at each marked arrival."""
    campaign = Campaign(LinearEntropy(FEATURES), revenue_per_nat=revenue, arrivals=len(rows))
    clock = []
    for arrival, reserve in enumerate(reserves):
        if arrival in marks:
            clock.append(time.process_time())
        quote = campaign.quote(rows[arrival : arrival + 1])
        if quote.price is not None and quote.price >= reserve:
            campaign.accept(quote)
        else:
            campaign.decline(quote)
    return [*clock, time.process_time()]


def numpy_rounds(rows, reserves, revenue):
    """The paper's algorithm 1, vectorised over its ten prices, with no checks and no accounts."""
    prices, covariance = np.arange(1, 11) / 10, np.eye(FEATURES)
    A, b = np.tile(np.eye(2), (10, 1, 1)), np.zeros((10, 2))
    for row, reserve in zip(rows, reserves, strict=True):
        direction = covariance @ row
        leverage = row @ direction
        worth = revenue * 0.5 * np.log1p(leverage)
        context = np.array([worth, 1.0])
        solved = np.linalg.solve(A, context)
        bounds = (solved * b).sum(axis=1) + 1.2 * np.sqrt(solved @ context)
        arm = min(int(bounds.argmax()), int(worth * 10) - 1)
        if arm < 0:
            continue
        outer = context[:, None] * context
        if prices[arm] >= reserve:
            A[arm:] += outer
            b[arm:] += (worth - prices[arm:, None]) * context
            covariance -= direction[:, None] * (direction / (1 + leverage))
        else:
            A[: arm + 1] += outer


def crowd(arrivals):
    random = np.random.default_rng(0)
    reserves = Reserves.named("wide").draw(arrivals, random).tolist()
    return random.normal(size=(arrivals, FEATURES)), reserves, 30 * arrivals / 500


def quote_costs():
    for arrivals in (500, 5000):
        ours, paper = (
            cpu_seconds(partial(play, *crowd(arrivals)), repeats=9)
            for play in (planner_rounds, numpy_rounds)
        )
        yield [
            f"Quote and answer over a NumPy round of VAP, {arrivals:,} arrivals",
            "≤ 1",
            f"{ours / paper:.2f} ({ours / arrivals * 1e6:.1f} and {paper / arrivals * 1e6:.1f} µs)",
        ]
    clock = planner_rounds(*crowd(500_000), marks=set(range(0, 500_000, 5000)))
    blocks = np.diff(clock) / 5000 * 1e6
    first, last = blocks[:10].min(), blocks[-10:].min()
    yield [
        "Cost of the last tenth of 500,000 arrivals over the first",
        "no growth",
        f"{last / first:.2f} ({last:.1f} and {first:.1f} µs)",
    ]


def million_rows():
    rows = np.random.default_rng(0).normal(size=(1_000_000, 50))
    valuer = LinearEntropy(50)
    for start in range(len(rows)):
        valuer.update(rows[start : start + 1])
    precision = np.eye(50) + rows.T @ rows
    covariance = np.linalg.inv(precision)
    drift = np.abs(valuer.covariance - covariance).max() / np.abs(covariance).max()
    total = np.linalg.slogdet(precision)[1] / 2
    yield ["Covariance after a million updates, relative error", "matches", f"{drift:.1e}"]
    error = abs(valuer.information / total - 1)
    yield ["Sum of their gains, relative error", "matches", f"{error:.1e}"]
    out = np.empty_like(rows)  # the product is not charged for fresh memory
    product = cpu_seconds(lambda: np.matmul(rows, covariance, out=out))
    gains = cpu_seconds(lambda: valuer.gains(rows))
    yield [
        "Gains of a million rows of 50 features over their matrix product",
        "≤ 2",
        f"{gains / product:.2f} ({gains:.3f} and {product:.3f} s)",
    ]


def main():
    parser(__doc__).parse_args()
    with threadpool_limits(1):
        print_markdown(["Measure", "Target", "Measured"], [*quote_costs(), *million_rows()])


if __name__ == "__main__":
    main()
