"""Figures 6 to 22 of Yuan et al.: the redistribution game, and which of their claims hold."""

from functools import partial

import numpy as np

from benchmarks.harness import cpu_seconds, parser
from experiments.findings import Findings, falls, rises
from fairdue.mechanisms import Bri, MadPg, Masl, random_redistribution_game, rehearse, solve

ten_clients = partial(random_redistribution_game, 10)
SEEDS = range(20)
NOISE = 0.2
INTENSITIES = np.array([0, 0.003, 0.006, 0.009, 0.012, 0.016, 0.02, 0.03, 0.05])
LEARNERS = {"masl": Masl, "mad-pg": MadPg, "bri": Bri}


def path(game, history):
    return [game.outcome(profile, "step") for profile in history]


def learn(game, method, seed=0, steps=20_000, **settings):
    """A learner's course under noisy energy costs, one outcome for every 50 steps."""
    return path(game, rehearse(LEARNERS[method](game, seed=seed, **settings), steps, NOISE))


def final(game, method, seed=0):
    return learn(game, method, seed)[-1] if method in LEARNERS else solve(game, method)


def trace(outcomes, pick, every=1):
    return every * np.arange(len(outcomes)), [pick(outcome) for outcome in outcomes]


def schemes(study):
    game, methods = ten_clients(), ["cgbd", "dbr", "fip", "gca", "wpr"]
    paths = {method: path(game, solve(game, method).history) for method in methods}
    study.chart(
        "6",
        {m: trace(p, lambda o: o.potential) for m, p in paths.items()},
        x="Iteration",
        y="Potential",
    )
    study.chart(
        "7",
        {f"client {i}": trace(paths["dbr"], lambda o, i=i: o.payoffs[i]) for i in range(5)},
        x="Sweep",
        y="Payoff under DBR",
    )
    runs = {m: [solve(ten_clients(seed), m) for seed in SEEDS] for m in methods}
    lead = np.array(
        [a.potential - b.potential for a, b in zip(runs["cgbd"], runs["dbr"], strict=True)]
    )
    study.claim(
        "6",
        "CGBD has the highest potential, and DBR is close",
        lead.min() > -1e-9 and lead.max() < 0.01,
        f"it leads by at most {lead.max():.1e} in {len(SEEDS)} games, with corrected cuts",
    )
    gaps = {m: np.mean([o.nash_gap for o in runs[m]]) for m in methods}
    study.claim(
        "6",
        "Every scheme reaches an equilibrium",
        max(gaps.values()) < 1e-6,
        f"mean Nash gap: FIP {gaps['fip']:.0f}, GCA {gaps['gca']:.0f}, DBR {gaps['dbr']:.0e}",
    )
    sweeps = max(len(o.history) - 1 for o in runs["dbr"])
    study.claim(
        "7",
        "DBR converges within about 25 iterations",
        sweeps <= 25,
        f"at most {sweeps} sweeps of ten turns",
    )
    welfare = {m: np.mean([o.welfare for o in runs[m]]) for m in methods}
    study.chart(
        "8", {m: (SEEDS, [o.welfare for o in runs[m]]) for m in methods}, x="Game", y="Welfare"
    )
    ahead = min(welfare["cgbd"], welfare["dbr"]) > max(welfare[m] for m in methods[2:])
    study.claim(
        "8",
        "CGBD and DBR have the highest welfare",
        ahead,
        ", ".join(f"{m} {w:.0f}" for m, w in welfare.items()),
    )
    over = welfare["dbr"] / welfare["gca"] - 1
    study.claim("8", "DBR beats GCA", over > 0, f"by {over:.1%}; the paper has 18.4%")


