"""Exact Shapley values of ten providers with logistic regression, against pyDVL's.

pyDVL is timed with its cache on and scikit-learn's default tolerance, which is its fastest. The
values are compared with a second run in which its models converge, as Fairdue's always do.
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
    usual, converged = run_pydvl(data, [job | {"model": m} for m in ("logistic", "converged")])
    return [
        metric,
        f"{seconds * 1e3:.1f} ms",
        f"{usual['seconds']:.1f} s",
        "300×",
        f"{usual['seconds'] / seconds:,.0f}×",
        *(f"{np.abs(values - peer['values']).max():.0e}" for peer in (converged, usual)),
    ]


def main():
    parser(__doc__).parse_args()
    with threadpool_limits(1):
        rows = [compare(load(), metric) for metric in METRICS]
    differences = ["Largest difference, converged", "At the default tolerance"]
    print_markdown(["Metric", "Fairdue", "pyDVL", "Target", "Measured", *differences], rows)


if __name__ == "__main__":
    main()
