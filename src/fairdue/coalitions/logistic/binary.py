"""Two classes: BFGS steps with an inverse Hessian that each coalition hands on to the next."""

from typing import NamedTuple

import numpy as np

from fairdue.arrays import Floats, Ints
from fairdue.coalitions import lanes
from fairdue.coalitions.lanes import (
    WIDTH,
    add_scaled,
    allocating,
    clear,
    combine,
    dot,
    if_less,
    inlined,
    inner,
    load,
    maximum,
    set_scaled,
    spread,
    store,
)
from fairdue.coalitions.logistic.frames import Frame, Table, fill, forget, restore, weighted_gram
from fairdue.coalitions.metrics import Judge, score_constant, score_outputs, scoring_seconds
from fairdue.coalitions.plan import Plan
from fairdue.coalitions.problem import Problem
from fairdue.coalitions.stack import Stack, take_step
from fairdue.errors import InputError

_TOLERANCE = 1e-13  # of the loss: what one more step may still promise
_MAX_ROUNDS = 200
_TILES_PER_LOG = 60  # their factors, each at most 2, multiply without overflow


class _Fits(NamedTuple):
    """For each slot, the fit of its first so many `rows`; there is none where that is 0."""

    weights: Floats
    inverse: Floats
    rows: Ints
    columns: Ints


class _Work(NamedTuple):
    vectors: Floats
    sums: Floats  # the gradient, lane by lane
    curvatures: Floats  # of each row's loss
    restored: Floats
    padded: Floats
    outputs: Floats  # the same memory, without the padding
    knobs: Floats


KNOBS = np.array([8, 1e-13, 12, 0, 0, 0, 0, 0.0])


class BinaryScorer:
    dear = False

    def __init__(self, problem: Problem, penalty: float) -> None:
        self.problem, self.table = problem, Table.of(problem, penalty)

    def seconds(self, rows: Floats) -> Floats:
        judged, features = self.problem.X_validation.shape
        columns = np.minimum(rows, features) + 1 if self.table.spanned else features + 1
        fitting = 8 * (1.5e-7 + (rows * (columns + 12) + 2 * columns**2) * 6e-11)
        return fitting + judged * features * 5e-11 + scoring_seconds(self.problem)

    def scores(self, plan: Plan) -> Floats:
        stack, columns = Stack.of(self.problem, plan), self.table.columns
        slots, (judged, features) = len(stack.sizes), self.problem.X_validation.shape
        fits = _Fits(
            lanes.zeros(slots, columns),
            lanes.zeros(slots, columns, columns),
            *np.zeros((2, slots), np.int64),
        )
        padded = lanes.zeros(judged)
        work = _Work(
            lanes.zeros(6, columns),
            lanes.zeros(columns, WIDTH),
            lanes.zeros(len(stack.rows)),
            lanes.zeros(features + WIDTH + 1),
            padded,
            padded[:judged].reshape(1, judged),
            KNOBS,
        )
        frames = Frame.pair(self.table, len(stack.rows))
        scores = np.empty(np.count_nonzero(plan.scored))
        _tour(plan, stack, self.table, frames, fits, work, Judge.of(self.problem), scores)
        if np.isnan(scores).any():
            raise InputError("Logistic regression did not converge. Scale the features.")
        return scores


@allocating
def _tour(
    plan: Plan,
    stack: Stack,
    table: Table,
    frames: tuple[Frame, Frame],
    fits: _Fits,
    work: _Work,
    judge: Judge,
    scores: Floats,
) -> None:
    scored = 0
    for step in range(len(plan.source)):
        source, slot = plan.source[step], plan.target[step]
        before, size, classes = take_step(stack, plan, step)
        forget(frames, before)
        if source != slot:
            _copy(fits, source, slot)
        if not plan.scored[step]:
            continue
        if classes < 2:
            scores[scored] = score_constant(judge, stack.y[stack.rows[0]]) if size else -np.inf
        elif _predict(stack, table, frames, fits, slot, work):
            scores[scored] = score_outputs(judge, work.outputs)
        else:
            scores[scored] = np.nan
            return
        scored += 1


@inner
def _predict(
    stack: Stack, table: Table, frames: tuple[Frame, Frame], fits: _Fits, slot: int, work: _Work
) -> bool:
    size = stack.sizes[slot]
    frame = frames[0] if size <= table.spanned else frames[1]
    if fits.rows[slot] <= table.spanned < size:
        fits.rows[slot] = 0
    converged = _fit(fits, slot, frame, fill(frame, table, stack, size), table.penalty, work)
    restore(frame, table, stack, fits.weights[slot], work.restored)
    for tile in range(len(table.judged)):
        outputs = combine(table.judged, tile, work.restored, table.judged.shape[1])
        store(work.padded, tile * WIDTH, outputs)
    return converged


