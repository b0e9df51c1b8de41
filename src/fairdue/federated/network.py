"""A small model in NumPy, for rehearsals: linear, or with one hidden layer."""

from dataclasses import dataclass

import numpy as np

from fairdue.federated.updates import Arrays


@dataclass(frozen=True)
class Network:
    """Softmax over `classes`, or least squares when that is 0, trained by mini-batch descent.

    A client makes one pass over its rows in a round. The model is a list of arrays, as in Flower.
    """

    features: int
    classes: int
    hidden: int = 0
    rate: float = 0.1
    batch: int = 32

    def initial(self, seed: int = 0) -> Arrays:
        """The last layer is zero, so that training starts from an uninformed guess."""
        outputs = max(self.classes, 1)
        last = [np.zeros((self.hidden or self.features, outputs)), np.zeros(outputs)]
        spread = np.sqrt(2 / self.features)
        first = np.random.default_rng(seed).normal(0, spread, (self.features, self.hidden))
        layers = [first, np.zeros(self.hidden), *last] if self.hidden else last
        return [layer.astype(np.float32) for layer in layers]

    def predict(self, model: Arrays, X: np.ndarray) -> np.ndarray:
        """A column for each class's probability, or one for the number."""
        return self._forward(model, X)[1]

    def fit(
        self, model: Arrays, X: np.ndarray, y: np.ndarray, random: np.random.Generator
    ) -> Arrays:
        model = [array.copy() for array in model]
        wanted = np.eye(self.classes, dtype=np.float32)[y] if self.classes else y[:, None]
        order = random.permutation(len(y))
        for at in range(0, len(y), self.batch):
            rows = order[at : at + self.batch]
            batch = X[rows]
            inputs, error = self._forward(model, batch)
            error -= wanted[rows]
            error *= self.rate / self.batch  # a short last batch takes a short step
            if not self.classes:  # squared error is unbounded: keep outlying rows from diverging
                error /= max(1.0, self.rate * float((inputs**2).sum() + len(rows)) / self.batch)
            if self.hidden:
                inner = (error @ model[2].T) * (inputs > 0)
                model[0] -= batch.T @ inner
                model[1] -= inner.sum(axis=0)
            model[-2] -= inputs.T @ error
            model[-1] -= error.sum(axis=0)
        return model

    def _forward(self, model: Arrays, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inputs = np.maximum(X @ model[0] + model[1], 0) if self.hidden else X
        # Rows run along the last axis while reducing over classes, which is several times faster.
        outputs = np.add((inputs @ model[-2]).T, model[-1][:, None], order="C")
        if self.classes:
            outputs -= outputs.max(axis=0)
            np.exp(outputs, out=outputs)
            outputs /= outputs.sum(axis=0)
        return inputs, outputs.T
