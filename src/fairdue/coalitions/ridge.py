"""Ridge regression and classification, updated as rows arrive.

A coalition that grows by a few rows takes rank-one updates. The inverse of the regularised Gram
matrix is never formed: it is the last Cholesky factor (at first, alpha alone) minus one outer
product for each later row, so early rows cost little however wide the table is. Any other step
merges moments and factors afresh.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from fairdue.arrays import Floats
from fairdue.coalitions.metrics import (
    Judge,
    project,
    score_constant,
    score_outputs,
    scoring_seconds,
)
from fairdue.coalitions.moments import Moments, absorb, merge, target_of
from fairdue.coalitions.plan import Parts, Plan, push_rows
from fairdue.coalitions.problem import Problem

_MAX_CONDITION = 1e12  # beyond it, updates keep too few digits
_MAX_BLOCK_BYTES = 2**27
_EXACT_SOLVERS = ("auto", "cholesky", "svd")


def estimator(problem: Problem) -> Any:
    from sklearn.linear_model import Ridge, RidgeClassifier

    return RidgeClassifier() if problem.classes else Ridge()


def kernel(problem: Problem, estimator: Any) -> "RidgeScorer | None":
    alpha = 1.0
    if estimator is not None:
        alpha = estimator.alpha
        if not (
            np.ndim(alpha) == 0
            and estimator.fit_intercept
            and not estimator.positive
            and estimator.solver in _EXACT_SOLVERS
            and getattr(estimator, "class_weight", None) is None
        ):
            return None
    if not np.ptp(problem.X) ** 2 < _MAX_CONDITION * alpha:
        return None
    return RidgeScorer(problem, float(alpha))


class _Data(NamedTuple):
    X: Floats
    y: Floats  # numbers, ±1 for two classes, or codes for more
    classes: int
    alpha: float
    columns: Floats  # the validation rows, as (features, rows)
    ones: Floats  # what the intercept multiplies in each of them


class _Fit(NamedTuple):
    mean: Floats
    weights: Floats  # (outputs, features)
    responses: Floats  # weights @ columns
    directions: Floats  # scaled so that each one's outer product is its row's downdate
    offset: Floats
    projected: Floats


class RidgeScorer:
    dear = False

    def __init__(self, problem: Problem, alpha: float) -> None:
        self.problem = problem
        self.outputs = problem.classes if problem.classes > 2 else 1
        y = 2.0 * problem.y - 1.0 if problem.classes == 2 else problem.y.astype(np.float64)
        judged = np.column_stack(
            [problem.X_validation, np.ones(len(problem.y_validation)), problem.y_validation]
        )
        if problem.metric == "r2":
            # A rotation keeps squared errors, and leaves no more rows than columns.
            judged = np.asarray(np.linalg.qr(judged, mode="r"))
        judged = np.ascontiguousarray(judged.T)
        self.targets = judged[-1]
        self.data = _Data(problem.X, y, problem.classes, alpha, judged[:-2], judged[-2])
        self.blocks = self._moments_of_players()

    def _moments_of_players(self) -> Moments:
        """With these, a provider joins a coalition at a cost that ignores its row count."""
        parts, features = self.problem.parts, self.problem.X.shape[1]
        players = len(parts.sizes)
        fits = players * features * (features + self.outputs) * 8 <= _MAX_BLOCK_BYTES
        worthwhile = fits and len(parts.rows) >= players * max(2, features // 4)
        blocks = Moments.empty(players if worthwhile else 0, features, self.outputs)
        for player in range(len(blocks.count)):
            rows = parts.rows[parts.offsets[player] : parts.offsets[player + 1]]
            absorb(blocks, player, player, self.data.X, self.data.y, rows)
        return blocks

    def seconds(self, rows: Floats) -> Floats:
        features, judged = self.data.columns.shape
        scoring = scoring_seconds(self.problem) if self.problem.classes else 0.0
        solving = features**2 * (1e-9 + features * 2e-11)
        if len(self.blocks.count):
            fitting = np.full(len(rows), solving + self.outputs * features * judged * 1e-10)
        else:
            # Far along a walk the scored sizes lie apart, and each needs a fresh factor.
            fitting = np.where(rows < features, rows * features * 3e-10, solving / 4)
            fitting = fitting * self.problem.parts.sizes.max()
        return 4e-7 + scoring + features * judged * 1e-10 + fitting

    def scores(self, plan: Plan) -> Floats:
        features, judged = self.data.columns.shape
        fit = _Fit(
            np.empty(features + self.outputs),
            np.empty((self.outputs, features)),
            np.empty((self.outputs, judged)),
            np.empty((max(features, 32), features)),
            np.empty(features),
            np.empty(judged),
        )
        slots = Moments.empty(plan.target.max(initial=0) + 1, features, self.outputs)
        judge = Judge.of(self.problem)._replace(targets=self.targets)
        return _tour(plan, self.problem.parts, self.data, self.blocks, slots, fit, judge)


@njit(cache=True, nogil=True)
def _tour(
    plan: Plan, parts: Parts, data: _Data, blocks: Moments, slots: Moments, fit: _Fit, judge: Judge
) -> Floats:
    features = data.X.shape[1]
    stack = np.empty(len(parts.rows), np.int64)
    sizes = np.zeros(len(slots.count), np.int64)
    basis = np.zeros(len(slots.count), np.int64)  # the slot whose moments cover a prefix of ours
    outputs = np.empty_like(fit.responses)
    factor = np.empty((0, 0))
    scores = np.empty(len(plan.source))
    fitted_slot, pending, scored = 0, 0, 0
    for step in range(len(plan.source)):
        source, target = plan.source[step], plan.target[step]
        before = sizes[source]
        if len(blocks.count):
            basis[target] = basis[source]
            for member in range(plan.offsets[step], plan.offsets[step + 1]):
                p = plan.members[member]
                merge(
                    slots,
                    target,
                    basis[target],
                    blocks.count[p],
                    blocks.mean[p],
                    blocks.products[p],
                )
                basis[target] = target
            size = slots.count[basis[target]]
            updates = False
        else:
            size = push_rows(plan, step, parts, stack, before)
            if source == 0:
                _clear(fit)
                factor, fitted_slot, pending = factor[:0], 0, 0
            covered = slots.count[basis[source]]
            updates = (
                source == fitted_slot
                and _updates_are_cheaper(
                    features, size - before, pending + len(factor), size - covered
                )
                and pending + size - before <= len(fit.directions)
            )
            basis[target] = basis[source]
            if updates:
                # One projection of a row's direction serves all outputs; else project the weights.
                follow = size - before < len(outputs)
                for position in range(before, size):
                    _add_row(fit, data, factor, stack[position], position, pending, follow)
                    pending += 1
                if not follow:
                    _respond(fit, data)
            else:
                absorb(slots, target, basis[target], data.X, data.y, stack[covered:size])
                basis[target] = target
        sizes[target] = size
        fitted_slot = target if updates or (plan.scored[step] and size > 0) else -1
        if not plan.scored[step]:
            continue
        if size > 0 and not updates:
            factor, pending = _solve(fit, data, slots, basis[target]), 0
        scores[scored] = _score(fit, data, judge, size, outputs) if size else -np.inf
        scored += 1
    return scores[:scored]


@njit(cache=True, nogil=True)
def _updates_are_cheaper(features: int, added: int, directions: int, unabsorbed: int) -> bool:
    """Compare operation counts; BLAS does a dozen in the time that a loop here does one."""
    updating = added * (2.0 * features * (directions + added / 2) + 600)
    return updating <= features**2 * (features / 36 + unabsorbed / 6 + 8) + 5000


@njit(cache=True, nogil=True)
def _clear(fit: _Fit) -> None:
    fit.mean.fill(0.0)
    fit.weights.fill(0.0)
    fit.responses.fill(0.0)


@njit(cache=True, nogil=True, fastmath={"contract"})
def _add_row(
    fit: _Fit, data: _Data, factor: Floats, row: int, seen: int, pending: int, follow: bool
) -> None:
    features, outputs = data.X.shape[1], len(fit.weights)
    offset, direction = fit.offset, fit.directions[pending]
    for j in range(features):
        offset[j] = data.X[row, j] - fit.mean[j]
        fit.mean[j] += offset[j] / (seen + 1)
        direction[j] = offset[j] if len(factor) else offset[j] / data.alpha
    if len(factor):
        _substitute(factor, direction)
    for earlier in range(pending):
        _add_scaled(direction, -_dot(fit.directions[earlier], offset), fit.directions[earlier])
    # The row counts for seen / (seen + 1) of itself, because it also moves the mean.
    gain = seen / (seen + 1 + seen * _dot(offset, direction))
    if follow:
        project(direction, data.columns, fit.projected)
    for k in range(outputs):
        deviation = target_of(data.y[row], k, outputs) - fit.mean[features + k]
        fit.mean[features + k] += deviation / (seen + 1)
        move = gain * (deviation - _dot(offset, fit.weights[k]))
        _add_scaled(fit.weights[k], move, direction)
        if follow:
            _add_scaled(fit.responses[k], move, fit.projected)
    root = np.sqrt(gain)
    for j in range(features):
        direction[j] *= root


@njit(cache=True, nogil=True)
def _solve(fit: _Fit, data: _Data, slots: Moments, slot: int) -> Floats:
    """Fit a slot's moments afresh, and return the Cholesky factor."""
    features = data.X.shape[1]
    gram = slots.products[slot, :features].copy()
    for j in range(features):
        gram[j, j] += data.alpha
    factor = np.ascontiguousarray(np.linalg.cholesky(gram))
    for j in range(len(fit.mean)):
        fit.mean[j] = slots.mean[slot, j]
    for k in range(len(fit.weights)):
        for j in range(features):
            fit.weights[k, j] = slots.products[slot, features + k, j]
        _substitute(factor, fit.weights[k])
    _respond(fit, data)
    return factor