@inner
def _copy(fits: _Fits, source: int, target: int) -> None:
    fits.rows[target] = fits.rows[source]
    if fits.rows[source]:
        columns = fits.columns[target] = fits.columns[source]
        set_scaled(fits.weights[target], 1.0, fits.weights[source], fits.weights.shape[1])
        for j in range(columns):
            set_scaled(fits.inverse[target, j], 1.0, fits.inverse[source, j], columns)


@inner
def _fit(fits: _Fits, slot: int, frame: Frame, columns: int, penalty: float, work: _Work) -> bool:
    weights, inverse = fits.weights[slot], fits.inverse[slot]
    known, size = fits.rows[slot], frame.filled[0]
    if known == size:
        return True
    usable = known > 0 and size - known <= work.knobs[0]
    if known == 0:
        clear(weights, len(weights))
    elif usable:
        _widen(inverse, fits.columns[slot], columns, penalty)
        for position in range(known, size):
            _add_row(weights, inverse, frame, position, columns, work)
    fits.rows[slot], fits.columns[slot] = size, columns
    return _converge(weights, inverse, usable, frame, columns, penalty, work)


@inner
def _widen(inverse: Floats, before: int, columns: int, penalty: float) -> None:
    """Along a new direction of the basis, earlier rows have no curvature."""
    for j in range(before, columns):
        clear(inverse[j], columns)
        inverse[j, j] = 1 / penalty
        if j % WIDTH == 0:
            for i in range(j):
                store(inverse, (i, j), spread(0.0))


