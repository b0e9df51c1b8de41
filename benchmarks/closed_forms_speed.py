"""Nearest-neighbour Shapley and Data-OOB beside pyDVL, a million rows, and the surrogate's fit."""

import json
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier

import fairdue
from benchmarks import harness, known_games

TREES = 200


def labelled(rows, features, seed):
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, features))
    return X, (X[:, :5].sum(axis=1) + random.standard_normal(rows) > 0).astype(np.int64)


class TimedForest(RandomForestClassifier):
    fitting_seconds = 0.0

    def fit(self, X, y):
        start = time.process_time()
        super().fit(X, y)
        TimedForest.fitting_seconds += time.process_time() - start
        return self


def out_of_bag(X, y):
    """The values, and the seconds of the whole call less those inside the forest's fit."""
    TimedForest.fitting_seconds, start = 0.0, time.process_time()
    found = fairdue.value(X, y, model=TimedForest(TREES, random_state=0), method="oob", jobs=1)
    return time.process_time() - start - TimedForest.fitting_seconds, found.values


def against_pydvl():
    parts = labelled(10_000, 50, 0), labelled(1_000, 50, 1), labelled(5_000, 20, 2)
    with tempfile.TemporaryDirectory() as folder:
        arrays = {
            f"{name}{at}": part[name == "y"] for at, part in enumerate(parts) for name in "Xy"
        }
        np.savez(path := Path(folder) / "data.npz", **arrays)
        script = Path(__file__).with_name("pydvl_closed_forms.py")
        command = [harness.peer_python("pydvl"), "-W", "ignore", script, path, TREES]
        peers = json.loads(harness.run_measured(command, harness.ONE_THREAD).output)

    def nearest():
        return fairdue.value(*parts[0], validation=parts[1], model="knn", jobs=1).values

    jobs = {
        "Nearest-neighbour Shapley, 10,000 by 1,000 by 50": (
            harness.cpu_seconds(nearest),
            nearest(),
            100,
        ),
        f"Data-OOB, 5,000 by 20, {TREES} trees, without the fit": (
            *min((out_of_bag(*parts[2]) for _ in range(2)), key=lambda run: run[0]),
            2,
        ),
    }
    rows = [
        [
            job,
            f"{peer['seconds']:.3g} s",
            f"{seconds:.3g} s",
            f"{peer['seconds'] / seconds:.1f}×",
            f"{target}×",
            f"{abs(values - peer['values']).max():.0e}",
        ]
        for (job, (seconds, values, target)), peer in zip(jobs.items(), peers, strict=True)
    ]
    harness.print_markdown(
        ["Job", "pyDVL", "fairdue", "Faster", "Target", "Largest difference"], rows
    )


def a_million_rows():
    train, validation = labelled(1_000_000, 50, 0), labelled(1_000, 50, 1)
    start = time.process_time()
    found = fairdue.value(*train, validation=validation, model="knn")
    seconds = time.process_time() - start
    assert np.isclose(found.values.sum(), found.scores[0])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    beyond = (peak - sum(array.nbytes for array in (*train, *validation))) / 1e9
    row = [
        "Nearest-neighbour Shapley, 1,000,000 by 1,000 by 50",
        f"{seconds:.1f} s",
        f"{beyond:.2f} GB",
        "2 GB",
    ]
    harness.print_markdown(
        ["Job", "CPU, all cores", "Peak memory beyond the data", "Target"], [row]
    )


def surrogate_fit():
    def seconds(players, budget):
        utility = known_games.coverage(players)[0]
        return harness.cpu_seconds(
            lambda: fairdue.value_game(utility, players, evaluations=budget), 1
        )

    budgets = 200, 500, 2000, 3000
    rows = [[n, *(f"{seconds(n, budget):.2f} s" for budget in budgets)] for n in (14, 128)]
    harness.print_markdown(
        ["Surrogate's own work: players", *(f"{b:,} evaluations" for b in budgets)], rows
    )


if __name__ == "__main__":
    harness.parser(__doc__).parse_args()
    a_million_rows()  # first, so that the peak is its own
    against_pydvl()
    surrogate_fit()
