"""Exact Shapley values of ten providers with logistic regression, against pyDVL's.

pyDVL is timed with its cache on and scikit-learn's default tolerance, which is its fastest. The
values are compared with a second run in which its models converge, as Fairdue's always do, and in
which its cache is repaired so that no coalition is fitted twice.
"""

import numpy as np
from threadpoolctl import threadpool_limits

import fairdue
from benchmarks.cancer_table import METRICS, load, run_pydvl
from benchmarks.harness import cpu_seconds, parser, print_markdown


def compare(data, metric):
    def value():
        return fairdue.value(
            data["X"],
            data["y"],
            data["providers"],
            players="providers",
            validation=(data["X_validation"], data["y_validation"]),
            model="logistic",
            metric=metric,
            jobs=1,
        )

    seconds, values = cpu_seconds(value), value().values
    job = {"metric": metric, "sampler": "exact", "cache": True, "probes": [1]}
    jobs = [job | {"model": "logistic"}, job | {"model": "converged", "repaired": True}]
    usual, converged = run_pydvl(data, jobs)
    return [
        metric,
        f"{seconds * 1e3:.1f} ms",
        f"{usual['seconds']:.1f} s",
        "300×",
        f"{usual['seconds'] / seconds:,.0f}×",
        f"{converged['seconds'] / seconds:,.0f}×",
        *(f"{np.abs(values - peer['values']).max():.0e}" for peer in (converged, usual)),
    ]


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--metrics", nargs="+", choices=METRICS, default=METRICS)
    metrics = arguments.parse_args().metrics
    with threadpool_limits(1):
        rows = [compare(load(), metric) for metric in metrics]
    extras = [
        "With its cache repaired",
        "Largest difference, converged",
        "At the default tolerance",
    ]
    print_markdown(["Metric", "Fairdue", "pyDVL", "Target", "Measured", *extras], rows)


if __name__ == "__main__":
    main()
