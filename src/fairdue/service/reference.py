"""What the operator's reference table says of a row: far out, likely to recur, or mislabelled."""

import io
import math
from functools import cached_property
from hashlib import blake2b
from itertools import accumulate, pairwise

import numpy as np
from numba import njit

from fairdue.arrays import Floats
from fairdue.market import LinearEntropy
from fairdue.tables import Dataset, Encoder
from fairdue.tables.features import Scaled

_MOST_ROWS = 10_000
_FOLDS = 5
_FAR = 4  # times the squared length that 99% of reference rows stay within
_COINCIDENCE = 0.01
_FORGETTING = 0.995  # a row, so that an honest past covers for only so many false labels
_CLEARLY = 2.0  # standard errors
_LEAST_SKILL = 0.25  # as a share of the reference table's own


class Reference:
    """A sample of the encoded reference table. For a numeric target, `y` is not yet scaled."""

    def __init__(self, encoder: Encoder, X: Floats, y: Floats) -> None:
        self.encoder, self.X, self.y = encoder, X, y
        self._centre, self._scale = (0.0, 1.0) if encoder.classes else (y.mean(), y.std() or 1.0)
        lengths = np.einsum("ij,ij->i", X, X)
        self._reach = max(_FAR * np.quantile(lengths, 0.99), 1.01 * lengths.max())
        self._edges = [0, *accumulate(feature.width for feature in encoder.features)]
        self._bounds = np.tile([[-np.inf], [np.inf]], encoder.width)
        for feature, start in zip(encoder.features, self._edges, strict=False):
            if isinstance(feature, Scaled) and feature.low < feature.high:
                ends = np.array([feature.low, feature.high])
                self._bounds[:, start] = (ends - feature.mean) / feature.scale
        self._trusted = self._fit(np.arange(len(X))).weights.reshape(encoder.width + 1, -1).copy()

    @classmethod
    def of(cls, dataset: Dataset) -> "Reference":
        kept = np.random.default_rng(0).permutation(len(dataset.y))[:_MOST_ROWS]
        return cls(dataset.encoder, dataset.X[kept], dataset.y[kept].astype(float))

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        np.save(buffer, np.column_stack([self.X, self.y]), allow_pickle=False)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, encoder: str, saved: bytes) -> "Reference":
        table = np.load(io.BytesIO(saved), allow_pickle=False)
        return cls(Encoder.from_json(encoder), table[:, :-1].copy(), table[:, -1].copy())

    def new_model(self) -> LinearEntropy:
        classes = self.encoder.classes
        return LinearEntropy(self.encoder.width, intercept=True, classes=classes and len(classes))

    def scaled(self, labels: np.ndarray) -> Floats:
        """Labels as the model takes them."""
        return (
            labels.astype(float) if self.encoder.classes else (labels - self._centre) / self._scale
        )

    def _fit(self, rows: np.ndarray) -> LinearEntropy:
        model = self.new_model()
        model.update(self.X[rows], self.scaled(self.y[rows]))
        return model

    def far_row(self, X: Floats) -> str | None:
        """Why one of these rows lies too far outside the reference table, if one does."""
        row, column = _first_far(X, self._bounds, self._reach)
        if row < 0:
            return None
        name = self.encoder.columns[int(np.searchsorted(self._edges, column, "right")) - 1]
        return f"Row {row + 1} lies far outside the reference table, most of all in {name!r}."

    def is_copy(self, row: Floats, times_sold: int, rows_bought: int) -> bool:
        """Whether chance explains poorly that this row has been sold so many times before."""
        from scipy.special import gammainc

        same = np.logical_and.reduceat(row == self.X, self._edges[:-1], axis=1)
        if same.any(axis=0).all():
            # Columns go together, so the whole row can be commoner than its cells suggest.
            twins = int(same.all(axis=1).sum()) - 1
            chance = max(same.mean(axis=0).prod(), twins / len(same) * self._repeats_are_usual)
        else:
            chance = (np.maximum(same.sum(axis=0), 1) / len(same)).prod()
        expected = chance * max(len(same), rows_bought)
        return bool(gammainc(times_sold, expected) < _COINCIDENCE)

    @cached_property
    def _repeats_are_usual(self) -> bool:
        """A few duplicated records do not make a row common; a table mostly of repeats does."""
        return len(np.unique(self.X, axis=0)) < len(self.X) / 2

    def no_evidence(self) -> Floats:
        return np.zeros(4 + 2 * self._trusted.shape[1])

    def weigh_labels(self, evidence: Floats, X: Floats, labels: Floats) -> bool:
        """Add rows to a seller's evidence, and say whether their labels now look like chance."""
        agreement = _agreement(evidence, self._trusted, X, labels, _FORGETTING)
        error = 1 / math.sqrt(evidence[0])
        clearly_worse = agreement + _CLEARLY * error < self.skill
        return clearly_worse and agreement < max(_LEAST_SKILL * self.skill, _CLEARLY * error)

    @cached_property
    def skill(self) -> float:
        """The correlation of true labels with the trusted model's scores, cross-validated."""
        evidence, agreement = self.no_evidence(), 0.0
        rows = np.arange(len(self.X))
        for start, stop in pairwise(np.linspace(0, len(rows), _FOLDS + 1).astype(int)):
            model = self._fit(np.delete(rows, slice(start, stop)))
            weights = model.weights.reshape(self._trusted.shape).copy()
            labels = self.scaled(self.y[start:stop])
            agreement = _agreement(evidence, weights, self.X[start:stop], labels, 1.0)
        return agreement


