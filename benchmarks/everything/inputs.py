"""Tables drawn afresh for each run."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.everything.cases import AWKWARD

ROLES = {"target": "label", "provider": "provider"}
SHAPES = {
    "small": {"rows": 200, "providers": 4},
    "usual": {"rows": 3_000},
    "large": {"rows": 30_000},
    "5,000 providers": {"rows": 20_000, "providers": 5_000},
    "2,000 columns": {"rows": 1_000, "columns": 2_000},
    "100 classes": {"rows": 5_000, "classes": 100},
    "10,000 categories": {"rows": 30_000, "categories": 10_000},
    "one-row provider": {"rows": 3_000, "loner": True},
}
DESCRIPTION = (
    "Tables have 20 columns, two classes and 10 providers of unequal size, with 3,000 rows (usual) "
    "or 30,000 (large); a small one has 200 rows and 4 providers. Awkward ones have "
    + ", ".join(f"{SHAPES[shape]['rows']:,} rows ({shape})" for shape in AWKWARD)
    + ". Floors read the column of categories, but do not fit it."
)


@dataclass
class Table:
    path: Path
    X: np.ndarray  # the numeric columns, scaled
    y: np.ndarray
    providers: np.ndarray

    def read(self):
        return pl.read_csv(self.path)


def table(size, folder, random, **changes):
    return _draw(folder / "table.csv", random, **SHAPES[size] | changes)


def _draw(path, random, rows, columns=20, providers=10, classes=2, categories=0, loner=False):
    y = random.permutation(np.arange(rows) % classes)
    centres = random.normal(size=(classes, columns))
    centres *= np.log2(classes) ** 0.7 * max(1.2, columns**0.25 / 2) / np.sqrt(columns)
    X = centres[y] + random.normal(size=(rows, columns)) + random.normal(size=(rows, 1)) / 2
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    sizes = np.geomspace(1, 5, providers)
    owners = random.choice(providers, rows, p=sizes / sizes.sum())
    owners[:providers] = np.arange(providers)
    if loner:
        owners[-1] = providers
    frame = pl.DataFrame((X * 10 + 50).round(3)).with_columns(
        label="class " + pl.Series(y).cast(pl.String),
        provider="p" + pl.Series(owners).cast(pl.String),
    )
    if categories:
        towns = pl.Series(random.permutation(np.arange(rows) % categories))
        frame = frame.with_columns(town="t" + towns.cast(pl.String))
    frame.write_csv(path)
    return Table(path, X, y, owners)
