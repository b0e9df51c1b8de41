"""Federated accounts: in any loop, in Flower, and in a rehearsal."""

import logging
from functools import partial

import numpy as np
from flwr.app import ArrayRecord
from flwr.serverapp.strategy import FedAvg
from sklearn.model_selection import KFold

from benchmarks.everything import inputs
from benchmarks.everything.cases import (
    AWKWARD,
    REPORTS,
    SIZES,
    Case,
    Command,
    Trial,
    in_both,
    options,
)
from benchmarks.everything.meter import of_call
from fairdue.federated import Contributions, LocalData, Network, train
from fairdue.federated.flower import Accounted
from fairdue.federated.rehearsal import federate
from tests.flower_support import LocalGrid, content

TITLE = "Federated learning"
CLIENTS = {"small": 4, "usual": 20, "large": 200, "5,000 providers": 5_000}
ROUNDS, EVALUATIONS = 3, 256
NOTE = (
    f"{ROUNDS} rounds of at most {EVALUATIONS} evaluations. The accounts have 4, 20 or 200 "
    "clients, and a model of 10,000 weights that is scored on 500 rows; Flower's messages stay in "
    f"the process."
)
FLOORS = {
    "scores": "average the updates, and call the score as often as fairdue did",
    "FedAvg": "run Flower's FedAvg alone, and call the score as often as fairdue did",
    "training": "read the table, train five folds with no accounts, and predict as many times",
}


class Federation:
    def __init__(self, size, random):
        self.X, self.calls = random.standard_normal((500, 1_000), np.float32), 0
        goal = random.standard_normal((1_000, 10), np.float32) / 30
        self.y, self.model = np.tanh(self.X @ goal), [np.zeros_like(goal)]
        noise = partial(random.standard_normal, goal.shape, np.float32)
        self.goals = [goal + noise() / 30 for _ in range(CLIENTS[size])]

    def score(self, model):
        self.calls += 1
        return -float(np.square(np.tanh(self.X @ model[0]) - self.y).mean())

    def update(self, number, model, _=None):
        return [model[0] + (self.goals[number] - model[0]) / 4], 100 + number % 50

    def floor(self, run):
        """A run with no accounts, and then as many scores as the accounts took."""
        calls = self.calls
        scores = of_call(lambda: [self.score(self.model) for _ in range(100)])[0]
        self.calls = calls
        return of_call(run)[0].then(scores.times(calls / 100))


def contributions(size, _, random):
    federation = Federation(size, random)
    clients = {f"c{i}": partial(federation.update, i) for i in range(CLIENTS[size])}

    def run(book=None):
        return list(train(federation.model, clients, ROUNDS, book))

    return Trial(
        partial(run, Contributions(federation.score, EVALUATIONS)), lambda _: federation.floor(run)
    )


def accounted(size, folder, random):
    federation = Federation(size, random)
    logging.getLogger("flwr").setLevel(logging.ERROR)

    def node(number, message):
        return content(*federation.update(number, message.content["arrays"].to_numpy_ndarrays()))

    def run(wrap=lambda strategy: strategy):
        grid = LocalGrid({i + 1: partial(node, i) for i in range(CLIENTS[size])})
        wrap(FedAvg(fraction_evaluate=0)).start(grid, ArrayRecord(federation.model), ROUNDS)

    wrap = partial(
        Accounted, score=federation.score, evaluations=EVALUATIONS, path=folder / "a.json"
    )
    return Trial(partial(run, wrap), lambda _: federation.floor(run))


def rehearsal(size, folder, random, by_command):
    table = inputs.table(size, folder, random)
    terms = inputs.ROLES | {"amount": "10000", "rounds": ROUNDS}
    X, y, owners = table.X.astype(np.float32), table.y, table.providers
    network = Network(X.shape[1], int(y.max()) + 1)

    def floor(_):
        table.read()
        for rows, judges in KFold().split(X):
            held = [rows[owners[rows] == owner] for owner in np.unique(owners[rows])]
            clients = {str(i): LocalData(network, X[own], y[own]) for i, own in enumerate(held)}
            judging = X[judges[:1_000]]
            for model in train(network.initial(), clients, ROUNDS):
                for _ in range(min(2 ** len(clients), EVALUATIONS)):
                    network.predict(model, judging)

    command = Command(["federate", table.path, *options(**terms, out="o")], REPORTS)
    return Trial(command if by_command else partial(federate, table.path, **terms), floor)


CASES = [
    Case("Contributions", "Python", "scores", contributions, SIZES + AWKWARD[:1]),
    Case("Accounted", "Flower", "FedAvg", accounted, SIZES + AWKWARD[:1]),
    *in_both("federate", "training", rehearsal, awkward=AWKWARD[1:]),
]
