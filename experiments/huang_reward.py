"""Figures 2 to 7 of Huang et al.: the reward game, and which of their claims hold."""

import numpy as np

from benchmarks.harness import parser
from experiments.findings import Findings, falls, rises
from fairdue.mechanisms import RewardGame, random_devices, solve

SEEDS = range(50)
SIZES = [10, 20, 30, 50, 100, 200]


def single_peak(values):
    top = int(np.argmax(values))
    return rises(values[: top + 1]) and falls(values[top:])


def strategies(study):
    game = random_devices(30).game()
    best = solve(game)
    users = np.argsort(-best.payoffs)[:3]
    rewards = np.linspace(0, 50, 201)
    outcomes = [solve(game, reward=reward) for reward in rewards]
    leader = [outcome.leader_payoff for outcome in outcomes]
    study.chart("2a", {"leader": (rewards, leader)}, x="Reward", y="Leader's payoff")
    study.claim(
        "2a",
        "The leader's payoff has one peak",
        single_peak(leader),
        f"at {best.reward:.2f}, without caps",
    )
    capped = RewardGame(cycles=1, cost=[0.5, 2.5, 3.2], max_frequency=[1.5, 2, 2])
    steps = np.diff([solve(capped, reward=r).leader_payoff for r in np.linspace(0.1, 15, 600)])
    peaks = int(((steps[:-1] > 0) & (steps[1:] <= 0)).sum())
    study.claim("2a", "It has one peak under caps too", peaks == 1, f"{peaks} in a game of three")

    multiples, curves = np.linspace(0, 3, 61), {}
    for user in users:
        speed = best.frequencies[user] / game.cycles[user]
        share = multiples * speed / (best.total_speed + (multiples - 1) * speed)
        payoffs = best.reward * share - game.cost[user] * multiples * best.frequencies[user]
        curves[f"user {user}"] = multiples, payoffs
    study.chart("2b, 4b", curves, x="Frequency over its equilibrium value", y="User's payoff")
    peaked = all(single_peak(y) and np.argmax(y) == 20 for _, y in curves.values())
    study.claim(
        "2b", "Each user's payoff peaks at the equilibrium", peaked, f"Nash gap {best.nash_gap:.0e}"
    )
    always = all(falls(y) for _, y in curves.values())
    study.claim("4b", "A user's payoff falls with its frequency", always, "only past the peak")

    gains = {f"user {u}": (rewards, [o.payoffs[u] for o in outcomes]) for u in users}
    study.chart("4a", gains, x="Reward", y="User's payoff")
    grow = all(rises(y) for _, y in gains.values())
    study.claim("4a", "Users gain from a higher reward", grow, "for the three cheapest")


def selection(study):
    lines = {}
    for size in 30, 100, 1000:
        costs = random_devices(size).game().speed_cost
        left = [size]
        while (kept := (len(costs) - 1) * costs < costs.sum()).sum() < len(costs):
            costs = costs[kept]
            left.append(len(costs))
        lines[f"{size} users"] = range(len(left)), np.divide(left, size)
    study.chart("3", lines, x="Pass", y="Share of users left")
    passes = len(left) - 1
    evidence = f"{passes} passes leave {left[-1]} of 1,000; the first keeps {left[1]}"
    study.claim("3", "About half the users go in each pass", 400 < left[1] < 600, evidence)

    losing = selected = 0
    for seed in SEEDS:
        devices = random_devices(30, seed)
        outcome = solve(devices.game())
        active = outcome.frequencies > 0
        losing += (outcome.payoffs < devices.upload_cost)[active].sum()
        selected += active.sum()
    evidence = f"{losing / selected:.0%} lose after their uploads; "
    evidence += f"{selected / len(SEEDS):.1f} of 30 are selected"
    study.claim("3", "Selected users gain by taking part", not losing, evidence)


def satisfaction(study):
    levels = np.linspace(10, 17.5, 7)
    outcomes = [solve(random_devices(30).game(level)) for level in levels]
    users = {
        f"user {u}": (levels, [outcome.payoffs[u] for outcome in outcomes])
        for u in np.argsort(-outcomes[0].payoffs)[:3]
    }
    study.chart("5a", users, x="Satisfaction", y="User's payoff")
    study.claim(
        "5a",
        "Users gain from higher satisfaction",
        all(rises(y) for _, y in users.values()),
        "10 to 17.5",
    )
    leader = {
        f"{cycles:.1e} cycles": (
            levels,
            [
                solve(random_devices(30, cycles=cycles).game(level)).leader_payoff
                for level in levels
            ],
        )
        for cycles in (1e8, 1.5e8, 2e8)
    }
    study.chart("5b", leader, x="Satisfaction", y="Leader's payoff")
    table = np.array([y for _, y in leader.values()])
    holds = all(map(rises, table)) and all(map(falls, table.T))
    evidence = f"from {table.min():.1f} to {table.max():.1f}"
    study.claim("5b", "The leader gains with satisfaction and loses with cycles", holds, evidence)


def baselines(study):
    def means(size, method):
        outcomes = [
            solve(
                random_devices(size, seed).game(),
                method,
                **({"seed": seed + 1000} if method == "random" else {}),
            )
            for seed in SEEDS
        ]
        figures = [
            [o.frequencies.mean(), o.reward, o.leader_payoff, o.payoffs.mean()] for o in outcomes
        ]
        return np.mean(figures, axis=0)

    methods = {"GIMA": "exact", "Fix": "fix", "Random": "random"}
    found = np.array([[means(size, method) for size in SIZES] for method in methods.values()])
    panels = {
        "6a": "mean frequency",
        "6b": "reward",
        "7a": "leader's payoff",
        "7b": "mean user payoff",
    }
    for at, (figure, label) in enumerate(panels.items()):
        table = found[..., at]
        study.chart(
            figure,
            {name: (SIZES, y) for name, y in zip(methods, table, strict=True)},
            x="Users",
            y=label,
        )
        evidence = "at 30 users: " + ", ".join(
            f"{n} {y[2]:.3g}" for n, y in zip(methods, table, strict=True)
        )
        study.claim(
            figure, f"GIMA has the highest {label}", (table.argmax(axis=0) == 0).all(), evidence
        )
        trend, word = (falls, "falls") if "mean" in label else (rises, "rises")
        evidence = f"{table[0, 0]:.3g} at 10, {table[0, -1]:.3g} at 200"
        study.claim(figure, f"The {label} {word} with more users", trend(table[0]), evidence)
        if figure[0] == "7":
            lead = table[0] - table[1]
            evidence = f"over Fix: {lead[0]:.2g} at 10, {lead[-1]:.2g} at 200"
            study.claim(figure, f"GIMA's lead in {label} widens", rises(lead), evidence)


if __name__ == "__main__":
    parser(__doc__).parse_args()
    with Findings("huang_reward", __doc__) as findings:
        for part in strategies, selection, satisfaction, baselines:
            part(findings)
