"""Choi's section 4.1.2: exact values of four providers, under a linear and an RBF kernel.

The thesis finds that Shapley and Banzhaf rank the providers alike, and that the kernel changes the
ranking. It shows one draw; here each provider holds one region of the plane, over many draws.
"""

import itertools

import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs, make_moons
from sklearn.svm import SVC

import fairdue
from benchmarks.harness import parser, print_markdown

ROWS, DRAWS = 200, 20
KERNELS, METHODS = ("linear", "rbf"), ("shapley", "banzhaf")


def values_of(data, seed):
    """(kernels, methods, providers)"""
    if data == "moons":
        X, y = make_moons(3 * ROWS, noise=0.2, random_state=seed)
    else:
        X, y = make_blobs(3 * ROWS, centers=[(0, 0), (2, 2)], random_state=seed)
    providers = KMeans(4, n_init=1, random_state=seed).fit_predict(X[:ROWS])
    options = {"players": "providers", "validation": (X[ROWS:], y[ROWS:]), "metric": "accuracy"}
    found = [
        fairdue.value(
            X[:ROWS],
            y[:ROWS],
            providers,
            model=SVC(kernel=kernel),
            method=method,
            jobs=1,
            **options,
        )
        for kernel, method in itertools.product(KERNELS, METHODS)
    ]
    return np.reshape([valuation.values for valuation in found], (2, 2, 4))


def main():
    parser(__doc__).parse_args()
    first_draw, summary = [], []
    for data in ("blobs", "moons"):
        values = np.array([values_of(data, seed) for seed in range(DRAWS)])
        for names, row in zip(
            itertools.product(KERNELS, METHODS), values[0].reshape(4, 4), strict=True
        ):
            first_draw.append([data, *names, *(f"{value:.3f}" for value in row)])
        ranks = values.argsort(axis=-1)
        shares = values / abs(values).sum(axis=-1, keepdims=True)
        cells = [data]
        for axis in (2, 1):
            cells.append(f"{(np.diff(ranks, axis=axis) == 0).all(axis=-1).mean():.0%}")
            cells.append(f"{100 * abs(np.diff(shares, axis=axis)).mean():.1f} points")
        summary.append(cells)
    print_markdown(["Data", "Kernel", "Method", *"ABCD"], first_draw)
    print_markdown(
        [
            "Data",
            "Methods rank alike",
            "A share moves by",
            "Kernels rank alike",
            "A share moves by",
        ],
        summary,
    )


if __name__ == "__main__":
    main()
