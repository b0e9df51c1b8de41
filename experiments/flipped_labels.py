"""How well each method finds flipped labels, beside plain cross-validated confidence.

A tenth of the labels are changed, and no method gets clean validation rows. The figure is the
chance that a flipped row is valued below a sound one (AUROC), as a mean over the draws.
"""

import time

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict

import fairdue
from benchmarks.harness import parser, print_markdown
from benchmarks.provider_games import load

ROWS, DRAWS, EVALUATIONS = 500, 3, 40_000


def confidence(model):
    def of_own_label(X, y, seed):
        return cross_val_predict(model, X, y, method="predict_proba")[np.arange(len(y)), y]

    return of_own_label


def valued(**options):
    return lambda X, y, seed: (
        fairdue.value(X, y, task="classes", seed=seed, jobs=1, **options).values
    )


METHODS = {
    "Cross-validated confidence, logistic": confidence(LogisticRegression(max_iter=1000)),
    "Cross-validated confidence, forest": confidence(RandomForestClassifier(50, random_state=0)),
    "Data-OOB, forest": valued(method="oob", model=RandomForestClassifier(200)),
    "Data-OOB, ridge": valued(method="oob"),
    "Shapley, nearest neighbours": valued(model="knn"),
    "Banzhaf, nearest neighbours": valued(model="knn", method="banzhaf"),
    "Beta, nearest neighbours": valued(model="knn", method="beta"),
    "Shapley, ridge": valued(evaluations=EVALUATIONS),
    "Banzhaf, ridge": valued(method="banzhaf", evaluations=EVALUATIONS),
    "Beta, ridge": valued(method="beta", evaluations=EVALUATIONS),
    "Leave-one-out, ridge": valued(method="loo"),
    "Least core, ridge": valued(method="least-core", evaluations=2_000),
}


def spoilt(name, folder, seed):
    random = np.random.default_rng(seed)
    X, y, classes = load(name, folder)
    rows = random.permutation(len(y))[:ROWS]
    flipped = random.permutation(ROWS) < ROWS // 10
    return X[rows], (y[rows] + flipped * random.integers(1, classes, ROWS)) % classes, flipped


def main():
    folder = parser(__doc__).parse_args().data
    names, rows = ["cancer", "digits", *(["heart"] if folder else [])], []
    draws = {name: [spoilt(name, folder, seed) for seed in range(DRAWS)] for name in names}
    for method, rate in METHODS.items():
        start, areas = time.process_time(), []
        for name in names:
            each = [
                roc_auc_score(flipped, -rate(X, y, seed))
                for seed, (X, y, flipped) in enumerate(draws[name])
            ]
            areas.append(f"{np.mean(each):.3f}")
        rows.append([method, *areas, f"{(time.process_time() - start) / DRAWS / len(names):.2f}"])
    print_markdown(["Method", *names, "CPU seconds a run"], rows)


if __name__ == "__main__":
    main()
