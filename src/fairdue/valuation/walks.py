"""Any semivalue, from walks through random orders of the players.

A walk adds players one by one, and each gain is a sample of what that player adds at that size.
A step costs a kernel the same however large the coalition is, so this suits many players. Many
walks are scored where gains are weighty, varied and cheap, and at other sizes so few that most are
leapt over.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fairdue.arrays import Floats, Ints
from fairdue.coalitions import Plan
from fairdue.valuation.bands import Bands
from fairdue.valuation.games import Game
from fairdue.valuation.sampler import Batch, Seed, effective_count
from fairdue.valuation.weights import Semivalue


class _Design(NamedTuple):
    rates: Floats  # expected walks at each size of a band: a whole number, or below 1
    centres: Floats  # a guess at each band's mean gain


class WalkSampler:
    least_batch = 4
    spent = 0

    def __init__(self, game: Game, split: int, semivalue: Semivalue, worth: float) -> None:
        self.split, self.semivalue, self.worth = split, semivalue, worth
        players = len(game.active[split])
        self.bands = bands = Bands(0, players)
        self.weights = np.sqrt(bands.sums(semivalue.size_weights(players) ** 2) / bands.widths)
        self.costs = game.splits[split].seconds(bands.middles + 1)
        self.overhead = float(game.splits[split].seconds_afresh(np.array([players]))[0])
        # Gains in a learning game shrink with size; the rest allows for games of other kinds.
        self.prior = 1 / (bands.middles + 4) + 0.5 / players
        self.tallies = np.zeros((3, len(bands.widths)))  # the gains' count, sum and sum of squares

    def seconds(self, tallies: Floats) -> float:
        return float(self.costs @ (self._effort(tallies) * self.bands.widths))

    def design(self, tallies: Floats, guess: Callable[[], Floats], evaluations: int) -> _Design:
        effort, low, high = self._effort(tallies), 1e-9, float(evaluations)
        for _ in range(8):
            middle = (low + high) / 2
            fits = self._evaluations(self._rounded(effort * middle)) <= evaluations
            low, high = (middle, high) if fits else (low, middle)
        return _Design(self._rounded(effort * low), tallies[1] / (tallies[0] + 1))

    def draw(self, game: Game, design: _Design, seed: Seed) -> Batch:
        random, active = np.random.default_rng(seed), game.active[self.split]
        plan, reached, sampled = _plan_walks(active, *self._sizes(design.rates, random), random)
        utilities = game.play(plan, self.split)
        before = np.where(plan.source == 0, game.empty, np.roll(utilities, 1))
        gains, joined = (utilities - before)[sampled], reached[sampled] - 1
        players = plan.members[plan.offsets[1:][sampled] - 1]

        band, weights = self.bands.of(joined), self.semivalue.size_weights(len(active))
        terms = weights[joined] * len(active) / design.rates[band] * (gains - design.centres[band])
        values = np.bincount(players, terms, game.players).astype(np.float64, copy=False)
        if self.semivalue.is_shapley:
            values[active] += (self.worth - terms.sum()) / len(active)
        else:
            values[active] += self.bands.sums(weights) @ design.centres
        tallies = np.array(
            [np.bincount(band, gains**p, len(design.rates)) for p in range(3)], float
        )
        return Batch(values, tallies, len(utilities), effective_count(terms))

    def _effort(self, tallies: Floats) -> Floats:
        count, total, squares = tallies
        spread = squares - total**2 / (count + 1)
        return self.bands.effort(self.weights, self.costs, self.prior, count, spread)

    def _rounded(self, wanted: Floats) -> Floats:
        """Whole numbers where sizes are dense, and elsewhere fractions with a whole total."""
        dense = wanted >= 0.5
        sparse = np.where(dense, 0.0, wanted)
        if (total := sparse @ self.bands.widths) > 0:
            sparse *= np.ceil(total) / total
        return np.where(dense, np.rint(wanted).clip(1), sparse)

    def _evaluations(self, rates: Floats) -> int:
        """The most coalitions that a batch scores. A gain needs two, unless one is shared."""
        widths, dense = self.bands.widths, np.floor(rates)
        rises = np.maximum(np.diff(dense), 0).sum()
        return int(dense @ widths + rises) + 2 * round(float((rates - dense) @ widths))

    def _sizes(self, rates: Floats, random: np.random.Generator) -> tuple[Ints, Ints]:
        """The sizes at which to sample a gain, and how many walks do so."""
        dense = np.floor(rates)
        sparse = self.bands.draw(rates - dense, random)
        widths = np.where(dense > 0, self.bands.widths, 0)
        regular = self.bands.edges[:-1].repeat(widths) + _ragged_range(widths)
        sizes, where = np.unique(np.concatenate([regular, sparse]), return_inverse=True)
        walks = np.concatenate([dense.repeat(widths), np.ones(len(sparse))])
        return sizes, np.bincount(where, walks).astype(np.int64)


def _plan_walks(
    active: Ints, sizes: Ints, walks: Ints, random: np.random.Generator
) -> tuple[Plan, Ints, Ints]:
    """Walk j samples every size that wants more than j walks, and leaps over the others.

    Returns the plan, the size that each step reaches, and the steps whose gain is a sample.
    """
    stops = np.setdiff1d(np.concatenate([sizes, sizes + 1]), [0])
    ending, starting = np.zeros((2, len(stops)), np.int64)
    ending[np.searchsorted(stops, sizes + 1)] = walks
    starting[np.searchsorted(stops, sizes[sizes > 0])] = walks[sizes > 0]
    visits = np.maximum(ending, starting)
    walk_of, stop_of = _ragged_range(visits), np.arange(len(stops)).repeat(visits)
    order = np.argsort(walk_of, kind="stable")
    walk_of, stop_of = walk_of[order], stop_of[order]
    reached = stops[stop_of]
    restarts = np.diff(walk_of, prepend=-1) > 0
    added = np.where(restarts, reached, np.diff(reached, prepend=0))
    members = active[_latin_orders(len(active), reached[np.roll(restarts, -1)], random)]
    sampled = np.flatnonzero(walk_of < ending[stop_of])
    return Plan.of_walks(members, added, restarts), reached, sampled


def _latin_orders(players: int, lengths: Ints, random: np.random.Generator) -> Ints:
    """The starts of random orders, end to end. Each run of `players` orders is a Latin square."""
    squares = -(-len(lengths) // players)
    shuffles = random.permuted(np.tile(np.arange(players), (2, squares, 1)), axis=2)
    square, row = np.divmod(np.arange(len(lengths)), players)
    base = (square * players).repeat(lengths)
    column = shuffles[0].ravel()[base + _ragged_range(lengths)] + row.repeat(lengths)
    return shuffles[1].ravel()[base + column - players * (column >= players)]


def _ragged_range(lengths: Ints) -> Ints:
    """arange(length) for each length, end to end."""
    return np.arange(lengths.sum()) - (np.cumsum(lengths) - lengths).repeat(lengths)
