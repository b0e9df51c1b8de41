"""The whole payout command, against a script that cross-validates one logistic regression.

python -m benchmarks.payout_speed --data FOLDER [--part heart|million|har]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import FAIRDUE, parser, print_markdown, run_measured
from benchmarks.payout_fairness import heart_table

SCRIPT = """
import sys
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

table = pd.read_csv(sys.argv[1])
X = table.drop(columns=sys.argv[2:])
X = ((X - X.mean()) / X.std()).fillna(0)
print(cross_val_score(LogisticRegression(), X, table[sys.argv[2]], cv=5).mean())
"""
ROWS, COLUMNS, PROVIDERS = 1_000_000, 30, 100


def payout(path, target, provider, folder, *more):
    roles = ["--target", target, "--provider", provider, *more]
    return run_measured([*FAIRDUE, "payout", path, *roles, "--amount", "10000", "--out", folder])


def compare(path, target, provider, folder, repeats):
    """The best of some alternating runs of each: (the payout, the script)."""
    runs = [
        (
            payout(path, target, provider, folder),
            run_measured([sys.executable, "-c", SCRIPT, path, target, provider]),
        )
        for _ in range(repeats)
    ]
    return [min(side, key=lambda run: run.seconds) for side in zip(*runs, strict=True)]


def ratio_row(name, target, ours, script):
    times = f"{ours.seconds:.1f} s against {script.seconds:.1f} s"
    return [name, f"≤ {target}× the script", f"{ours.seconds / script.seconds:.1f}× ({times})"]


def synthetic(rows):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, COLUMNS)).round(5)
    y = X @ random.normal(size=COLUMNS) / 3 + random.logistic(size=rows) > 0
    names = pl.Series(random.integers(PROVIDERS, size=rows)).cast(pl.String)
    return pl.DataFrame(X).with_columns(label=y.astype(int), provider="p" + names)


def heart(data, folder):
    heart_table(data).write_csv(folder / "heart.csv")
    runs = compare(folder / "heart.csv", "disease", "hospital", folder, repeats=4)
    yield ratio_row("Heart disease", 3, *runs)


def million(_, folder):
    synthetic(5_000).write_csv(folder / "small.csv")
    payout(folder / "small.csv", "label", "provider", folder, "--evaluations", "5000")  # compiles
    synthetic(ROWS).write_csv(folder / "large.csv")
    ours, script = compare(folder / "large.csv", "label", "provider", folder, repeats=1)
    yield ratio_row("A million rows, 30 columns, 100 providers", 10, ours, script)
    allowed = 0.5 + 4 * ROWS * COLUMNS * 8 / 1e9
    yield ["Its peak memory", f"≤ {allowed:.2f} GB", f"{ours.peak_bytes / 1e9:.2f} GB"]


def har(data, folder):
    more = "--group", "subject", "--ignore", "split"
    ours = payout(data / "har_240.parquet", "activity", "subject", folder, *more)
    paid = pl.read_csv(folder / "payouts.csv")
    margin = (paid["share_high"] - paid["share_low"]).median() / 2
    shares = f"shares {paid['share'].min():.1%} to {paid['share'].max():.1%}, ± {margin:.1%}"
    yield ["HAR, 30 subjects", "runs", f"{ours.seconds:.0f} s; {shares}; {paid['held'].sum()} held"]


def main():
    parts = {"heart": heart, "million": million, "har": har}
    arguments = parser(__doc__)
    arguments.add_argument("--part", choices=parts, help="default: all")
    given = arguments.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        chosen = [parts[given.part]] if given.part else parts.values()
        rows = [row for part in chosen for row in part(given.data, Path(folder))]
    print_markdown(["The payout command", "Target", "Measured"], rows)


if __name__ == "__main__":
    main()