def row_digests(campaign: str, X: Floats) -> list[bytes]:
    prefix, width = campaign.encode() + b"\0", 8 * X.shape[1]
    raw = (X + 0.0).astype("<f8", copy=False).tobytes()  # −0.0 is 0.0
    return [
        blake2b(prefix + raw[start : start + width], digest_size=16).digest()
        for start in range(0, len(raw), width)
    ]


@njit(cache=True, nogil=True)
def _first_far(X: Floats, bounds: Floats, reach: float) -> tuple[int, int]:
    for i in range(len(X)):
        length, largest = 0.0, 0
        for j in range(X.shape[1]):
            if not bounds[0, j] < X[i, j] < bounds[1, j]:  # the encoder had to pull it in
                return i, j
            length += X[i, j] ** 2
            if abs(X[i, j]) > abs(X[i, largest]):
                largest = j
        if length > reach:
            return i, largest
    return -1, -1


@njit(cache=True, nogil=True)
def _agreement(sums: Floats, weights: Floats, X: Floats, labels: Floats, keep: float) -> float:
    """Update running sums, and give the correlation of labels with scores, pooled over classes.

    The sums are of 1, label·score, label², score², then each class's label and each one's score.
    """
    outputs = weights.shape[1]
    for i in range(len(X)):
        for k in range(len(sums)):
            sums[k] *= keep
        sums[0] += 1
        for k in range(outputs):
            label = labels[i] if outputs == 1 else 1.0 * (labels[i] == k)
            score = 0.0
            for j in range(X.shape[1]):
                score += X[i, j] * weights[j, k]
            sums[1] += label * score
            sums[2] += label * label
            sums[3] += score * score
            sums[4 + k] += label
            sums[4 + outputs + k] += score
    both, of_labels, of_scores = sums[1], sums[2], sums[3]
    for k in range(outputs):
        label, score = sums[4 + k], sums[4 + outputs + k]
        both -= label * score / max(sums[0], 1.0)
        of_labels -= label * label / max(sums[0], 1.0)
        of_scores -= score * score / max(sums[0], 1.0)
    return both / math.sqrt(of_labels * of_scores) if min(of_labels, of_scores) > 1e-9 else 0.0
