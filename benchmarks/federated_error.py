"""The error of a round's estimated values, beside GTG-Shapley's at the same evaluations."""

from math import comb

import numpy as np

from benchmarks.federations import divided, mnist
from benchmarks.gtg_shapley import gtg_shapley
from benchmarks.harness import parser, print_markdown
from fairdue.federated import Contributions, train

ROUNDS, BUDGETS, SEEDS = (1, 3, 10), (200, 500), range(3)
TOLERANCES = (0.0, 1e-4, 1e-3, 5e-3, 1e-2)  # the baseline gets the best of these, in hindsight


def one_round(federation, number):
    model = federation.network.initial()
    model = [model, *train(model, federation.clients, number - 1)][-1]
    random = np.random.default_rng(number)
    return model, {name: client(model, random) for name, client in federation.clients.items()}


def every_score(score, model, updates):
    """Written apart from the library: each coalition's score, by its bit mask."""
    total = sum(samples for _, samples in updates.values())
    steps = [
        np.array([(arrays[at] - start) * (n / total) for arrays, n in updates.values()])
        for at, start in enumerate(model)
    ]
    masks = np.arange(2 ** len(updates))[:, None] >> np.arange(len(updates)) & 1
    scores = [
        score(
            [start + np.tensordot(mask, step, 1) for start, step in zip(model, steps, strict=True)]
        )
        for mask in masks.astype(np.float32)
    ]
    return masks, np.array(scores, float)


def shapley(masks, scores):
    clients, sizes = masks.shape[1], masks.sum(axis=1, keepdims=True)
    weights = np.array([1 / (clients * comb(clients - 1, size)) for size in range(clients)] + [0])
    return scores @ np.where(masks, weights[sizes - 1], -weights[sizes])


def main(folder, clients):
    federation, rows = divided(*mnist(folder), 10, 1.0, clients, rows=4000), []
    for name in ("accuracy", "brier"):
        score = getattr(federation, name)
        for number in ROUNDS:
            model, updates = one_round(federation, number)
            masks, scores = every_score(score, model, updates)
            truth = shapley(masks, scores)

            def error(estimates, truth=truth):
                return np.mean((np.array(estimates) - truth) ** 2)

            for budget in BUDGETS:
                rounds = [Contributions(score, budget, s).record(model, updates) for s in SEEDS]
                assert max(round.evaluations for round in rounds) <= budget
                ours = error([list(round.values.values()) for round in rounds])
                theirs = min(
                    error([gtg_shapley(scores.item, clients, budget, cut, s) for s in range(20)])
                    for cut in TOLERANCES
                )
                figures = f"{ours:.1e}", f"{theirs:.1e}", f"{theirs / ours:,.1f}"
                rows.append([clients, name, number, budget, *figures])
    print("Mean squared error. Target: a ratio of at least 5.\n")
    headers = ["Clients", "Score", "Round", "Evaluations", "fairdue", "GTG-Shapley", "Ratio"]
    print_markdown(headers, rows)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--clients", type=int, default=14)
    given = arguments.parse_args()
    main(given.data, given.clients)
