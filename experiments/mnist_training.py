"""Train on MNIST under each incentive scheme: Zeng et al., figure 4; Yuan et al., figures 23 to 25.

The network has one hidden layer of 32 units. Each figure is the mean of five trials.
"""

import numpy as np

from benchmarks.federations import mnist
from benchmarks.harness import parser, print_markdown
from experiments.findings import Findings
from fairdue.federated import LocalData, Network, train
from fairdue.mechanisms import QuantityGame, cheapest_split, random_redistribution_game, solve

NETWORK, ROUNDS, TRIALS, TEST_ROWS = Network(196, 10, hidden=32, rate=0.2), 20, range(5), 2000

ORDERS = {"Cournot": "simultaneous", "SC": "coordinator-first", "CS": "participants-first"}
# Zeng et al. give no units or prices. Here a unit of size is 400 rows, half a unit of quality
# makes every label right, and quality is the cheaper of the two.
ROWS_A_UNIT, FULL_QUALITY = 400, 0.5

SCHEMES = ("all-in", "dbr", "masl", "gca", "fip", "wpr")
ROWS_A_SAMPLE = 1 / 8  # the game's ten clients hold 40,000 samples, and we have 8,000


def trained(images, sizes, qualities, seed):
    """Test accuracy and the loss on the test rows, by round."""
    (X, y), random = images, np.random.default_rng(seed)
    test, *parts, _ = np.split(random.permutation(len(y)), np.cumsum([TEST_ROWS, *map(int, sizes)]))
    clients = {}
    for number, (rows, quality) in enumerate(zip(parts, qualities, strict=True)):
        errors = (random.random(len(rows)) >= quality) * random.integers(1, 10, len(rows))
        clients[str(number)] = LocalData(NETWORK, X[rows], (y[rows] + errors) % 10)
    curves = []
    for model in train(NETWORK.initial(seed), clients, ROUNDS, seed=seed):
        p = NETWORK.predict(model, X[test])
        loss = -np.log(p[np.arange(TEST_ROWS), y[test]]).mean()
        curves.append([(p.argmax(axis=1) == y[test]).mean(), loss])
    return np.array(curves).T


def provisions(order, seed):
    """Each node's size and quality. All three provisions make the same total quantity."""
    random = np.random.default_rng(seed)
    equilibrium = solve(QuantityGame(costs=random.uniform(4, 4.1, 7), order=order)).quantities
    drawn = equilibrium.sum() * random.dirichlet(np.ones(7))
    quality = random.random(7) * np.minimum(2 * drawn, FULL_QUALITY)

    def cheapest(quantities):
        limits = [np.inf, FULL_QUALITY]
        return np.array(
            [cheapest_split(q, [0.5, 0.5], [2, 1], limits=limits) for q in quantities]
        ).T

    return {
        "equilibrium": cheapest(equilibrium),
        "random": (2 * drawn - quality, quality),
        "random quantities, cheapest mix": cheapest(drawn),
    }


def by_round(curves):
    return {name: (np.arange(1, ROUNDS + 1), curve) for name, curve in curves.items()}


def quantity_games(images, findings):
    for game, order in ORDERS.items():
        runs = {}
        for seed in TRIALS:
            for name, (size, quality) in provisions(order, seed).items():
                curves = trained(images, size * ROWS_A_UNIT, quality / FULL_QUALITY, seed)
                runs.setdefault(name, []).append(curves[0])
        accuracy = {name: np.mean(trials, axis=0) for name, trials in runs.items()}
        last = {name: curve[-1] for name, curve in accuracy.items()}
        evidence = "; ".join(f"{name} {reached:.1%}" for name, reached in last.items())
        holds = last["equilibrium"] > last["random"]
        findings.claim("Zeng 4", f"{game} beats random provision", holds, evidence)
        findings.chart(f"4 of Zeng et al., {game}", by_round(accuracy), x="Round", y="Accuracy")


def redistribution_schemes(images, findings):
    accuracy, loss, rows = {}, {}, []
    for scheme in SCHEMES:
        curves, work = [], []
        for seed in TRIALS:
            game = random_redistribution_game(10, seed)
            e = solve(game, method=scheme)
            sizes = e.fractions * game.samples * ROWS_A_SAMPLE
            curves.append(trained(images, sizes, np.ones(10), seed))
            actions = e.fractions, e.frequencies
            work.append([sizes.sum(), game.seconds(*actions).max(), game.joules(*actions).sum()])
        accuracy[scheme], loss[scheme] = np.mean(curves, axis=0)
        reached = f"{accuracy[scheme][-1]:.1%}", f"{loss[scheme][-1]:.3f}"
        rows.append([scheme, *reached, *(f"{mean:,.0f}" for mean in np.mean(work, axis=0))])
    print_markdown(
        ["Scheme", "Accuracy", "Loss", "Rows", "Seconds a round", "Joules a round"], rows
    )
    findings.chart("23 of Yuan et al.", by_round(loss), x="Round", y="Loss")
    findings.chart("25 of Yuan et al.", by_round(accuracy), x="Round", y="Accuracy")

    last = {scheme: curve[-1] for scheme, curve in accuracy.items()}
    for other in ("wpr", "gca", "fip"):
        holds = last["dbr"] > last[other] and loss["dbr"][-1] < loss[other][-1]
        evidence = f"{100 * (last['dbr'] - last[other]):+.1f} points"
        findings.claim("Yuan 23, 25", f"DBR trains better than {other.upper()}", holds, evidence)
    closest = max(SCHEMES[1:], key=last.get)
    evidence = f"{closest} is, at {100 * (last[closest] - last['all-in']):+.1f} points"
    findings.claim("Yuan 25", "DBR is closest to ALL-In", closest == "dbr", evidence)


if __name__ == "__main__":
    data = mnist(parser(__doc__).parse_args().data)
    with Findings("mnist_training", "Training on MNIST under each scheme") as found:
        quantity_games(data, found)
        redistribution_schemes(data, found)
