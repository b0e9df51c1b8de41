"""The games at scale: a million participants, and the dual search against best response."""

import numpy as np

from benchmarks.harness import cpu_seconds, parser, print_markdown
from fairdue.mechanisms import externality, random_devices, random_redistribution_game, solve


def best_response(game):
    """Plain turn-taking in NumPy, with a running total. Returns the potential."""
    size, scale = game.roster.size, game.accuracy.scale
    least = game.min_fraction * game.samples
    window = (game.deadline - game.transfer_time) / game.cycles
    most = np.minimum(game.samples[:, None], game.levels * window[:, None])
    rate, profit = (size - 1) * game.intensity, game.profit[:, None]
    cost = (game.energy_price * game.capacitance * game.cycles)[:, None] * game.levels**2
    slope = (rate - cost) / profit
    bonus = np.where(
        most >= least[:, None], rate * game.compute_weight * game.levels / profit, -np.inf
    )
    wanted = (scale**0.5 / 2 / np.maximum(-slope, 1e-100)) ** (2 / 3) - scale

    amounts, own = least.copy(), slope[:, -1] * least + bonus[:, -1]
    total, moved = amounts.sum(), True
    while moved:
        moved = False
        for i in range(size):
            others = total - amounts[i]
            tried = np.clip(wanted[i] - others, least[i], most[i])
            worth = slope[i] * tried + bonus[i]
            values = worth - np.sqrt(scale / (others + tried + scale))
            level = values.argmax()
            if values[level] > own[i] - (scale / (total + scale)) ** 0.5 + 1e-12:
                amounts[i], own[i] = tried[level], worth[level]
                total, moved = others + tried[level], True
    return game.accuracy(amounts.sum()) + own.sum()


def tuned(size, seed=0):
    game = random_redistribution_game(size, seed)
    return game.with_intensity(externality(game))


def crowded(size, seed=0):
    """No transfers and cheap energy, so that the price of a sample decides everyone's level."""
    return random_redistribution_game(
        size, seed, intensity=0, energy_price=0.2 * (10 / size) ** 1.5
    )


REDISTRIBUTION = {
    "default intensity": random_redistribution_game,
    "intensity at the externality": tuned,
    "no transfers, cheap energy": crowded,
}
REWARD = {
    "no caps": lambda size: random_devices(size).game(),
    "tight caps": lambda size: random_devices(size, max_frequency=2e10 / size).game(),
}


def main():
    parser(__doc__).parse_args()
    rows = []
    for label, games in ("Reward game", REWARD), ("Dual search", REDISTRIBUTION):
        for name, make in games.items():
            times = []
            for size, repeats in (10**5, 9), (10**6, 3):
                game = make(size)
                times.append(cpu_seconds(lambda game=game: solve(game), repeats))
            figures = [f"{times[0]:.4f} s", f"{times[1]:.3f} s", f"{times[1] / times[0]:.1f}"]
            rows.append([f"{label}, {name}", *figures, "about 12", f"{solve(game).nash_gap:.0e}"])
    print_markdown(["Game", "100,000", "1,000,000", "Ratio", "Target", "Nash gap"], rows)

    rows = []
    for name, make in REDISTRIBUTION.items():
        ours, plain, leads = np.transpose([race(make(1000, seed)) for seed in range(20)])
        times = [f"{np.median(ours) * 1e3:.2f} ms", f"{np.median(plain) * 1e3:.0f} ms"]
        ratios = [f"{pick(plain / ours):.0f}×" for pick in (np.median, min)]
        rows.append([name, *times, *ratios, "100×", f"{leads.min():+.0e}"])
    headers = [
        "Dual search",
        "Best response",
        "Median ratio",
        "Least",
        "Target",
        "Least lead in potential",
    ]
    print_markdown(["20 games of 1,000 clients", *headers], rows)


def race(game):
    ours = cpu_seconds(lambda: [solve(game) for _ in range(10)]) / 10
    plain = cpu_seconds(lambda: best_response(game), repeats=2)
    return ours, plain, solve(game).potential - best_response(game)


if __name__ == "__main__":
    main()
