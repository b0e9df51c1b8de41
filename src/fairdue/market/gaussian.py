"""Gaussian-process regression and classification, updated row by row in bounded memory."""

import math
from typing import NamedTuple

import numpy as np

from fairdue.arrays import Floats
from fairdue.market.checks import check_count, check_number
from fairdue.market.state import State
from fairdue.market.triangle import rotate_in, whiten
from fairdue.market.valuer import Valuer, gram_spectrum, nats

_NUGGET = 1e-10  # of the prior variance; it lets a repeated row join the basis
_CHUNK = 2048
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(48)
_NODE_WEIGHTS = _NODE_WEIGHTS / _NODE_WEIGHTS.sum()


class _Embedding(NamedTuple):
    coordinates: Floats
    unexplained: Floats  # the prior variance that the basis cannot express
    basis: Floats
    kernel_root: Floats


class GaussianProcessEntropy(Valuer):
    """A Gaussian process with mean zero and a squared-exponential kernel.

    The first `capacity` rows form a basis, and up to there regression is exact. Later rows are
    projected on it, with what is left over counted as noise (FITC). Classes have a probit
    likelihood, one against the rest, learnt by assumed-density filtering; a row then gains the
    mutual information between its label and the function. A row taken in without a label is
    assumed to confirm the current prediction.
    """

    kind = "gaussian-process"
    options = (
        "features",
        "prior_variance",
        "noise_variance",
        "length_scale",
        "classes",
        "capacity",
    )
    learned = ("information", "_basis", "_kernel_root", "_roots", "_moments", "_effective", "_rows")

    def __init__(
        self,
        features: int,
        prior_variance: float = 1.0,
        noise_variance: float = 1.0,
        *,
        length_scale: float | None = None,
        classes: int | None = None,
        capacity: int = 500,
    ) -> None:
        super().__init__(features, classes)
        self.prior_variance = check_number("prior_variance", prior_variance)
        self.noise_variance = check_number("noise_variance", noise_variance)
        self.length_scale = check_number(
            "length_scale", math.sqrt(self.features) if length_scale is None else length_scale
        )
        self.capacity = check_count("capacity", capacity)
        self._heads = self.classes if self.classes and self.classes > 2 else 1
        self._effective, self._rows = 0.0, 0
        self._allocate(0)

    def _allocate(self, size: int) -> None:
        self._basis = np.zeros((size, self.features))
        self._kernel_root = np.zeros((size, size))
        # For each head, over weights on the basis: the precision's root, and precision × mean.
        self._roots = np.zeros((self._heads, size, size))
        self._moments = np.zeros((self._heads, size))

    def restore(self, state: State) -> None:
        self._allocate(len(state["basis"]))
        super().restore(state)

    @property
    def dimension(self) -> float:
        # The effective number of parameters keeps growing, so today's is doubled.
        return self.features + 1 + 2 * self._effective

    def spectrum(self, rows: Floats) -> Floats:
        return self._spectrum(self._embed(rows, grow=True))

    def absorb(self, rows: Floats, labels: Floats | None) -> float:
        embedding = self._embed(rows, grow=True)
        gain = nats(self._spectrum(embedding))
        coordinates, unexplained, self._basis, self._kernel_root = embedding
        self._roots, self._moments = self._widened(len(self._basis))
        # With two classes the one head is that of class 1.
        targets = None if labels is None else self.targets(labels)[:, -self._heads :]
        for head, (root, moment) in enumerate(zip(self._roots, self._moments, strict=True)):
            for n, row in enumerate(coordinates):
                whitened, mean = _project(root, moment, row[None])
                variance, noise = (whitened**2).sum(axis=1), self.noise_variance + unexplained[n]
                if targets is None:
                    precision = float(self._expected_precision(mean, variance, noise)[0])
                    shift = precision * mean[0]
                elif self.classes:
                    precision, shift = _probit_site(mean[0], variance[0], noise, targets[n, head])
                else:
                    precision, shift = 1 / noise, targets[n, 0] / noise
                rotate_in(root, row[None] * math.sqrt(precision))
                moment += shift * row
        before, self._rows = self._rows, self._rows + len(rows)
        if int(8 * math.log1p(before)) < int(8 * math.log1p(self._rows)):  # cubic, so seldom
            inverse = whiten(self._roots[0], np.eye(len(self._basis)))
            self._effective = float(len(inverse) - (inverse**2).sum())
        return gain

    def outputs(self, rows: Floats) -> Floats:
        from scipy.linalg import cho_solve

        if not len(self._basis):
            return np.zeros((len(rows), self.classes or 1))
        heads = zip(self._roots, self._moments, strict=True)
        weights = np.column_stack([cho_solve((root, False), moment) for root, moment in heads])
        chunks = (rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK))
        means = np.vstack(
            [self._embed(chunk, grow=False).coordinates @ weights for chunk in chunks]
        )
        return np.hstack([-means, means]) if self.classes == 2 else means

    def _kernel(self, left: Floats, right: Floats) -> Floats:
        from scipy.spatial.distance import cdist

        distances = cdist(left, right, "sqeuclidean")
        return self.prior_variance * np.exp(-distances / (2 * self.length_scale**2))

    def _embed(self, rows: Floats, *, grow: bool) -> _Embedding:
        """The rows' coordinates, in the basis as it would be once they were taken in."""
        basis, root, size = self._basis, self._kernel_root, len(self._basis)
        joining = rows[: self.capacity - size if grow else 0]
        if len(joining):
            known = whiten(root, self._kernel(joining, basis))
            fresh = self._kernel(joining, joining) - known @ known.T
            fresh += _NUGGET * self.prior_variance * np.eye(len(joining))
            basis, root = np.vstack([basis, joining]), np.pad(root, (0, len(joining)))
            root[:size, size:], root[size:, size:] = known.T, np.linalg.cholesky(fresh).T
        projected = whiten(root, self._kernel(rows[len(joining) :], basis))
        coordinates = np.ascontiguousarray(np.vstack([root[:, size:].T, projected]))
        unexplained = np.maximum(0, self.prior_variance - (coordinates**2).sum(axis=1))
        return _Embedding(coordinates, unexplained, basis, root)

    def _widened(self, size: int) -> tuple[Floats, Floats]:
        known = self._moments.shape[1]
        if size == known:
            return self._roots, self._moments
        roots, moments = np.zeros((self._heads, size, size)), np.zeros((self._heads, size))
        roots[:, :known, :known], moments[:, :known] = self._roots, self._moments
        roots[:, known:, known:] = np.eye(size - known)
        return roots, moments

    def _spectrum(self, embedding: _Embedding) -> Floats:
        noise = self.noise_variance + embedding.unexplained
        logs = []
        for root, moment in zip(*self._widened(len(embedding.basis)), strict=True):
            whitened, mean = _project(root, moment, embedding.coordinates)
            precision = self._expected_precision(mean, (whitened**2).sum(axis=1), noise)
            logs.append(np.log1p(gram_spectrum(whitened * np.sqrt(precision)[:, None])))
        return np.expm1(np.mean(logs, axis=0))  # one label teaches all heads, and counts once

    def _expected_precision(self, mean: Floats, variance: Floats, noise: Floats) -> Floats:
        """That of a Gaussian observation as informative as the label is expected to be."""
        if not self.classes:
            return np.ones_like(mean) / noise
        latent = mean[:, None] + np.sqrt(variance)[:, None] * _NODES
        chances = _normal_cdf(latent / np.sqrt(noise)[..., None])
        information = _entropy(chances @ _NODE_WEIGHTS) - _entropy(chances) @ _NODE_WEIGHTS
        return np.expm1(2 * np.maximum(information, 0)) / np.maximum(variance, 1e-12)


def _project(root: Floats, moment: Floats, coordinates: Floats) -> tuple[Floats, Floats]:
    """Rows whose inner products are posterior covariances, and their posterior means."""
    whitened = whiten(root, coordinates)
    return whitened, whitened @ whiten(root, moment[None])[0]


def _probit_site(mean: float, variance: float, noise: float, sign: float) -> tuple[float, float]:
    """The Gaussian observation, as precision and precision × value, that acts like a label."""
    from scipy.special import log_ndtr

    spread = math.sqrt(noise + variance)
    margin = sign * mean / spread
    hazard = math.exp(-(margin**2) / 2 - log_ndtr(margin)) / math.sqrt(2 * math.pi)
    curvature = hazard * (margin + hazard) / spread**2
    precision = curvature / (1 - curvature * variance)
    return precision, precision * mean + sign * hazard / spread * (1 + precision * variance)


def _normal_cdf(z: Floats) -> Floats:
    from scipy.special import ndtr

    return ndtr(z)


def _entropy(chances: Floats) -> Floats:
    from scipy.special import entr

    chances = np.clip(chances, 0, 1)
    return entr(chances) + entr(1 - chances)