def intensity(study):
    games = [ten_clients(intensity=value) for value in INTENSITIES]
    runs = {
        m: [final(game, m) for game in games]
        for m in ["dbr", "fip", "gca", "wpr", "masl", "mad-pg"]
    }
    welfare = {m: np.array([outcome.welfare for outcome in found]) for m, found in runs.items()}
    study.chart(
        "9 to 11", {m: (INTENSITIES, w) for m, w in welfare.items()}, x="Intensity", y="Welfare"
    )
    peaks = {m: INTENSITIES[w.argmax()] for m, w in welfare.items() if m != "wpr"}
    inside = all(0 < peak < INTENSITIES[-1] for peak in peaks.values())
    study.claim(
        "9 to 11",
        "Welfare rises and then falls with the intensity",
        inside,
        "peaks: " + ", ".join(f"{m} {peak:g}" for m, peak in peaks.items()),
    )
    best = {m: w.max() for m, w in welfare.items()}
    study.claim(
        "11",
        "DBR beats the baselines, and the learners reach FIP",
        best["dbr"] > max(best["fip"], best["gca"])
        and min(best["masl"], best["mad-pg"]) > 0.95 * best["fip"],
        "best welfare: " + ", ".join(f"{m} {w:.0f}" for m, w in best.items()),
    )
    losing = sum(
        not solve(ten_clients(seed, intensity=0.05)).individually_rational for seed in SEEDS
    )
    study.claim(
        "Theorem 2",
        "Nobody loses by taking part",
        not losing,
        f"someone loses in {losing} of {len(SEEDS)} games at 0.05",
    )


def energy(study):
    prices = [0.05, 0.1, 0.2, 0.4, 0.8]
    table = np.array(
        [
            [solve(ten_clients(intensity=i, energy_price=w), "dbr").welfare for i in INTENSITIES]
            for w in prices
        ]
    )
    study.chart(
        "12",
        {f"{w} a joule": (INTENSITIES, row) for w, row in zip(prices, table, strict=True)},
        x="Intensity",
        y="Welfare",
    )
    best = table.max(axis=1)
    study.claim(
        "12",
        "Welfare falls as energy costs more",
        falls(best),
        f"at the best intensity, from {best[0]:.0f} to {best[-1]:.0f}",
    )
    data = {
        m: [final(ten_clients(energy_price=w), m).fractions.mean() for w in prices]
        for m in ["dbr", "wpr", "masl", "mad-pg"]
    }
    study.chart(
        "17", {m: (prices, d) for m, d in data.items()}, x="Energy price", y="Mean data fraction"
    )
    holds = (
        all(map(falls, data.values()))
        and min(data["masl"][-1], data["mad-pg"][-1]) > data["wpr"][-1]
    )
    study.claim(
        "17",
        "Data falls as energy costs more, and learners keep more than WPR",
        holds,
        "at 0.8: " + ", ".join(f"{m} {d[-1]:.2f}" for m, d in data.items()),
    )


def clients(study):
    base, profits = ten_clients(), np.geomspace(250, 16000, 13)
    found = [solve(ten_clients(profit=[p, *base.profit[1:]]), "dbr") for p in profits]
    study.chart(
        "15",
        {f"client {i}": (profits, [o.frequencies[i] for o in found]) for i in range(4)},
        x="Client 0's profit",
        y="Frequency",
    )
    study.chart(
        "16",
        {f"client {i}": (profits, [o.fractions[i] for o in found]) for i in range(4)},
        x="Client 0's profit",
        y="Data fraction",
    )
    own, others = [o.fractions[0] for o in found], [o.fractions[1:].mean() for o in found]
    study.claim(
        "15, 16",
        "A client with more to gain puts in more",
        rises(own),
        f"from {own[0]:.2f} to {own[-1]:.2f} of its data",
    )
    study.claim(
        "15, 16",
        "The others then put in more too",
        rises(others),
        f"from {others[0]:.3f} to {others[-1]:.3f}",
    )

    sizes = np.array([4, 6, 8, 10, 12, 15])
    means = [
        np.mean(
            [solve(random_redistribution_game(n, seed), "dbr").payoffs.mean() for seed in SEEDS]
        )
        for n in sizes
    ]
    study.chart("19", {"dbr": (sizes, means)}, x="Clients", y="Mean payoff")
    slopes = np.diff(means) / np.diff(sizes)
    study.claim(
        "19",
        "The mean payoff rises with more clients, ever more slowly",
        rises(means) and slopes[-1] < slopes[0],
        f"{means[0]:.0f} at 4, {means[-1]:.0f} at 15",
    )


