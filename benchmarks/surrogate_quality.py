"""The surrogate estimator's error beside shapiq's, and how often its intervals hold the truth."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import fairdue
from benchmarks import harness, known_games, provider_games

TARGETS = {200: 8, 500: 5, 2000: 2}
OTHER_GAMES = [
    ("Weighted voting", known_games.voting, 16, 300),
    ("Weighted voting", known_games.voting, 60, 1000),
    ("Unanimity, most players null", known_games.unanimity, 20, 300),
    ("Twelve unanimous teams", lambda n, seed: known_games.unanimity(n, 12, seed), 40, 500),
    ("Additive", known_games.additive, 100, 80),
    ("Additive with noise", known_games.noisy, 14, 300),
    ("Airport", known_games.airport, 64, 500),
    ("Coverage", known_games.coverage, 30, 30),
    ("Coverage", known_games.coverage, 128, 1000),
]


def errors_and_coverage(utility, exact, budget, seeds, **options):
    runs = [
        fairdue.value_game(utility, len(exact), evaluations=budget, seed=seed, **options)
        for seed in seeds
    ]
    errors = np.array([run.values - exact for run in runs])
    return errors, (abs(errors) <= 1.96 * np.array([run.stderr for run in runs])).mean()


def run_shapiq(tables, seeds):
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder) / "tables.npy", tables)
        script = Path(__file__).with_name("shapiq_peer.py")
        command = [harness.peer_python("shapiq"), script, path, str(list(TARGETS)), str(seeds)]
        return json.loads(subprocess.check_output(command, env=os.environ | harness.ONE_THREAD))


def against_shapiq(games, folder, seeds):
    tables = [provider_games.utility_table(game, folder) for game in games]
    peers, rows = run_shapiq(tables, seeds), []
    for budget, target in TARGETS.items():
        ratios, coverages = [], []
        for number, (game, table) in enumerate(zip(games, tables, strict=True)):
            exact = known_games.shapley_of_table(table)
            errors, coverage = errors_and_coverage(known_games.look_up(table), exact, budget, seeds)
            ours = 1e6 * (errors**2).mean()
            theirs, best = min(
                (1e6 * ((peer["values"][number] - exact) ** 2).mean(), peer["estimator"])
                for peer in peers
                if peer["budget"] == budget
            )
            ratios.append(theirs / ours)
            coverages.append(coverage)
            name = ", ".join([game[0], *game[2:]])
            cells = f"{ours:.3g}", f"{theirs:.3g} ({best})", f"{ratios[-1]:.1f}×", f"{coverage:.0%}"
            rows.append([budget, name, *cells])
        overall = f"**{np.exp(np.log(ratios).mean()):.1f}×** (target {target}×)"
        rows.append([budget, "**Geometric mean**", "", "", overall, f"{np.mean(coverages):.1%}"])
    headers = [
        "Evaluations",
        "Game",
        "Squared error × 10⁶",
        "Best of shapiq",
        "Lower by",
        "Covered",
    ]
    harness.print_markdown(headers, rows)


def on_other_games(seeds):
    rows = []
    for name, make, players, budget in OTHER_GAMES:
        games = [(*make(players, seed=100 + seed), budget, [seed]) for seed in seeds]
        errors, coverages = zip(*(errors_and_coverage(*game) for game in games), strict=True)
        walks = [errors_and_coverage(*game, estimator="walks")[0] for game in games]
        ratio = np.square(walks).mean() / np.square(errors).mean()
        rows.append([name, players, budget, f"{ratio:,.0f}×", f"{np.mean(coverages):.1%}"])
    headers = ["Game", "Players", "Evaluations", "Squared error below walks", "Covered"]
    harness.print_markdown(headers, rows)


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--games", choices=["held-out", "development", "other"], default="held-out")
    parser.add_argument("--seeds", type=int, default=8)
    arguments = parser.parse_args()
    seeds = list(range(100, 100 + arguments.seeds))
    if arguments.games == "other":
        return on_other_games(seeds)
    if arguments.data is None:
        parser.error("these games need --data")
    games = provider_games.HELD_OUT if arguments.games == "held-out" else provider_games.DEVELOPMENT
    return against_shapiq(games, arguments.data, seeds)


if __name__ == "__main__":
    main()