@inner
def _add_row(
    weights: Floats, inverse: Floats, frame: Frame, position: int, columns: int, work: _Work
) -> None:
    """Minimise one row's true loss plus a quadratic model of all the others."""
    row, direction, sign = work.vectors[0], work.vectors[1], 2 * frame.labels[position] - 1
    clear(row, columns)
    for j in range(columns):
        row[j] = sign * frame.tiles[position // WIDTH, j, position % WIDTH]
    _multiply(inverse, row, columns, direction)
    start, leverage = dot(row, weights, columns), dot(row, direction, columns)
    if not leverage > 0:
        return
    margin = min(max(start, 0.0), start + leverage)  # from here Newton's steps never overshoot
    for _ in range(50):
        miss = 1 / (1 + np.exp(margin))
        curvature = miss * (1 - miss)
        move = (start + leverage * miss - margin) / (1 + leverage * curvature)
        margin += move
        if abs(move) < 0.1:
            break
    add_scaled(weights, (margin - start) / leverage, direction, columns)
    gain = curvature / (1 + leverage * curvature)
    for j in range(columns):
        add_scaled(inverse[j], -gain * direction[j], direction, columns)


@inner
def _converge(
    weights: Floats,
    inverse: Floats,
    usable: bool,
    frame: Frame,
    columns: int,
    penalty: float,
    work: _Work,
) -> bool:
    """Take BFGS steps, and invert the true Hessian whenever they have cost about as much."""
    gradient, descent, tried = work.vectors[0], work.vectors[1], work.vectors[2]
    changed, bent = work.vectors[3], work.vectors[4]
    rounding = 1e-15 * frame.filled[0]
    loss = _evaluate(weights, frame, columns, penalty, work, gradient)
    for attempt in range(_MAX_ROUNDS):
        if attempt or not usable:
            _invert_hessian(inverse, frame, columns, penalty, work.curvatures)
            work.knobs[6] += 1
        _multiply(inverse, gradient, columns, descent)
        for _ in range(int(work.knobs[2] if attempt or usable else work.knobs[3] + 4)):
            promise = dot(gradient, descent, columns)
            if not promise >= 0:
                break
            if promise <= work.knobs[1] * loss:
                add_scaled(weights, -1.0, descent, columns)
                return True
            length = 1.0
            for _ in range(60):
                for j in range(0, columns, WIDTH):
                    store(tried, j, load(weights, j) - length * load(descent, j))
                reached = _evaluate(tried, frame, columns, penalty, work, changed)
                shortfall = reached - loss + length * promise
                if shortfall <= 0.99 * length * promise + rounding + 1e-14 * loss:
                    break
                length *= max(0.1, 0.5 * length * promise / shortfall)
            loss = reached
            for j in range(0, columns, WIDTH):
                store(weights, j, load(tried, j))
                new = load(changed, j)
                store(changed, j, new - load(gradient, j))
                store(gradient, j, new)
            if not _update(inverse, columns, -length, descent, gradient, changed, bent):
                break
    return False


@inlined
def _update(
    inverse: Floats,
    columns: int,
    length: float,
    descent: Floats,
    gradient: Floats,
    changed: Floats,
    bent: Floats,
) -> bool:
    """BFGS: learn that a step of `length * descent` changed the gradient so. Renew `descent`."""
    curvature = length * dot(descent, changed, columns)
    if not curvature > 0:
        return False
    _multiply(inverse, changed, columns, bent)
    scale = length / curvature
    stretch = 0.5 * scale * scale * (curvature + dot(changed, bent, columns))
    for j in range(0, columns, WIDTH):
        step, lever = load(descent, j), stretch * load(descent, j) - scale * load(bent, j)
        renewed = spread(0.0)
        for i in range(columns):
            entries = load(inverse, (i, j)) + descent[i] * lever
            entries += (stretch * descent[i] - scale * bent[i]) * step
            store(inverse, (i, j), entries)
            renewed += gradient[i] * entries
        store(changed, j, renewed)
    set_scaled(descent, 1.0, changed, columns)
    return True


@inlined
def _multiply(symmetric: Floats, vector: Floats, columns: int, out: Floats) -> None:
    for j in range(0, columns, WIDTH):
        sums = spread(0.0)
        for i in range(columns):
            sums += vector[i] * load(symmetric, (i, j))
        store(out, j, sums)


@inner
def _evaluate(
    weights: Floats, frame: Frame, columns: int, penalty: float, work: _Work, gradient: Floats
) -> float:
    """The loss, its gradient and each row's curvature, in one pass over the rows."""
    work.knobs[7] += 1
    size, tiles, sums = frame.filled[0], frame.tiles, work.sums
    for j in range(columns):
        store(sums, (j, 0), spread(0.0))
    loss, linear, factors = 0.0, spread(0.0), spread(1.0)
    for tile in range((size + WIDTH - 1) // WIDTH):
        sign = 2.0 * load(frame.labels, tile * WIDTH) - 1.0
        margin = sign * combine(tiles, tile, weights, columns)
        margin = if_less(lanes.positions(), size - tile * WIDTH, margin, np.inf)
        odds = lanes.exp(maximum(if_less(margin, 0.0, margin, 0.0 - margin), -200.0))
        likelier = 1.0 / (1.0 + odds)
        slope = sign * if_less(margin, 0.0, likelier, odds * likelier)
        store(work.curvatures, tile * WIDTH, odds * likelier * likelier)
        for j in range(columns):
            store(sums, (j, 0), load(sums, (j, 0)) - slope * load(tiles, (tile, j, 0)))
        linear -= if_less(margin, 0.0, margin, 0.0)
        factors *= 1.0 + odds
        if tile % _TILES_PER_LOG == _TILES_PER_LOG - 1:
            loss, factors = loss + np.log(lanes.product(factors)), spread(1.0)
    clear(gradient, columns)
    gradient[0], squares = lanes.total(load(sums, (0, 0))), 0.0
    for j in range(1, columns):
        gradient[j] = lanes.total(load(sums, (j, 0))) + penalty * weights[j]
        squares += weights[j] * weights[j]
    return loss + np.log(lanes.product(factors)) + lanes.total(linear) + penalty * squares / 2


@allocating
def _invert_hessian(
    inverse: Floats, frame: Frame, columns: int, penalty: float, curvatures: Floats
) -> None:
    """Gauss-Jordan elimination, which on a positive definite matrix needs no pivoting."""
    hessian = weighted_gram(frame, columns, curvatures, 0.0)
    for i in range(columns):
        clear(inverse[i], columns)
        for j in range(columns):
            inverse[i, j] = hessian[i, j]
        inverse[i, i] = hessian[i, i] * (1 + 1e-12) + (penalty if i else 0.0)
    _eliminate(inverse, columns)


@inner
def _eliminate(matrix: Floats, columns: int) -> None:
    for k in range(columns):
        pivot = 1 / matrix[k, k]
        for j in range(0, columns, WIDTH):
            store(matrix, (k, j), pivot * _replaced(load(matrix, (k, j)), k - j, 1.0))
        for i in range(columns):
            if i != k:
                factor = matrix[i, k]
                for j in range(0, columns, WIDTH):
                    entries = _replaced(load(matrix, (i, j)), k - j, 0.0)
                    store(matrix, (i, j), entries - factor * load(matrix, (k, j)))


@inlined
def _replaced(entries: lanes.Lanes, lane: int, number: float) -> lanes.Lanes:
    distance = lanes.positions() - lane
    return if_less(distance * distance, 0.5, number, entries)
