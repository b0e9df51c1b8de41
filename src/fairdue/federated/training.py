"""FedAvg in one process."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fairdue.federated.network import Network
from fairdue.federated.updates import Arrays

if TYPE_CHECKING:
    from fairdue.federated.contributions import Contributions

# Given the global model and a source of randomness: the client's model and its sample count.
Client = Callable[[Arrays, np.random.Generator], tuple[Arrays, float]]


@dataclass(frozen=True)
class LocalData:
    """A client that trains a `Network` on its rows."""

    network: Network
    X: np.ndarray
    y: np.ndarray

    def __call__(self, model: Arrays, random: np.random.Generator) -> tuple[Arrays, float]:
        return self.network.fit(model, self.X, self.y, random), len(self.y)


def train(
    model: Arrays,
    clients: Mapping[str, Client],
    rounds: int,
    book: "Contributions | None" = None,
    seed: int = 0,
) -> Iterator[Arrays]:
    """Yield the global model after each round, and record the round in `book`.

    A client's random numbers depend on its name, and not on who else takes part.
    """
    randoms = {name: np.random.default_rng([seed, *name.encode()]) for name in clients}
    for _ in range(rounds):
        updates = {name: client(model, randoms[name]) for name, client in clients.items()}
        if book is not None:
            updates = {name: updates[name] for name in book.record(model, updates).samples}
        if total := float(sum(samples for _, samples in updates.values())):
            model = [
                start + sum((a[at] - start) * (float(n) / total) for a, n in updates.values())
                for at, start in enumerate(model)
            ]
        yield model
