"""Baselines for comparison: Shapley values from whole permutations, plain or truncated."""

from collections.abc import Iterable

import numpy as np

from fairdue.arrays import Floats, Ints
from fairdue.coalitions import Plan
from fairdue.valuation.games import Game
from fairdue.valuation.result import sum_by_owner
from fairdue.valuation.run import Run
from fairdue.valuation.walks import Walked

TRUNCATION = 0.01  # a walk ends within this fraction of the full coalition's utility


class PermutationSampler:
    tallies_shape: tuple[int, ...] = (0, 0)

    def __init__(self, game: Game, truncated: bool, owners: Ints | None, run: Run) -> None:
        self.game, self.truncated, self.owners, self.run = game, truncated, owners, run
        self.least_batch = max(map(len, game.active))
        self.full = game.utilities(np.ones((1, game.players), np.bool_), run)[:, 0]

    def seconds(self, tallies: Floats) -> float:
        return self.game.seconds() / len(self.game.splits)

    def sample(
        self, tallies: Floats, evaluations: int, seeds: list[tuple[int, ...]]
    ) -> Iterable[Walked]:
        count = evaluations // self.least_batch
        goals = self.full if self.truncated else np.full(len(self.full), np.nan)
        batches = [(seed, count, goals[seed[-1]], self.owners) for seed in seeds]
        return self.game.map(_permute, batches, self.run)


def _permute(game: Game, batch: tuple[tuple[int, ...], int, float, Ints | None]) -> Walked:
    seed, count, goal, owners = batch
    split, random = seed[-1], np.random.default_rng(seed)
    values, evaluations = np.zeros(game.players), 0
    for _ in range(count):
        order = random.permutation(game.active[split])
        utilities = _utilities_until(game, split, order, goal)
        values[order[: len(utilities)]] += np.diff(utilities, prepend=game.empty)
        evaluations += len(utilities)
    return Walked(sum_by_owner(values / count, owners), np.empty((0, 0)), evaluations, evaluations)


def _utilities_until(game: Game, split: int, order: Ints, goal: float) -> Floats:
    """The utility of each prefix, up to the first that is near the goal."""
    stride = len(order) if np.isnan(goal) else 1 if game.dear else 32
    utilities: list[float] = []
    for start in range(0, len(order), stride):
        sizes = np.arange(start, min(start + stride, len(order))) + 1
        scored = game.play(Plan.of_prefixes(order, sizes), split)
        near = np.flatnonzero(np.abs(scored - goal) <= TRUNCATION * abs(goal))
        utilities.extend(scored[: near[0] + 1] if len(near) else scored)
        if len(near):
            break
    return np.array(utilities)
