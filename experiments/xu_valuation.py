"""Figures 3 and 4 of Xu et al., VAP: entropy gains as rows arrive, and beside Shapley values."""

from functools import partial

import numpy as np
import polars as pl
from scipy.special import expit
from scipy.stats import spearmanr

import fairdue
from benchmarks.harness import parser
from experiments.findings import Findings
from fairdue import market

ROWS = 100
REMOVED = np.arange(0, 51, 5)
ORDERS = 20


def split(features, labels, training, seed):
    order = np.random.default_rng(seed).permutation(np.flatnonzero(training))
    scaled = (features - features[order].mean(axis=0)) / features[order].std(axis=0)
    return (scaled[order], labels[order]), (scaled[~training], labels[~training])


def pima(folder, seed=0):
    table = np.loadtxt(folder / "pima.csv", delimiter=",", skiprows=1)
    training = np.random.default_rng(seed).permutation(len(table)) < 0.7 * len(table)
    return split(table[:, :8], table[:, 8].astype(int), training, seed)


def activities(folder):
    table = pl.read_parquet(folder / "har_240.parquet")
    labels = np.unique(table["activity"].to_numpy(), return_inverse=True)[1]
    features = table.drop("activity", "subject", "split").to_numpy().astype(float)
    return split(features, labels, (table["split"] == "train").to_numpy(), 0)


def network():
    import torch
    from torch import nn

    torch.manual_seed(0)
    layers = nn.Sequential(nn.Linear(240, 64), nn.ReLU(), nn.Dropout(0.3), nn.Linear(64, 6))
    return market.DropoutEntropy(layers, 240, classes=6, steps=1)


def figure_3(findings, folder):
    linear = partial(market.LinearEntropy, intercept=True)
    diabetes, activity = pima(folder), activities(folder)
    panels = {
        "ridge, Pima": (linear(8, classes=2), diabetes, 500),
        "Gaussian process, Pima": (market.GaussianProcessEntropy(8, classes=2), diabetes, 500),
        "ridge, activities": (linear(240, noise_variance=30, classes=6), activity, 3000),
        "dropout network, activities": (network(), activity, 3000),
    }
    for name, (valuer, ((X, y), test), count) in panels.items():
        marks = np.unique(np.geomspace(2, count, 30).round().astype(int))
        gains, scores = [], []
        for row in range(count):
            gains.append(valuer.update(X[row : row + 1], y[row : row + 1]))
            if row + 1 in marks:
                scores.append(valuer.score(*test))
        arrived, total = np.arange(1, count + 1), np.cumsum(gains)
        for label, line in {
            "Gain (nats)": (arrived, gains),
            "Entropy removed (nats)": (arrived, total),
            "Accuracy": (marks, scores),
        }.items():
            findings.chart(f"3, {name}", {name: line}, x="Rows", y=label)
        first, last = np.mean(gains[: count // 10]), np.mean(gains[-count // 10 :])
        evidence = f"first tenth {first:.3f} nats a row, last {last:.3f}"
        findings.claim(3, f"Gains diminish ({name})", last < first, evidence)
        together = spearmanr(total[marks - 1], scores).statistic
        evidence = f"rank correlation {together:.2f}; final accuracy {scores[-1]:.3f}"
        findings.claim(3, f"Accuracy rises with entropy removed ({name})", together > 0.7, evidence)


def gradient_shapley(train, test, orders, rate=0.1):
    """G-Shapley (Ghorbani and Zou): each row's change in accuracy over one epoch of descent.

    Returns the mean over the given orders, and the mean final accuracy.
    """
    X, X_test = (np.column_stack([rows, np.ones(len(rows))]) for rows in (train[0], test[0]))
    weights, scores = np.zeros((len(orders), X.shape[1])), np.full(len(orders), 0.5)
    values = np.zeros(len(X))
    for rows in orders.T:
        errors = train[1][rows] - expit((weights * X[rows]).sum(axis=1))
        weights += rate * errors[:, None] * X[rows]
        before, scores = scores, ((weights @ X_test.T > 0) == test[1]).mean(axis=1)
        np.add.at(values, rows, scores - before)
    return values / len(orders), scores.mean()


def valuations(train, validation, random):
    valuer = market.LinearEntropy(8, classes=2, intercept=True)
    orders = random.permuted(np.tile(np.arange(ROWS), (300, 1)), axis=1)
    rates = (0.01, 0.03, 0.1, 0.3, 1.0)
    rate = max(rates, key=lambda rate: gradient_shapley(train, validation, orders[:20], rate)[1])
    shapley = fairdue.value(
        *train, validation=validation, metric="accuracy", evaluations=30_000, jobs=1
    )
    return {
        "VAP": np.array([valuer.update(row[None]) for row in train[0]]),
        "Shapley": shapley.values,
        "G-Shapley": gradient_shapley(train, validation, orders, rate)[0],
        "G-Shapley, online": gradient_shapley(train, validation, np.arange(ROWS)[None], rate)[0],
        "Random": random.random(ROWS),
    }


def accuracy_without_best(values, train, test):
    for count in REMOVED:
        kept = np.argsort(-values)[count:]
        model = market.LinearEntropy(8, classes=2, intercept=True)
        model.update(train[0][kept], train[1][kept])
        yield model.score(*test)


def figure_4(findings, folder):
    trials, curves = [], []
    for seed in range(ORDERS):
        (X, y), test = pima(folder, seed)
        train, validation = (X[:ROWS], y[:ROWS]), (X[-200:], y[-200:])
        trials.append(valuations(train, validation, np.random.default_rng(seed)))
        curves.append([list(accuracy_without_best(v, train, test)) for v in trials[-1].values()])
    shown = {name: (np.arange(ROWS), v / np.abs(v).max()) for name, v in trials[0].items()}
    findings.chart("4a", shown, x="Row", y="Value over the largest")
    accuracy = dict(zip(trials[0], np.mean(curves, axis=0), strict=True))
    lines = {name: (REMOVED, curve) for name, curve in accuracy.items()}
    findings.chart("4b", lines, x="Highest-valued rows removed", y="Test accuracy")

    def agreement(name, other):
        return np.mean([spearmanr(trial[name], other(trial)).statistic for trial in trials])

    trend = agreement("VAP", lambda _: np.arange(ROWS))
    holds = trend < -0.5 and all((trial["VAP"] > 0).all() for trial in trials)
    evidence = f"rank correlation with arrival {trend:.2f}"
    findings.claim("4a", "VAP values are positive and fall with time", holds, evidence)
    for name in ("G-Shapley, online", "G-Shapley"):
        close = agreement(name, lambda trial: trial["Shapley"])
        text = f"{name} approximates Shapley poorly"
        findings.claim("4a", text, close < 0.5, f"rank correlation {close:.2f}")
    left = {name: curve[1:].mean() for name, curve in accuracy.items()}
    for name in list(left)[1:]:
        text = f"Removing VAP's best rows hurts more than removing those of {name}"
        evidence = f"mean accuracy {left['VAP']:.3f} against {left[name]:.3f}"
        findings.claim("4b", text, left["VAP"] < left[name], evidence)


def main():
    arguments = parser(__doc__)
    folder = arguments.parse_args().data or arguments.error("--data is needed")
    with Findings("xu_valuation", "Xu et al.: entropy valuation") as findings:
        figure_3(findings, folder)
        figure_4(findings, folder)


if __name__ == "__main__":
    main()
