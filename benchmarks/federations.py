"""The federations that the benchmarks and experiments train: MNIST and the heart hospitals."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fairdue.federated import Contributions, LocalData, Network, train
from fairdue.tables import load_dataset

ROUNDS = 10


@dataclass
class Federation:
    network: Network
    clients: dict
    X: np.ndarray  # the server's rows
    y: np.ndarray

    def accuracy(self, model):
        return (self.network.predict(model, self.X).argmax(axis=1) == self.y).mean()

    def right_probability(self, model):
        return self.network.predict(model, self.X)[np.arange(len(self.y)), self.y].mean()

    def brier(self, model):
        """Up to a constant, and with its sign changed."""
        p = self.network.predict(model, self.X)
        return 2 * p[np.arange(len(self.y)), self.y].mean() - np.square(p).sum() / len(p)

    def run(self, score, clients=None, rounds=ROUNDS, seed=0, evaluations=1024):
        book = Contributions(score, evaluations)
        list(train(self.network.initial(), clients or self.clients, rounds, book, seed))
        return book


def mnist(folder):
    """Images halved to 14 by 14 and centred, so that a thousand retrainings take seconds."""
    with np.load(folder / "mnist_10k.npz") as data:
        X = data["X"].reshape(-1, 14, 2, 14, 2).mean(axis=(2, 4)).reshape(-1, 196) / 255
        return (X - X.mean(axis=0)).astype(np.float32), data["y"].astype(np.int64)


def divided(X, y, seed, concentration=None, clients=10, rows=3000):
    """Sizes run from 1 to 10. A `concentration` also skews the digits, by a Dirichlet draw."""
    random, network = np.random.default_rng(seed), Network(196, 10, rate=1.0, batch=64)
    server, pool = np.split(random.permutation(len(y)), [1000])
    sizes, members = np.geomspace(1, 10, clients), {}
    for number, size in enumerate((rows * sizes / sizes.sum()).astype(int)):
        liking = random.dirichlet(np.full(10, concentration)) if concentration else np.ones(10)
        chances = liking[y[pool]] + 1e-12
        taken = random.choice(len(pool), size, replace=False, p=chances / chances.sum())
        members[f"c{number:02}"] = LocalData(network, X[pool[taken]], y[pool[taken]])
        pool = np.delete(pool, taken)
    return Federation(network, members, X[server], y[server])


def heart_table(folder):
    frame = pl.read_csv(folder / "heart_disease.csv", null_values="?", infer_schema_length=None)
    return frame.with_columns(disease=(pl.col("num") > 0).cast(int)).drop("num")


def hospitals(folder, seed):
    """The server holds a random quarter of the rows."""
    data = load_dataset(heart_table(folder), target="disease", provider="hospital")
    X, network = data.X.astype(np.float32), Network(data.X.shape[1], 2)
    server = np.random.default_rng(seed).permutation(len(X)) < len(X) // 4
    clients = {
        name: LocalData(network, X[own], data.y[own])
        for number, name in enumerate(data.provider_names)
        for own in [~server & (data.providers == number)]
    }
    return Federation(network, clients, X[server], data.y[server])
