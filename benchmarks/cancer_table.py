"""The table on which Fairdue and pyDVL are compared, and the way to hand it to pyDVL."""

import json
import tempfile
from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer

from benchmarks.harness import ONE_THREAD, peer_python, run_measured

ROWS, PROVIDERS = 400, 10
METRICS = ("roc_auc", "accuracy")


def load():
    """Scikit-learn's breast-cancer table, standardised: 400 rows train and 169 validate."""
    X, y = load_breast_cancer(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    X, y = ((X - X.mean(axis=0)) / X.std(axis=0))[order], y[order]
    return {
        "X": X[:ROWS],
        "y": y[:ROWS],
        "X_validation": X[ROWS:],
        "y_validation": y[ROWS:],
        "providers": np.arange(ROWS) % PROVIDERS,
    }


def run_pydvl(data, jobs):
    script = Path(__file__).with_name("pydvl_models.py")
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder) / "data.npz", **data)
        command = [peer_python("pydvl"), "-W", "ignore", script, path, json.dumps(jobs)]
        return json.loads(run_measured(command, ONE_THREAD).output)