@njit(cache=True, nogil=True)
def _respond(fit: _Fit, data: _Data) -> None:
    for k in range(len(fit.weights)):
        project(fit.weights[k], data.columns, fit.responses[k])


@njit(cache=True, nogil=True, fastmath={"contract"})
def _score(fit: _Fit, data: _Data, judge: Judge, size: int, outputs: Floats) -> float:
    features = data.X.shape[1]
    all_of_them = 1.0 - 1.0 / size  # one row of another class moves a mean of ±1 by 2 / size
    for k in range(len(outputs)):
        mean = fit.mean[features + k]
        if data.classes == 2 and abs(mean) > all_of_them:
            return score_constant(judge, int(mean > 0))
        if data.classes > 2 and mean > all_of_them:
            return score_constant(judge, k)
        if data.classes > 2 and mean < -all_of_them:
            outputs[k].fill(-np.inf)
            continue
        intercept = mean - _dot(fit.weights[k], fit.mean)
        for i in range(outputs.shape[1]):
            outputs[k, i] = fit.responses[k, i] + intercept * data.ones[i]
    return score_outputs(judge, outputs)


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _substitute(factor: Floats, vector: Floats) -> None:
    """Solve factor @ factor.T @ x = vector, in place."""
    for i in range(len(factor)):
        total = 0.0
        for j in range(i):
            total += factor[i, j] * vector[j]
        vector[i] = (vector[i] - total) / factor[i, i]
    for i in range(len(factor) - 1, -1, -1):
        solved = vector[i] / factor[i, i]
        vector[i] = solved
        for j in range(i):
            vector[j] -= solved * factor[i, j]


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@njit(cache=True, nogil=True, fastmath={"contract"})
def _add_scaled(into: Floats, scale: float, vector: Floats) -> None:
    for i in range(len(into)):
        into[i] += scale * vector[i]
