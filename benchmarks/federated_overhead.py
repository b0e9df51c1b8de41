"""The time and memory that accounting adds, on a network of ten million parameters.

The score is a forward pass over 1,000 examples. With 100 clients the updates alone take 4 GB.
"""

import time
import tracemalloc

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import parser, print_markdown
from fairdue.federated import Contributions

SHAPES = [(784, 2800), (2800, 2800), (2800, 10)]


def main(clients, evaluations):
    random = np.random.default_rng(0)
    X, y = random.standard_normal((1000, 784), np.float32), random.integers(0, 10, 1000)

    def noise(size):
        return [(random.random(shape, np.float32) - 0.5) * size for shape in SHAPES]

    model, spent = noise(0.1), []
    updates = {
        f"c{i:03}": ([a + step for a, step in zip(model, noise(0.01), strict=True)], 100 + i)
        for i in range(clients)
    }

    def score(layers):
        started = time.process_time()
        outputs = np.maximum(np.maximum(X @ layers[0], 0) @ layers[1], 0) @ layers[2]
        loss = np.square(outputs - np.eye(10)[y]).mean()
        spent.append(time.process_time() - started)
        return -loss

    # Load and compile the estimator first, as the first of many rounds would.
    small = {name: ([arrays[-1]], samples) for name, (arrays, samples) in updates.items()}
    Contributions(lambda layers: np.square(layers[0]).sum(), evaluations).record(model[-1:], small)

    started = time.process_time()
    Contributions(score, evaluations).record(model, updates)
    added = time.process_time() - started - sum(spent)

    # Apart, with a score that allocates nothing, so that only the accounting is counted.
    tracemalloc.start()
    Contributions(lambda layers: layers[-1][0] @ layers[-1][1], evaluations).record(model, updates)
    copies = tracemalloc.get_traced_memory()[1] / sum(array.nbytes for array in model)
    cells = [
        clients,
        len(spent),
        f"{sum(spent):.1f} s",
        f"{added / sum(spent):.1%}",
        f"{copies:.2f}",
    ]
    print("Targets, at 20 clients: at most 25% added, and three copies of the model.\n")
    print_markdown(["Clients", "Evaluations", "In score", "Added", "Copies"], [cells])


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--clients", type=int, default=20)
    arguments.add_argument("--evaluations", type=int, default=250)
    given = arguments.parse_args()
    with threadpool_limits(1):
        main(given.clients, given.evaluations)
