"""The interface of a model that values rows by the entropy that they remove."""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from fairdue.arrays import Floats
from fairdue.market.checks import check_count, check_labels, check_rows
from fairdue.market.state import State, Stateful


class Valuer(Stateful, ABC):
    """Values rows without their labels, learns from those bought, and predicts.

    With `classes`, labels are codes from 0 to classes − 1; without, they are numbers.
    `information` is the nats gained so far. A subclass supplies `spectrum`, `absorb` and
    `outputs`, which are given checked arrays.
    """

    kind: ClassVar[str]
    options: ClassVar[tuple[str, ...]]

    def __init__(self, features: int, classes: int | None) -> None:
        self.features = check_count("features", features)
        self.classes = None if classes is None else check_count("classes", classes, least=2)
        self.information = 0.0

    @property
    @abstractmethod
    def dimension(self) -> float:
        """The number of parameters (d) among which information is shared."""

    @abstractmethod
    def spectrum(self, rows: Floats) -> Floats:
        """The eigenvalues of the rows' posterior covariance over the noise: [h] for one row."""

    @abstractmethod
    def absorb(self, rows: Floats, labels: Floats | None) -> float:
        """Condition on rows, and return their gain."""

    @abstractmethod
    def outputs(self, rows: Floats) -> Floats:
        """For each row, a score per class, or the one predicted number."""

    def check(self, rows: ArrayLike) -> Floats:
        return check_rows(rows, self.features)

    def gain(self, rows: ArrayLike) -> float:
        """The nats that these rows would remove together."""
        return nats(self.spectrum(self.check(rows)))

    def gains(self, rows: ArrayLike) -> Floats:
        """The nats that each row would remove, were it the next one bought."""
        checked = self.check(rows)
        return np.array([nats(self.spectrum(row[None])) for row in checked])

    def update(self, rows: ArrayLike, labels: ArrayLike | None = None) -> float:
        """Take in rows, and their labels if known. Returns the nats gained."""
        checked = self.check(rows)
        known = None if labels is None else check_labels(labels, len(checked), self.classes)
        gain = self.absorb(checked, known)
        self.information += gain
        return gain

    def predict(self, rows: ArrayLike) -> np.ndarray:
        """Class codes or numbers, from the labelled rows taken in so far."""
        outputs = self.outputs(self.check(rows))
        return outputs.argmax(axis=1) if self.classes else outputs[:, 0]

    def score(self, rows: ArrayLike, labels: ArrayLike) -> float:
        """Accuracy for classes, R² for numbers."""
        predicted = self.predict(rows)
        known = check_labels(labels, len(predicted), self.classes)
        if self.classes:
            return float(np.mean(predicted == known))
        return float(1 - np.mean((predicted - known) ** 2) / (known.var() or 1.0))

    def targets(self, labels: Floats) -> Floats:
        """What least squares fits: the number, or ±1 for each class."""
        if self.classes:
            return 2.0 * (labels[:, None] == np.arange(self.classes)) - 1
        return labels[:, None]

    def settings(self) -> State:
        return {name: getattr(self, name) for name in self.options}

    def __repr__(self) -> str:
        settings: dict[str, Any] = self.settings()
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in settings.items())})"


def nats(spectrum: Floats) -> float:
    return 0.5 * sum(map(math.log1p, spectrum.tolist()))


def gram_spectrum(whitened: Floats) -> Floats:
    """The eigenvalues of WWᵀ, without the zeros that its shape forces."""
    if len(whitened) == 1:
        return np.einsum("ij,ij->i", whitened, whitened)
    return np.linalg.svd(whitened, compute_uv=False) ** 2
