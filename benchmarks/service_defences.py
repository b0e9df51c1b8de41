"""How often the live market's checks stop a cheat, and how often an honest seller.

Each public table is split at random: up to 2,000 rows are the reference, and the rest are offered.
"""

from collections import Counter

import numpy as np

from benchmarks.harness import parser, print_markdown
from fairdue.service.reference import Reference, row_digests
from fairdue.tables import load_dataset, read_table

TABLES = {
    "pima.csv": ("Outcome", []),
    "heart_disease.csv": ("num", ["hospital"]),
    "adult.csv": ("income", ["fnlwgt", "split"]),
}
SELLERS = 500


def suspected(reference, X, y, size, rng, shuffle):
    count = 0
    for _ in range(SELLERS):
        rows = rng.choice(len(X), size, replace=False)
        labels = y[rng.choice(len(X), size) if shuffle else rows]
        count += reference.weigh_labels(reference.no_evidence(), X[rows], reference.scaled(labels))
    return f"{count / SELLERS:.1%}"


def measure(path, target, ignore):
    rng = np.random.default_rng(0)
    frame = read_table(path).frame
    frame = frame[rng.permutation(frame.height)]
    cut = min(2000, frame.height // 2)
    dataset = load_dataset(frame[:cut], target=target, ignore=ignore)
    reference = Reference.of(dataset)
    X, y = dataset.encode_other(frame[cut : cut + 2000])
    sold, digests, honest_refused = Counter(), row_digests("", X), 0
    for bought, (row, digest) in enumerate(zip(X, digests, strict=True)):
        honest_refused += sold[digest] and reference.is_copy(row, sold[digest], bought)
        sold[digest] += 1
    copies = [reference.is_copy(row, sold[d], len(X)) for row, d in zip(X, digests, strict=True)]

    def far(scale):
        return f"{np.mean([bool(reference.far_row(scale * row[None])) for row in X]):.1%}"

    return [
        path.name,
        f"{far(10)}, {far(1)}",
        f"{np.mean(copies):.1%}, {honest_refused / len(X):.1%}",
        *(
            ", ".join(suspected(reference, X, y, size, rng, shuffle) for shuffle in (True, False))
            for size in (30, 100)
        ),
    ]


def main():
    arguments = parser(__doc__)
    folder = arguments.parse_args().data or arguments.error("--data is required")
    print("Each cell is the share stopped: of cheats, then of the honest.\n")
    print_markdown(
        ["Table", "Features times 10", "Sold again", "Random labels, 30 rows", "100 rows"],
        [measure(folder / name, *columns) for name, columns in TABLES.items()],
    )


if __name__ == "__main__":
    main()