def learning(study):
    game, rates = ten_clients(), [0.005, 0.01, 0.03, 0.1, 0.3]
    goal = solve(game, "dbr")
    runs = {rate: learn(game, "masl", rate=rate) for rate in rates}
    study.chart(
        "13, 20",
        {f"rate {r}": trace(run, lambda o: o.potential, 50) for r, run in runs.items()},
        x="Step",
        y="Potential",
    )
    usual = runs[0.01]
    share = usual[-1].potential / goal.potential
    study.claim("13", "MASL's potential comes close to DBR's", share > 0.95, f"{share:.1%}")
    choices = {"data fraction": lambda o: o.fractions[0], "GHz": lambda o: o.frequencies[0] / 1e9}
    study.chart(
        "14",
        {name: trace(usual, pick, 50) for name, pick in choices.items()},
        x="Step",
        y="Client 0's choice",
    )
    study.chart(
        "18",
        {f"client {i}": trace(usual, lambda o, i=i: o.payoffs[i], 50) for i in range(5)},
        x="Step",
        y="Payoff",
    )
    steady = np.ptp([o.payoffs for o in usual[-10:]], axis=0).max()
    study.claim(
        "14, 18",
        "Choices and payoffs settle",
        steady < 0.05 * goal.payoffs.mean(),
        f"payoffs move by {steady:.2g} in the last 500 steps",
    )
    ends = {r: (50 * (len(run) - 2), run[-1].welfare / goal.welfare) for r, run in runs.items()}
    study.claim(
        "20",
        "A middling rate is best: a high one settles early and low",
        ends[0.3][1] < ends[0.01][1] and ends[0.01][0] < ends[0.005][0],
        "; ".join(f"{r}: {share:.0%} in {steps} steps" for r, (steps, share) in ends.items()),
    )


def information(study):
    games = [ten_clients(seed) for seed in range(6)]
    goals = np.array([solve(game, "dbr").welfare for game in games])
    runs = {m: [learn(game, m) for game in games] for m in LEARNERS}
    study.chart(
        "21",
        {m: trace(run[0], lambda o: o.welfare, 50) for m, run in runs.items()},
        x="Step",
        y="Welfare",
    )
    share = {m: np.mean([run[-1].welfare for run in found] / goals) for m, found in runs.items()}
    steps = {m: np.mean([50 * (len(run) - 2) for run in found]) for m, found in runs.items()}
    both = ", ".join(
        f"{m} {share[m]:.1%} of DBR in {steps[m]:.0f} steps" for m in ("masl", "mad-pg")
    )
    study.claim(
        "21", "Both learners come close to DBR", min(share["masl"], share["mad-pg"]) > 0.95, both
    )
    study.claim("21", "MASL takes longer than MAD-PG", steps["masl"] > steps["mad-pg"], both)
    study.claim("21", "MASL ends higher than MAD-PG", share["masl"] > share["mad-pg"], both)
    early = {m: np.mean([run[40].welfare for run in found] / goals) for m, found in runs.items()}
    lead = share["masl"] / share["bri"] - 1
    study.claim(
        "21",
        "MASL beats BRI by about 15.6%",
        lead > 0.1,
        f"{early['masl'] / early['bri'] - 1:+.1%} at 2,000 steps, {lead:+.1%} at 20,000",
    )


def running_time(study):
    def seconds(size, method):
        game = random_redistribution_game(size)
        if method == "dbr":
            return cpu_seconds(lambda: solve(game, "dbr"))
        return cpu_seconds(lambda: rehearse(LEARNERS[method](game), 20_000, NOISE), repeats=1)

    sizes = [2, 10, 25]
    times = {m: [seconds(size, m) for size in sizes] for m in ["dbr", "masl", "mad-pg"]}
    study.chart("22", {m: (sizes, t) for m, t in times.items()}, x="Clients", y="CPU seconds")
    fastest = min(times, key=lambda method: times[method][-1])
    study.claim(
        "22",
        "MASL is the fastest at 25 clients",
        fastest == "masl",
        ", ".join(f"{m} {t[-1] * 1e3:.0f} ms" for m, t in times.items()),
    )


if __name__ == "__main__":
    parser(__doc__).parse_args()
    with Findings("yuan_redistribution", __doc__) as findings:
        for part in schemes, intensity, energy, clients, learning, information, running_time:
            part(findings)
